"""Carrying feature maps up a slide's pyramid, from the level that shows cells to the coarser ones.

What kind of tissue a place is shows in its cells, which a reduced picture has lost. So the maps
that describe that are encoded at one scale, and averaged for every level above it.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Floats, Ints
from cbir_ray.index.blocks import Block
from cbir_ray.index.pooling import TILE

_HALF = TILE // 2


class Pyramid:
    """Give it a slide's blocks level by level, finest first."""

    def __init__(self, channels: Ints, base_level: int) -> None:
        self._channels, self._base = channels, base_level
        self._waiting: dict[tuple[int, int, int], NDArray[np.float16]] = {}
        """Halved tiles, by the level that they are for and their column and row of grid points."""

    def carry(self, block: Block, values: Floats) -> None:
        """Replace a block's values, in place, by the means of the level below, where it has any.

        Elsewhere there is only glass, which is the same at any scale.
        """
        if block.level < self._base or not len(self._channels):
            return
        own = values[..., self._channels]
        if block.level > self._base:
            for y, x in product(range(0, block.rows, _HALF), range(0, block.columns, _HALF)):
                finer = self._waiting.pop((block.level, block.column + x, block.row + y), None)
                if finer is not None:
                    part = own[y : y + len(finer), x : x + finer.shape[1]]
                    part[:] = finer[: len(part), : part.shape[1]]
            # Averages are too smooth for rounding errors to cancel, unless they are dithered.
            random = np.random.default_rng((block.level, block.column, block.row))
            values[..., self._channels] = own + random.random(own.shape, np.float32) - 0.5
        halved = own.reshape(block.rows // 2, 2, block.columns // 2, 2, -1).mean(axis=(1, 3))
        for y, x in product(range(0, len(halved), _HALF), range(0, halved.shape[1], _HALF)):
            where = block.level + 1, block.column // 2 + x, block.row // 2 + y
            self._waiting[where] = halved[y : y + _HALF, x : x + _HALF].astype(np.float16)
