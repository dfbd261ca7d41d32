"""The mean of each ring of any window, straight from a slide's stored cells."""

import numba
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.features.basis import MIDDLE
from cbir_ray.features.recipe import CHANNELS

TILE = 8
"""Cells are stored in tiles of this many a side, and only where there is something to find."""

_BYTES = CHANNELS // 2


@numba.njit(cache=True, nogil=True, fastmath=True)
def pool_rings(
    tiles: NDArray[np.uint8],
    grid: NDArray[np.int32],
    levels: Ints,
    boxes: Doubles,
    level_of: Ints,
    rings: int,
) -> tuple[Floats, Floats]:
    """Return boxes × rings × channels, and the share of each box that is stored.

    Boxes are in cells of their level, and a cell that a border cuts counts in proportion. A row
    of `levels` gives the rows and columns of cells, and where the level starts in `grid`, which
    holds each tile's number or −1.
    """
    means = np.zeros((len(boxes), rings, CHANNELS), np.float32)
    stored = np.zeros(len(boxes), np.float32)
    areas = np.empty(rings, np.float32)
    for box in range(len(boxes)):
        x, y, width, height = boxes[box]
        rows, columns, start = levels[level_of[box]]
        left, right = max(0, int(np.floor(x))), min(columns, int(np.ceil(x + width)))
        top, bottom = max(0, int(np.floor(y))), min(rows, int(np.ceil(y + height)))
        across, down = _inside(x, width, left, right, rings), _inside(y, height, top, bottom, rings)
        areas[:] = 0
        for row in range(top, bottom):
            first = start + row // TILE * ((columns + TILE - 1) // TILE)
            for column in range(left, right):
                tile = grid[first + column // TILE]
                if tile < 0:
                    continue
                within = np.float32(0)
                for ring in range(rings):
                    so_far = down[row - top, ring] * across[column - left, ring]
                    share, within = so_far - within, so_far
                    if share > 0:
                        areas[ring] += share
                        for at in range(_BYTES):
                            pair = tiles[tile, row % TILE, column % TILE, at]
                            means[box, ring, at] += share * np.float32(np.int32(pair & 15))
                            means[box, ring, at + _BYTES] += share * np.float32(np.int32(pair >> 4))
        for ring in range(rings):
            if areas[ring] > 0:
                stored[box] += areas[ring] / (width * height)
                scale = np.float32(1) / areas[ring]
                for at in range(CHANNELS):
                    means[box, ring, at] = means[box, ring, at] * scale - np.float32(MIDDLE)
    return means, stored


@numba.njit(cache=True, nogil=True, fastmath=True)
def _inside(start: float, length: float, first: int, last: int, rings: int) -> Floats:
    """Along one axis, the share of each cell that lies inside each ring's outer edge."""
    shares = np.empty((max(0, last - first), rings), np.float32)
    for ring in range(rings):
        inset = length / 2 * (1 - (ring + 1) / rings)
        for cell in range(first, last):
            overlap = min(cell + 1, start + length - inset) - max(cell, start + inset)
            shares[cell - first, ring] = max(0.0, overlap)
    return shares
