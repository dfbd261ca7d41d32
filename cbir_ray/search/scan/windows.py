"""The sliding windows of a slide, in blocks small enough to read at once."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Ints
from cbir_ray.models.base import Region
from cbir_ray.slides import Mask

LONGEST_SIDE = 2048
"""A window longer than this is read at a half, a quarter, … of its size."""

_BLOCK_WINDOWS = 256
_LEAST_COVERAGE = 0.25


class Grid(NamedTuple):
    """Windows of one size at every pair of `xs` and `ys`, in pixels of the reduced slide."""

    xs: Ints
    ys: Ints
    width: int
    height: int
    shrink: int = 1
    """Level-0 pixels for each pixel that is read."""

    def boxes(self, wanted: Bools) -> Boxes:
        """The wanted windows, row by row, in the grid's own pixels."""
        rows, columns = np.nonzero(wanted)
        boxes = np.empty((len(rows), 4), np.int64)
        boxes[:, 0], boxes[:, 1] = self.xs[columns], self.ys[rows]
        boxes[:, 2], boxes[:, 3] = self.width, self.height
        return boxes

    def of_interest(self, mask: Mask | None) -> Bools:
        """ROI localisation: the windows whose middle, half as wide and high, is on the mask."""
        every = np.ones((len(self.ys), len(self.xs)), bool)
        if mask is None:
            return every
        middles = self.boxes(every) * self.shrink
        middles[:, :2] += middles[:, 2:] // 4
        middles[:, 2:] -= middles[:, 2:] // 4 * 2
        return mask.coverage(middles).reshape(every.shape) >= _LEAST_COVERAGE

    def trimmed(self, wanted: Bools) -> tuple["Grid", Bools]:
        """Drop the rows and columns that have no wanted window."""
        rows, columns = wanted.any(axis=1), wanted.any(axis=0)
        return self._replace(xs=self.xs[columns], ys=self.ys[rows]), wanted[rows][:, columns]

    def moved(self, across: int, down: int) -> "Grid":
        return self._replace(xs=self.xs + across, ys=self.ys + down)

    @property
    def extent(self) -> Region:
        """The area that the windows cover, in the grid's own pixels."""
        x, y = int(self.xs[0]), int(self.ys[0])
        return Region.of(
            x, y, int(self.xs[-1]) + self.width - x, int(self.ys[-1]) + self.height - y
        )


def blocks(
    bounds: Region, width: float, height: float, overlap: float, zoom: float, block_side: int
) -> Iterator[Grid]:
    """Lay windows of `width` × `height` level-0 pixels over `bounds`, flush with all four edges.

    `zoom` is how many of these pixels span one of the query's: a finer slide is read reduced.
    The blocks depend on nothing but these arguments, and no window is in two of them.
    """
    shrink = max(2 ** max(round(math.log2(zoom)), 0), shrink_to_fit(width, height))
    across, down = round(width / shrink), round(height / shrink)
    if min(across, down) < 2:
        return
    columns = _positions(bounds.x, bounds.width, across, overlap, shrink, block_side)
    for ys in _positions(bounds.y, bounds.height, down, overlap, shrink, block_side):
        for xs in columns:
            yield Grid(xs, ys, across, down, shrink)


def shrink_to_fit(width: float, height: float) -> int:
    """The power of two by which a window must be reduced to be read."""
    return 1 << max(math.ceil(math.log2(max(width, height) / LONGEST_SIDE)), 0)


def _positions(
    start: int, length: int, size: int, overlap: float, shrink: int, block_side: int
) -> list[Ints]:
    first, last = -(-start // shrink), (start + length) // shrink - size
    if last < first:
        return []
    stride = max(round(size * (1 - overlap)), 1)
    positions = np.append(np.arange(first, last, stride), last)
    most = min(_BLOCK_WINDOWS, (block_side - size) // stride + 1)
    return np.array_split(positions, -(-len(positions) // most))
