"""The paper’s search: windows slid over the pixels themselves, as a pool of independent tasks."""
