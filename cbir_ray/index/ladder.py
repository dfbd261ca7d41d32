"""The ladder of windows: three sizes on each level of a pyramid, and where they stand."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Doubles, Ints
from cbir_ray.encoders.geometry import CONTEXT, SIDES, SMALLEST
from cbir_ray.index.description import with_context
from cbir_ray.index.leukocytes import Leukocytes
from cbir_ray.index.maps import Maps, Stored
from cbir_ray.index.pooling import TILE
from cbir_ray.index.tuning import Tuning

_STRIDE = 2
_LEAST_ON_MASK = 0.2


class Rung(NamedTuple):
    """The windows of one size on one slide."""

    level: int
    side: int
    corners: Ints
    """The column and row of each window's first grid point."""

    def boxes(self, maps: Stored, chosen: Ints | slice = slice(None)) -> Doubles:
        corners = self.corners[chosen]
        points = np.column_stack((corners, np.full_like(corners, self.side)))
        return with_context(points * maps.pitch[self.level], 1 / CONTEXT)

    def parts(self, most: int = 2048) -> list["Rung"]:
        """Cut the rung into pieces that are small enough to work on at once."""
        starts = range(0, len(self.corners), most)
        return [self._replace(corners=self.corners[at : at + most]) for at in starts]


def step_number(level: Ints, side: Ints) -> Ints:
    """Number window sizes by their place in a whole ladder, from the smallest."""
    return np.asarray(level * len(SIDES) + np.searchsorted(SIDES, side))


def level_and_side(step: Ints) -> tuple[Ints, Ints]:
    """The inverse of `step_number`."""
    level, at = np.divmod(step, len(SIDES))
    return level, np.take(SIDES, at)


def level_scales(
    size: tuple[int, int],
    mpp: float | None,
    smallest: float | None,
    tuning: Tuning,
    encoder_mpp: float,
) -> list[float]:
    """Choose each level's level-0 pixels per encoded pixel, finest first."""
    width, height = size
    if smallest:
        scale = smallest / (mpp or 1) / SMALLEST
    elif mpp:
        wanted = tuning.smallest_microns / SMALLEST if tuning.smallest_microns else encoder_mpp
        scale = max(wanted / mpp, 1 / tuning.most_enlargement)
    else:
        scale = max(step for pixels, step in tuning.unscaled_steps if width * height > pixels)
    # Halving is far cheaper than resampling, and a few per cent of scale change nothing.
    if abs(math.log2(scale) - round(math.log2(scale))) < 0.06:
        scale = 2.0 ** round(math.log2(scale))
    count = 1 + max(0, math.floor(math.log2(math.sqrt(width * height) / (scale * SMALLEST))))
    return [scale * 2**level for level in range(count)]


def rungs(maps: Stored) -> Iterator[Rung]:
    """List a slide's windows, rung by rung from the smallest."""
    return _on_tissue(maps) if isinstance(maps, Maps) else _on_leukocytes(maps)


def _on_leukocytes(found: Leukocytes) -> Iterator[Rung]:
    """Each leukocyte has one window: the ladder's nearest to its own box."""
    sides = np.outer(found.pitch, SIDES).ravel() / CONTEXT
    own = np.sqrt(found.boxes[:, 2:].prod(axis=1, keepdims=True))
    steps = np.abs(np.log(own / sides)).argmin(axis=1)
    for step in np.unique(steps).tolist():
        level, side = map(int, level_and_side(step))
        boxes = found.boxes[steps == step]
        corners = (boxes[:, :2] + boxes[:, 2:] / 2) / found.pitch[level] - side / 2
        yield Rung(level, side, corners.round().clip(0).astype(np.int64))


def _on_tissue(maps: Maps) -> Iterator[Rung]:
    for level, (rows, columns, _) in enumerate(maps.levels):
        tiles = maps.stored_tiles(level)
        for side in SIDES:
            if side > max(SIDES[0], min(rows, columns) + 1):
                break
            parts = [_windows(maps, some) for some in Rung(level, side, tiles).parts()]
            if sum(map(len, parts)):
                yield Rung(level, side, np.concatenate(parts))


def _windows(maps: Maps, tiles: Rung) -> Ints:
    """The corners of the wanted windows whose centres lie in some tiles."""
    steps = np.arange(0, TILE, _STRIDE)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    corners = (tiles.corners[:, None] + offsets - tiles.side // 4 * 2).reshape(-1, 2)
    last = np.maximum(maps.levels[tiles.level, 1::-1] - tiles.side, 0)
    # One window past the last that fits is pulled back, so that a slide's edge is covered.
    corners = np.minimum(corners[((corners >= 0) & (corners < last + _STRIDE)).all(axis=1)], last)
    boxes = tiles._replace(corners=corners).boxes(maps)
    on_mask = maps.mask.coverage(boxes.round().astype(np.int64).clip([0, 0, 1, 1]))
    return np.asarray(corners[on_mask >= _LEAST_ON_MASK])
