"""The sliding windows of a slide, in blocks small enough to read at once."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Boxes, Ints
from cbir_ray.models.base import Region
from cbir_ray.slides import Mask

LONGEST_SIDE = 2048
"""A window longer than this is read at a half, a quarter, … of its size."""

_BLOCK_WINDOWS = 256
_LEAST_COVERAGE = 0.25


class Grid(NamedTuple):
    """Windows of one size at every pair of `xs` and `ys`, in the downsampled slide's pixels."""

    xs: Ints
    ys: Ints
    width: int
    height: int
    downsample: int = 1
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
        if mask is None:
            return np.ones((len(self.ys), len(self.xs)), bool)
        step, (rows, columns) = mask.step / self.downsample, mask.cells.shape
        left, right = _middle_cells(self.xs, self.width, step, columns)
        top, bottom = _middle_cells(self.ys, self.height, step, rows)
        # An integral image takes four times the mask's memory, so only this block's part gets one.
        cells = mask.cells[top[0] : bottom[-1], left[0] : right[-1]]
        sums = np.asarray(cv2.integral(cells.astype(np.uint8)))
        bands = sums[bottom - top[0]] - sums[top - top[0]]
        inside = bands[:, right - left[0]] - bands[:, left - left[0]]
        return np.asarray(inside >= _LEAST_COVERAGE * np.outer(bottom - top, right - left))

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

    `zoom` is how many of these pixels span one of the query's: a finer slide is downsampled.
    The blocks depend on nothing but these arguments, and no window is in two of them.
    """
    downsample = max(2 ** max(round(math.log2(zoom)), 0), downsample_to_fit(width, height))
    across, down = round(width / downsample), round(height / downsample)
    if min(across, down) < 2:
        return
    columns = _positions(bounds.x, bounds.width, across, overlap, downsample, block_side)
    for ys in _positions(bounds.y, bounds.height, down, overlap, downsample, block_side):
        for xs in columns:
            yield Grid(xs, ys, across, down, downsample)


def downsample_to_fit(width: float, height: float) -> int:
    """The power of two by which a window has to be downsampled to be read."""
    return 1 << max(math.ceil(math.log2(max(width, height) / LONGEST_SIDE)), 0)


def _positions(
    start: int, length: int, size: int, overlap: float, downsample: int, block_side: int
) -> list[Ints]:
    """Where the windows start along one axis, in the downsampled pixels, split into blocks."""
    first, last = -(-start // downsample), (start + length) // downsample - size
    if last < first:
        return []
    stride = max(round(size * (1 - overlap)), 1)
    positions = np.append(np.arange(first, last, stride), last)
    most = min(_BLOCK_WINDOWS, (block_side - size) // stride + 1)
    return np.array_split(positions, -(-len(positions) // most))


def _middle_cells(starts: Ints, size: int, step: float, count: int) -> tuple[Ints, Ints]:
    """The first mask cell under each window's middle half, and the one after the last."""
    first = np.floor((starts + size / 4) / step).clip(0, count - 1)
    after = np.ceil((starts + size * 3 / 4) / step).clip(first + 1, count)
    return first.astype(np.int64), after.astype(np.int64)
