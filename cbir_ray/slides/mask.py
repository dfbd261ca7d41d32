"""Masks: the parts of a slide that are worth searching."""

import math
import struct
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Bools, Boxes, Doubles, Floats, Ints
from cbir_ray.errors import DamagedError
from cbir_ray.models.base import Region
from cbir_ray.slides.slide import Slide
from cbir_ray.slides.tissue import find_tissue

_HEADER = struct.Struct("<IId")
_MICRONS_PER_CELL = 8
_USUAL_MPP = 0.5
"""With no scale, 20× is assumed. That only sets the sizes of gaps, specks and pen strokes."""
_MOST_CELLS = 2**24
_FEWEST_CELLS = 2**15


@dataclass(frozen=True, eq=False)
class Mask:
    """A grid of cells, each `step` level-0 pixels wide, that starts at the slide's origin."""

    cells: Bools
    step: float

    @property
    def area(self) -> float:
        """The area that is set, in level-0 pixels."""
        return int(np.count_nonzero(self.cells)) * self.step**2

    def coverage(self, boxes: Boxes) -> Floats:
        """Return the fraction of each box that is set. Whatever lies off the grid is not."""
        x, y, width, height = np.asarray(boxes).reshape(-1, 4).T / self.step
        right, bottom = x + width, y + height
        inside = (self._sum_to(right, bottom) - self._sum_to(x, bottom)) - (
            self._sum_to(right, y) - self._sum_to(x, y)
        )
        # Rounding keeps an empty box at exactly 0 and a full one at exactly 1.
        fraction: Doubles = inside.round(6) / (width * height).round(6).clip(1e-6)
        return fraction.clip(0, 1).astype(np.float32)

    def holds(self, points: Doubles | Ints) -> Bools:
        """Say which points, each a row of x, y in level-0 pixels on the slide, are set."""
        last = np.array(self.cells.shape[::-1]) - 1
        column, row = np.minimum(points // self.step, last).astype(np.int64).T
        held: Bools = self.cells[row, column]
        return held

    def to_bytes(self) -> bytes:
        packed = zlib.compress(np.packbits(self.cells).tobytes())
        return _HEADER.pack(*self.cells.shape, self.step) + packed

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            rows, columns, step = _HEADER.unpack_from(data)
            bits = np.unpackbits(np.frombuffer(zlib.decompress(data[_HEADER.size :]), np.uint8))
            return cls(bits[: rows * columns].reshape(rows, columns).view(np.bool_), step)
        except (struct.error, zlib.error, ValueError) as error:
            raise DamagedError("A stored mask is damaged.") from error

    @cached_property
    def _sums(self) -> NDArray[np.int32]:
        return np.asarray(cv2.integral(self.cells.astype(np.uint8)), np.int32)

    def _sum_to(self, x: Doubles, y: Doubles) -> Doubles:
        """Sum the cells above and left of each point, counting cut cells in proportion."""
        rows, columns = self.cells.shape
        x, y = x.clip(0, columns), y.clip(0, rows)
        left, top = np.minimum(x.astype(int), columns - 1), np.minimum(y.astype(int), rows - 1)
        upper, lower = (
            self._sums[row, left] + (x - left) * (self._sums[row, left + 1] - self._sums[row, left])
            for row in (top, top + 1)
        )
        result: Doubles = upper + (y - top) * (lower - upper)
        return result


def empty_mask(slide: Slide, mpp: float | None) -> Mask:
    """A mask with nothing set, whose grid is fine enough for tissue and of bounded size."""
    side = slide.bounds.side
    step = min(_MICRONS_PER_CELL / (mpp or _USUAL_MPP), side / _FEWEST_CELLS**0.5)
    # Rounding to a power of two can shorten the step by a factor of √2.
    step = 2 ** round(math.log2(max(1, step, side * math.sqrt(2 / _MOST_CELLS))))
    return Mask(np.zeros((-(-slide.height // step), -(-slide.width // step)), np.bool_), step)


def tissue_mask(slide: Slide, mpp: float | None) -> Mask:
    """Find the tissue in a low-resolution view. An all-glass slide gives an area of 0."""
    mask, bounds = empty_mask(slide, mpp), slide.bounds
    step = int(mask.step)
    # Only whole cells are read, as the white beyond the bounds would look like an edge.
    left, top = -(-bounds.x // step), -(-bounds.y // step)
    columns = max(1, (bounds.x + bounds.width) // step - left)
    rows = max(1, (bounds.y + bounds.height) // step - top)
    seen = Region.of(left * step, top * step, columns * step, rows * step)
    found = find_tissue(slide, seen, step, mpp or _USUAL_MPP)
    scanned = mask.cells[
        bounds.y // step : -(-(bounds.y + bounds.height) // step),
        bounds.x // step : -(-(bounds.x + bounds.width) // step),
    ]
    padded = np.pad(found, ((top - bounds.y // step, 1), (left - bounds.x // step, 1)), "edge")
    scanned[:] = padded[: scanned.shape[0], : scanned.shape[1]]
    return mask
