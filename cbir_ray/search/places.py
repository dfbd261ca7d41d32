"""When two boxes on a slide count as the same place: either one holds the other's centre."""

from typing import TypeVar

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Ints

_Length = TypeVar("_Length", float, Ints)

_STRIP = 32


def centred_within(start: _Length, size: _Length, other: _Length, other_size: _Length) -> Bools:
    """Along one axis, whether the longer of two spans holds the other's centre.

    The coarse stage compiles this with Numba, so it has to work on numbers as well as on arrays.
    """
    near: Bools = np.abs(2 * (start - other) + size - other_size) <= np.maximum(size, other_size)
    return near


def same_place(boxes: Boxes, others: Boxes) -> Bools:
    """Whether two boxes on one slide are at the same place. The arguments broadcast."""
    across, down = (
        centred_within(boxes[..., at], boxes[..., at + 2], others[..., at], others[..., at + 2])
        for at in (0, 1)
    )
    return np.asarray(across & down)


def last_at_same_place(boxes: Boxes, others: Boxes) -> Ints:
    """For each box on a slide, the position of the last of `others` at its place, or else -1.

    Boxes are taken in narrow vertical strips, so that memory stays small even when thousands of
    them lie on top of each other.
    """
    last = np.full(len(boxes), -1)
    by_left = np.argsort(boxes[:, 0])
    lefts, rights = others[:, 0], others[:, 0] + others[:, 2]
    for start in range(0, len(boxes), _STRIP):
        chosen = by_left[start : start + _STRIP]
        strip = boxes[chosen]
        near = np.flatnonzero(
            (rights >= strip[0, 0]) & (lefts <= (strip[:, 0] + strip[:, 2]).max())
        )
        same = same_place(strip[:, None], others[near])
        last[chosen] = np.where(same, near, -1).max(axis=1, initial=-1)
    return last


def at_any(boxes: Boxes, others: Boxes) -> Bools:
    """For each box on a slide, whether it is at the same place as any of the others."""
    return last_at_same_place(boxes, others) >= 0


def overlapping_pairs(slides: Ints, boxes: Boxes) -> tuple[Ints, Ints]:
    """Every ordered pair of boxes that overlap, each box with itself included.

    `slides` numbers each box's slide, and there has to be at least one box.
    """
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
