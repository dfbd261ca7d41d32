"""Co-occurrence texture: contrast, correlation, energy and homogeneity over four directions."""

import cv2
import numpy as np
from numba import njit, uint64

from cbir_ray.arrays import Boxes, Doubles, Ints, Pixels

LEVELS = 8
"""Grey levels, as in MATLAB, which the paper used. At 256, contrast would drown the other three."""

MARGIN = 0

_STEPS = ((0, 1), (1, 1), (1, 0), (1, -1))


def describe(pixels: Pixels, boxes: Boxes) -> Doubles:
    """Return boxes × 4 properties, each the mean over 0°, 45°, 90° and 135° at one pixel apart."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) // (256 // LEVELS), np.uint8)
    features = np.zeros((len(boxes), 4))
    for down, across in _STEPS:
        # Pixels that roll round the image's edge are never counted, because the boxes below are
        # narrowed so that both pixels of a pair lie inside.
        pairs = grey * np.uint8(LEVELS) + np.roll(grey, (-down, -across), axis=(0, 1))
        counts = np.zeros((len(boxes), LEVELS * LEVELS), np.int64)
        _count(pairs, boxes + np.array([max(-across, 0), 0, -abs(across), -down]), counts)
        features += _properties(counts.reshape(-1, LEVELS, LEVELS))
    return features / len(_STEPS)


def distances(features: Doubles, query: Doubles) -> Doubles:
    """The paper's distance: the sum of the four absolute differences."""
    return np.asarray(np.abs(features - query).sum(axis=1))


def _properties(counts: Ints) -> Doubles:
    both_ways = (counts + counts.transpose(0, 2, 1)).reshape(len(counts), -1).astype(np.float64)
    one, other = np.indices((LEVELS, LEVELS), np.float64).reshape(2, -1)
    gap = (one - other) ** 2
    total = np.maximum(both_ways.sum(axis=1), 1)
    contrast, mean, power, homogeneity = (
        np.einsum("bp,p->b", both_ways, weight) / total
        for weight in (gap, one, one**2, 1 / (1 + gap))
    )
    variance = power - mean**2
    # In a symmetric matrix the contrast is twice the variance less twice the covariance.
    correlation = 1 - contrast / (2 * np.where(contrast > 0, variance, 1))
    energy = np.linalg.norm(both_ways, axis=1) / total
    return np.column_stack((contrast, correlation, energy, homogeneity))


@njit(cache=True, nogil=True)
def _count(pairs: Pixels, boxes: Boxes, counts: Ints) -> None:
    """Count the pairs of grey levels in each box.

    A box that mostly overlaps the one before it starts from that one's counts, and only the
    columns that differ are counted.
    """
    for box in range(len(boxes)):
        x, y, width, height = boxes[box]
        shift = x - boxes[box - 1, 0]
        if box and 0 <= 2 * shift < width and (boxes[box, 1:] == boxes[box - 1, 1:]).all():
            counts[box] = counts[box - 1]
            _add(pairs[y : y + height], x - shift, x, -1, counts[box])
            _add(pairs[y : y + height], x + width - shift, x + width, 1, counts[box])
        else:
            _add(pairs[y : y + height], x, x + width, 1, counts[box])


@njit(cache=True, nogil=True)
def _add(rows: Pixels, left: int, right: int, amount: int, counts: Ints) -> None:
    for y in range(len(rows)):
        for x in range(left, right):
            counts[uint64(rows[y, uint64(x)])] += amount
