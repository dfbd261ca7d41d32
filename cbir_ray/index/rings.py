"""Which ring, and which of its eight segments, each pixel or cell of a window belongs to.

Rings are concentric rectangles of equal thickness, numbered outwards from 0. Segments are the
45° sectors of the window stretched to a square, so that their borders run through its corners and
all eight have the same area. They are numbered clockwise from the direction of +x.
"""

import numpy as np

from cbir_ray.arrays import Ints

SEGMENTS = 8


def _from_centre(length: int) -> Ints:
    """Twice the distance of each pixel's centre from the window's, which is a whole number."""
    return 2 * np.arange(length, dtype=np.int64) + 1 - length


def rings_along(length: int, rings: int) -> Ints:
    """The ring of each pixel on a line through the centre of a window."""
    return np.asarray(np.abs(_from_centre(length)) * rings // length)


def ring_map(width: int, height: int, rings: int) -> Ints:
    """The ring that holds each pixel's centre, as rows × columns."""
    return np.maximum.outer(rings_along(height, rings), rings_along(width, rings))


def ring_insets(length: int, rings: int) -> Ints:
    """How far inside the window's edge each ring's outer edge lies; the last ring's is 0."""
    return np.asarray((rings_along(length, rings)[:, None] > np.arange(rings)).sum(axis=0) // 2)


def segment_map(width: int, height: int) -> Ints:
    """The segment that holds each pixel's centre; one on a border joins the later segment."""
    x, y = np.meshgrid(_from_centre(width) * height, _from_centre(height) * width)
    segments = np.zeros((height, width), np.int64)
    for quarter in range(4):
        inside = (x > 0) & (y >= 0)
        segments[inside] = 2 * quarter + (y >= x)[inside]
        x, y = y, -x
    return segments
