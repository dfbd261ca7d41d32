"""When two boxes on a slide count as the same place: either one holds the other's centre."""

from typing import TypeVar

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Ints

_Length = TypeVar("_Length", float, Ints)


def centred_within(start: _Length, size: _Length, other: _Length, other_size: _Length) -> Bools:
    """Along one axis, whether the longer of two spans holds the other's centre.

    The coarse stage compiles this with Numba, so it has to work on numbers as well as on arrays.
    """
    near: Bools = np.abs(2 * (start - other) + size - other_size) <= np.maximum(size, other_size)
    return near


def same_place(boxes: Boxes, others: Boxes) -> Bools:
    """Whether two boxes on one slide are at the same place. The arguments broadcast."""
    near = centred_within(boxes[..., :2], boxes[..., 2:], others[..., :2], others[..., 2:])
    return np.asarray(near[..., 0] & near[..., 1])


def same_place_pairs(slides: Ints, boxes: Boxes) -> tuple[Ints, Ints]:
    """The positions of every two boxes that are at the same place: the earlier, and the later."""
    one, other = overlapping_pairs(slides, boxes)
    earlier, later = one[one < other], other[one < other]
    same = same_place(boxes[earlier], boxes[later])
    return earlier[same], later[same]


def at_any(boxes: Boxes, others: Boxes) -> Bools:
    """For each box on a slide, whether it is at the same place as any of the others."""
    both = np.vstack([boxes, others])
    earlier, later = same_place_pairs(np.zeros(len(both), np.int64), both)
    return np.isin(np.arange(len(boxes)), earlier[later >= len(boxes)])


def overlapping_pairs(slides: Ints, boxes: Boxes) -> tuple[Ints, Ints]:
    """Every ordered pair of boxes that overlap, each box with itself included.

    `slides` numbers each box's slide. The cost grows with the pairs that overlap along x, so tens
    of thousands of boxes are no trouble.
    """
    if not len(boxes):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    x, y, width, height = np.ascontiguousarray(boxes.T)
    # Laying the slides side by side turns this into one sweep along x.
    left = x + slides.astype(np.int64) * (np.ptp(x) + width.max())
    by_left = np.argsort(left, kind="stable")
    after = np.arange(1, len(x) + 1)
    counts = np.searchsorted(left[by_left], (left + width)[by_left]) - after
    one = np.repeat(by_left, counts)
    other = by_left[np.arange(len(one)) + np.repeat(after + counts - np.cumsum(counts), counts)]
    bottom = y + height
    overlap = (y[one] < bottom[other]) & (y[other] < bottom[one])
    one, other = one[overlap], other[overlap]
    return np.concatenate((by_left, one, other)), np.concatenate((by_left, other, one))
