"""Which ring, and which of its eight segments, each pixel or cell of a window belongs to.

Rings are concentric rectangles of equal thickness, numbered outwards from 0. Segments are the
45° sectors of the window stretched to a square, so that their borders run through its corners and
all eight have the same area. They are numbered clockwise from the direction of +x.
"""

from functools import lru_cache

import numpy as np

from cbir_ray.arrays import Floats, Ints

SEGMENTS = 8

ORIENTATIONS: Ints = np.array(
    [
        np.roll(order, -2 * turns)
        for order in (np.arange(SEGMENTS), np.arange(SEGMENTS)[::-1])
        for turns in range(4)
    ]
)
"""Each row reorders the segments as one quarter turn or mirror image does; row 0 does nothing."""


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


@lru_cache(maxsize=256)
def shares(width: int, height: int, rings: int) -> Floats:
    """The share of each cell that lies in each segment, as rings × 8 × rows × columns.

    This is for windows of a few cells, where a border cuts many of them. Each cell's shares sum
    to one. The array is cached, and read-only.
    """
    samples = 4 * rings
    across, down = width * samples, height * samples
    ring, segment = ring_map(across, down, rings), segment_map(across, down)
    cell = np.add.outer(np.arange(down) // samples * width, np.arange(across) // samples)
    part = (ring * SEGMENTS + segment) * (width * height) + cell
    counts = np.bincount(part.ravel(), minlength=rings * SEGMENTS * width * height)
    counts = counts.reshape(rings, SEGMENTS, height, width)
    # Adding the mirror image shares out the samples that lie exactly on a diagonal.
    result = ((counts + counts[:, ::-1, ::-1]) / (2 * samples**2)).astype(np.float32)
    result.flags.writeable = False
    return result
