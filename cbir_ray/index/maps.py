"""One slide's mask and feature maps, in one index file."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Bools, Doubles, Floats, Ints
from cbir_ray.encoders.geometry import CHANNELS, RINGS, STRIDE, TYPICAL_SIDE
from cbir_ray.index.description import GRID, with_context
from cbir_ray.index.leukocytes import Leukocytes
from cbir_ray.index.packed import PackedWriter, read_packed
from cbir_ray.index.pooling import BLENDED, TILE, pool_rings
from cbir_ray.models.base import Region
from cbir_ray.slides import Mask

_ENOUGH_STORED = 0.75
_PARTS = np.array([(x, y, 1, 1) for y in range(GRID) for x in range(GRID)], np.float64) / GRID


class Maps:
    """The stored grid points of every level, and the slide's mask."""

    def __init__(self, body: NDArray[np.uint8], arrays: Mapping[str, NDArray[Any]]) -> None:
        self._grid, self._mask = arrays["grid"], arrays["mask"]
        self.levels: Ints = arrays["levels"]
        """For each level: its rows and columns of grid points, and where its tiles start in the
        grid."""
        self.pitch: Doubles = arrays["scales"] * STRIDE
        """For each level, the distance between grid points in level-0 pixels."""
        tiles = body.reshape(-1, TILE, TILE, CHANNELS // 2)
        self._pooling = tiles, self._grid, self.levels, self.pitch

    @cached_property
    def mask(self) -> Mask:
        return Mask.from_bytes(self._mask.tobytes())

    def stored_tiles(self, level: int) -> Ints:
        """The column and row of the first grid point of each of a level's stored tiles."""
        rows, columns, start = self.levels[level]
        shape = _tile_counts(rows, columns)
        grid = self._grid[start : start + shape[0] * shape[1]].reshape(shape)
        return np.argwhere(grid >= 0)[:, ::-1] * TILE

    def pool(self, boxes: Doubles, levels: Ints) -> Floats:
        """The ring means of the windows of boxes in level-0 pixels, each on a level or blended."""
        return pool_rings(*self._pooling, with_context(boxes), levels, RINGS, TYPICAL_SIDE)[0]

    def parts(self, region: Region) -> Floats | None:
        """The blended means of the parts of a region's window, unless too little is stored."""
        (window,) = with_context(np.array([region.box], np.float64))
        boxes = _PARTS * np.tile(window[2:], 2) + (*window[:2], 0, 0)
        levels = np.full(len(boxes), BLENDED)
        means, stored = pool_rings(*self._pooling, boxes, levels, 1, TYPICAL_SIDE / GRID)
        return means[:, 0] if stored.mean() >= _ENOUGH_STORED else None


Stored = Maps | Leukocytes
"""The two layouts of a slide's index file: a grid over an area, or separate objects."""


def read_maps(path: Path) -> Stored:
    body, arrays = read_packed(path)
    return Leukocytes(body, arrays) if "boxes" in arrays else Maps(body, arrays)


class MapsWriter:
    """Writes blocks of grid points as they are encoded, so that no level is ever whole in
    memory."""

    def __init__(self, file: IO[bytes], width: int, height: int, scales: Sequence[float]) -> None:
        self._out, self._scales = PackedWriter(file), scales
        self._shapes = [point_counts(width, height, scale) for scale in scales]
        self._grids = [np.full(_tile_counts(*shape), -1, np.int32) for shape in self._shapes]
        self._count = 0

    @property
    def points(self) -> int:
        return self._count * TILE**2

    def add(
        self, level: int, column: int, row: int, points: NDArray[np.uint8], keep: Bools
    ) -> None:
        """Store the wanted tiles of a block that starts at this grid point."""
        down, across = keep.shape
        short = (0, down * TILE - len(points)), (0, across * TILE - points.shape[1]), (0, 0)
        tiles = np.pad(points, short).reshape(down, TILE, across, TILE, -1).swapaxes(1, 2)[keep]
        grid = self._grids[level][row // TILE :, column // TILE :][:down, :across]
        grid[keep] = np.arange(self._count, self._count + len(tiles))
        self._out.add(tiles.tobytes())
        self._count += len(tiles)

    def finish(self, mask: Mask) -> None:
        starts = np.cumsum([0] + [grid.size for grid in self._grids[:-1]])
        self._out.finish(
            {
                "grid": np.concatenate([grid.ravel() for grid in self._grids]),
                "levels": np.column_stack((self._shapes, starts)).astype(np.int64),
                "scales": np.array(self._scales, np.float64),
                "mask": np.frombuffer(mask.to_bytes(), np.uint8),
            }
        )


def point_counts(width: int, height: int, scale: float) -> tuple[int, int]:
    """The rows and columns of grid points that cover a slide at one level."""
    return math.ceil(height / scale / STRIDE), math.ceil(width / scale / STRIDE)


def _tile_counts(rows: int, columns: int) -> tuple[int, int]:
    return -(-rows // TILE), -(-columns // TILE)
