"""The mean of each ring of any window, straight from a slide's stored grid points."""

import numba
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.encoders.geometry import CHANNELS
from cbir_ray.index.basis import MIDDLE

TILE = 8
"""Grid points are stored in tiles of this many a side, and only where there is something to
find."""

BLENDED = -1
"""In place of a level: all those on which a box is about a window's size, which is less noisy."""

_BYTES = CHANNELS // 2
_OCTAVES = 0.7
"""The deviation of the bell that weighs the levels of a blend."""
_LEAST_WEIGHT, _LEAST_STORED = 0.1, 0.6


@numba.njit(cache=True, nogil=True, fastmath=True)
def pool_rings(
    tiles: NDArray[np.uint8],
    grid: NDArray[np.int32],
    levels: Ints,
    pitch: Doubles,
    boxes: Doubles,
    level_of: Ints,
    rings: int,
    typical: float,
) -> tuple[Floats, Floats]:
    """Return boxes × rings × channels, and the share of each box that is stored.

    Boxes are in level-0 pixels, and a grid point that a border cuts counts in proportion. A row of
    `levels` gives the rows and columns of grid points, and where the level starts in `grid`, which
    holds each tile's number or −1. A blend is centred on the level where a box is `typical` grid
    points
    wide.
    """
    means = np.zeros((len(boxes), rings, CHANNELS), np.float32)
    stored = np.zeros(len(boxes), np.float32)
    sums, areas = np.empty((rings, CHANNELS), np.float32), np.empty(rings, np.float32)
    weights, shares = np.empty(len(levels)), np.empty((2, 256, rings), np.float32)
    for box in range(len(boxes)):
        x, y, width, height = boxes[box]
        first, last, total = level_of[box], level_of[box] + 1, 0.0
        weights[first] = 1
        if first == BLENDED:
            off = np.log2(np.sqrt(width * height) / pitch / typical) ** 2
            weights[:] = np.exp((off.min() - off) / (2 * _OCTAVES**2))
            first, last = 0, len(levels)
        for level in range(first, last):
            if weights[level] < _LEAST_WEIGHT:
                continue
            step = pitch[level]
            if max(width, height) / step + 2 > shares.shape[1]:
                shares = np.empty((2, int(max(width, height) / step) + 3, rings), np.float32)
            place = x / step, y / step, width / step, height / step
            share = _sum(tiles, grid, levels[level], place, shares, sums, areas)
            stored[box] = max(stored[box], share)
            # A level that lacks much of the box has next to no say, unless all do.
            weight = weights[level] * (1 if share >= _LEAST_STORED else 1e-3)
            total += weight
            for ring in range(rings):
                if areas[ring] > 0:
                    scale, offset = np.float32(weight / areas[ring]), np.float32(weight * MIDDLE)
                    for at in range(CHANNELS):
                        means[box, ring, at] += sums[ring, at] * scale - offset
        if total != 1:
            means[box] *= np.float32(1 / total)
    return means, stored


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _sum(
    tiles: NDArray[np.uint8],
    grid: NDArray[np.int32],
    level: Ints,
    place: tuple[float, float, float, float],
    shares: Floats,
    sums: Floats,
    areas: Floats,
) -> float:
    """Fill in each ring's sum and area; return the stored share of the box's part on the level."""
    (x, y, width, height), rows, columns, start = place, level[0], level[1], level[2]
    left, right = max(0, int(x + 1e-6)), min(columns, int(np.ceil(x + width - 1e-6)))
    top, bottom = max(0, int(y + 1e-6)), min(rows, int(np.ceil(y + height - 1e-6)))
    _inside(x, width, left, right, shares, 0)
    _inside(y, height, top, bottom, shares, 1)
    sums[:], areas[:] = 0, 0
    found = 0
    for row in range(top, bottom):
        first = start + row // TILE * ((columns + TILE - 1) // TILE)
        for column in range(left, right):
            tile = grid[first + column // TILE]
            if tile < 0:
                continue
            found += 1
            within = np.float32(0)
            for ring in range(len(areas)):
                so_far = shares[1, row - top, ring] * shares[0, column - left, ring]
                share, within = so_far - within, so_far
                if share > 1e-4:
                    areas[ring] += share
                    for at in range(_BYTES):
                        pair = tiles[tile, row % TILE, column % TILE, at]
                        sums[ring, at] += share * np.float32(np.int32(pair & 15))
                        sums[ring, at + _BYTES] += share * np.float32(np.int32(pair >> 4))
    return found / max(1, (right - left) * (bottom - top))


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _inside(start: float, length: float, first: int, last: int, shares: Floats, axis: int) -> None:
    """Along one axis, fill in the share of each grid point that lies inside each ring's outer
    edge."""
    rings = shares.shape[2]
    for ring in range(rings):
        inset = length / 2 * (1 - (ring + 1) / rings)
        for point in range(first, last):
            overlap = min(point + 1, start + length - inset) - max(point, start + inset)
            shares[axis, point - first, ring] = max(0.0, overlap)
