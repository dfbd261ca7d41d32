"""Every number that shapes retrieval. Each profile has one record of them.

The defaults are those for tissue. docs/benchmarks.md says how they were chosen.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Windows

    smallest_microns: float | None = None
    """The side of the smallest box. Without one, the encoder's own scale decides it."""
    most_enlargement: float = 2
    """A coarse scan is enlarged at most this much, since enlarging adds no detail."""
    unscaled_steps: tuple[tuple[int, float], ...] = ((0, 0.5), (2048**2, 1), (6400**2, 2))
    """For an image with no scale and more than so many pixels, its pixels to one encoded pixel.
    Small images tend to be reduced already, and large ones to be scans at full magnification."""
    context: float = 1.15
    """How much wider a window is than the box that it stands for."""
    typical_side: float = 7.8
    """The side of a middling window in grid points, at which pictures are encoded."""

    # The space

    restain: bool = True
    """Whether a change of stain is a nuisance, to be ignored as far as possible."""
    ring_weights: tuple[float, ...] = (1, 1, 1, 0.9)
    """From the centre out. The outer ring is partly background."""
    ring_discount: float = 0.5
    """The share of what all rings have in common, stain above all, that the shape view drops."""
    shape_whitening: float = 0.7
    """1 gives every direction of the view the same say, noise included, and 0 changes nothing."""
    appearance_whitening: float = 0.1

    # The query

    fixed_appearance: float | None = None
    """The weight of appearance against shape, if it does not depend on the query."""
    size_strictness: float | None = None
    """How much a hit loses for being of another size, if that does not depend on the query."""

    # Finding all

    match_share: float = 0.42
    """Matches end at this share of the score that places labelled right typically get."""
    mistake_cap: float = 0.65
    """Among sliding windows, a kind of mistake that was labelled comes up again and again. So the
    cut-off rises to what the wrong labels typically score, but no higher than this."""

    # The paper's search

    paper_rings: int = 10
    """The number of rings at which the paper found all that it looked for."""
