"""Which blocks of a slide are encoded, and reading them with their margins."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Ints, Pixels
from cbir_ray.encoders.geometry import STRIDE
from cbir_ray.index.maps import point_counts
from cbir_ray.index.pooling import TILE
from cbir_ray.models.base import Region
from cbir_ray.slides import Mask, Slide

MARGIN = 2
"""Grid points round a block that are encoded and thrown away, so that its edges see their
neighbours."""

_SIDE = 32
_REACH = 3
"""Grid points beyond the mask that are stored, for the windows at its edge."""


class Block(NamedTuple):
    """The part of a square of a level's fixed grid that is worth encoding, in grid points."""

    level: int
    scale: float
    column: int
    row: int
    columns: int
    rows: int
    wanted: Bools
    """Which of its tiles a window on the mask can reach."""

    def read(self, slide: Slide) -> Pixels:
        side = 2 * MARGIN
        points = (self.column - MARGIN, self.row - MARGIN, self.columns + side, self.rows + side)
        return read_mirrored(slide, self.scale, *(STRIDE * count for count in points))


def blocks_of(slide: Slide, mask: Mask, scales: list[float]) -> Iterator[Block]:
    for level, scale in enumerate(scales):
        # The network's coarsest stride is two grid points.
        rows, columns = (n + n % 2 for n in point_counts(slide.width, slide.height, scale))
        starts, tiles = np.arange(0, columns, _SIDE), np.arange(0, columns, TILE)
        for row in range(0, rows, _SIDE):
            (live,) = _touch(mask, scale, starts, np.array([row]), _SIDE, 0)
            down = np.arange(row, min(row + _SIDE, rows), TILE)
            strip = _touch(mask, scale, tiles, down, TILE, _REACH)
            for column in starts[live].tolist():
                square = strip[:, column // TILE : (column + _SIDE) // TILE]
                x, y, width, height = cv2.boundingRect(square.astype(np.uint8))
                left, top = column + x * TILE, row + y * TILE
                size = min(width * TILE, columns - left), min(height * TILE, rows - top)
                if width:
                    yield Block(level, scale, left, top, *size, square[y:, x:][:height, :width])


def read_mirrored(slide: Slide, scale: float, x: int, y: int, width: int, height: int) -> Pixels:
    """Read encoded pixels of a level. Past the slide's edge, white would look like structure."""
    across, down = (max(1, int(length / scale)) for length in (slide.width, slide.height))
    left, top = min(max(x, 0), across - 1), min(max(y, 0), down - 1)
    right, bottom = min(x + width, across), min(y + height, down)
    size = (right - left, bottom - top)
    region = Region.of(left * scale, top * scale, *(max(1, length * scale) for length in size))
    pixels = slide.read(region, size)
    if size == (width, height):
        return pixels
    padding = (top - y, y + height - bottom), (left - x, x + width - right), (0, 0)
    return np.pad(pixels, padding, mode="symmetric")


def _touch(mask: Mask, scale: float, columns: Ints, rows: Ints, side: int, reach: int) -> Bools:
    """Whether each square of a grid lies within `reach` grid points of the mask."""
    corners = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2) - reach
    points = np.column_stack((corners, np.full_like(corners, side + 2 * reach)))
    boxes = np.rint(points * (STRIDE * scale)).astype(np.int64)
    return (mask.coverage(boxes) > 0).reshape(len(rows), len(columns))
