"""`cbir-ray demo`."""


def demo() -> None:
    """Build a small library, serve it, and print its address."""
