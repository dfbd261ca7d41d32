"""Merge scored windows into one hit for each object."""

from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Doubles, Floats, Ints
from cbir_ray.search.places import overlapping_pairs, same_place

_MOST_SHIFTS = 12


class Objects(NamedTuple):
    """The objects that a set of windows shows, best first."""

    best: Ints
    """The index of each object's best window."""

    modes: Doubles
    """The x and y at which that window's mean-shift came to rest."""


def bandwidth(boxes: Boxes) -> Doubles:
    """The paper's bandwidth for each box: a quarter of its diagonal."""
    return np.asarray(np.hypot(boxes[:, 2], boxes[:, 3]) / 4)


def merge(slides: Ints, boxes: Boxes, scores: Floats | Doubles) -> Objects:
    """Find the objects among windows of any sizes on any slides; a higher score is better.

    Each window's centre climbs to a mode of the centres of the windows that overlap it, under a
    flat kernel. Best first, a window then starts a new object unless an earlier object has a mode
    within the bandwidth of its own, or is at the same place. Ties go to the lower slide number, y,
    x and size, so the order in which the windows are given never matters.
    """
    if not len(boxes):
        return Objects(np.zeros(0, np.int64), np.zeros((0, 2)))
    x, y, width, height = boxes.T
    order = np.lexsort((height, width, x, y, slides, -scores))
    boxes = boxes[order]
    x, y, width, height = np.ascontiguousarray(boxes.T)
    one, other = overlapping_pairs(slides[order], boxes)
    reach = bandwidth(boxes)
    mode_x, mode_y = _climb(x + width / 2, y + height / 2, reach, one, other)

    worse, better = one[other < one], other[other < one]
    apart = np.hypot(mode_x[worse] - mode_x[better], mode_y[worse] - mode_y[better])
    same = (apart <= reach[better]) | same_place(boxes.take(worse, 0), boxes.take(better, 0))
    kept = _unbeaten(len(boxes), worse[same], better[same])
    return Objects(order[kept], np.column_stack((mode_x[kept], mode_y[kept])))


def _climb(
    x: Doubles, y: Doubles, reach: Doubles, one: Ints, other: Ints
) -> tuple[Doubles, Doubles]:
    """Shift every centre to the mean of those within reach of it, until all are at rest."""
    mode_x, mode_y = x.copy(), y.copy()
    near_x, near_y, limit = x[other], y[other], reach[one] ** 2
    for _ in range(_MOST_SHIFTS):
        inside = (near_x - mode_x[one]) ** 2 + (near_y - mode_y[one]) ** 2 <= limit
        count = np.bincount(one, inside, len(x))
        live = count > 0
        new_x = np.divide(
            np.bincount(one, near_x * inside, len(x)), count, mode_x.copy(), where=live
        )
        new_y = np.divide(
            np.bincount(one, near_y * inside, len(x)), count, mode_y.copy(), where=live
        )
        moving = np.flatnonzero(((new_x != mode_x) | (new_y != mode_y))[one])
        mode_x, mode_y = new_x, new_y
        if not len(moving):
            break
        one, near_x, near_y, limit = one[moving], near_x[moving], near_y[moving], limit[moving]
    return mode_x, mode_y


def _unbeaten(count: int, worse: Ints, better: Ints) -> Bools:
    """Keep each window unless a better one of the same object is kept."""
    kept = np.ones(count, bool)
    while len(worse):
        threatened = np.zeros(count, bool)
        threatened[worse] = True
        kept[worse[~threatened[better]]] = False
        undecided = kept[worse] & kept[better]
        worse, better = worse[undecided], better[undecided]
    return kept
