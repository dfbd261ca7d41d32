"""A place as ring means in the encoder's own values, which no refit and no peer changes."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.arrays import Doubles, Floats, Pixels
from cbir_ray.encoders.encoder import Encoder, on_grid
from cbir_ray.encoders.geometry import CONTEXT, RINGS, STRIDE
from cbir_ray.encoders.spec import Recipe
from cbir_ray.index.rings import ring_map
from cbir_ray.models.base import Profile

GRID = 2 * RINGS
"""A window cut into this many parts a side has each part in exactly one ring."""

_RING_OF_PART = ring_map(GRID, GRID, RINGS).ravel()
_MEMBERS = (np.arange(RINGS)[:, None] == _RING_OF_PART).astype(np.float32)
_AVERAGE = _MEMBERS / _MEMBERS.sum(axis=1, keepdims=True)
_MARGIN = 2 * STRIDE
_MOST_PER_PART = 96


class Description(NamedTuple):
    profile: Profile
    rings: Floats
    """Rings × the encoder's values."""
    width: float
    height: float
    """In level-0 pixels."""
    mpp: float | None
    concentric: float = 0
    """Its `concentricity`, in the maps that make the shape view."""


def with_context(boxes: Doubles, factor: float = CONTEXT) -> Doubles:
    """The windows that stand for boxes. A factor of `1 / CONTEXT` gives windows' boxes."""
    return boxes @ _growing(factor)


@cache
def _growing(factor: float) -> Doubles:
    return np.kron([[1, 0], [(1 - factor) / 2, factor]], np.eye(2)).astype(np.float64)


def rings_of(parts: Floats) -> Floats:
    """Average a window's parts, row by row, into rings."""
    return np.asarray(_AVERAGE @ parts)


def concentricity(parts: Floats) -> float:
    """The share of the differences among a window's parts that its rings account for.

    It is low for a patch of texture, and higher for an object with a centre and a rim.
    """
    within = np.square(parts - rings_of(parts)[_RING_OF_PART]).sum()
    total = np.square(parts - parts.mean(axis=0)).sum()
    return float(1 - within / total) if total > 1e-9 else 0.0


def encoded_size(width: float, height: float, points: float) -> tuple[int, int]:
    """The size at which a picture covers as much as a square of so many grid points a side."""
    stretch = min(8.0, max(1 / 8, math.sqrt(width / height)))
    return max(1, round(points * STRIDE * stretch)), max(1, round(points * STRIDE / stretch))


def parts_of_image(encoder: Encoder, recipe: Recipe, pixels: Pixels, points: float) -> Floats:
    """Pool a picture's parts as a window of so many grid points, the same whichever way up it
    is."""
    sized = resized(pixels, encoded_size(pixels.shape[1], pixels.shape[0], points))
    grids = [
        np.rot90(_parts(encoder, recipe, np.rot90(sized, turns)), -turns) for turns in range(4)
    ]
    return np.asarray(np.mean(grids, axis=0).reshape(GRID * GRID, -1))


def parts_at_scale(encoder: Encoder, recipe: Recipe, pixels: Pixels, factor: float) -> Floats:
    """Pool a picture's parts with each of its pixels as `factor` encoded ones.

    Of a picture that would be large, a square from the middle of each part is encoded.
    """
    for axis in (0, 1):
        part, kept = pixels.shape[axis] / GRID, max(1, round(_MOST_PER_PART / factor))
        if part > kept:
            starts = (np.arange(GRID) * part + (part - kept) / 2).astype(np.int64)
            pixels = pixels.take((starts[:, None] + np.arange(kept)).ravel(), axis)
    height, width = (max(1, round(length * factor)) for length in pixels.shape[:2])
    return _parts(encoder, recipe, resized(pixels, (width, height))).reshape(GRID * GRID, -1)


def resized(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    how = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def surrounded(pixels: Pixels) -> Pixels:
    """A picture as the encoder gets it when it is alone: with its mirror image round it."""
    padding = [(_MARGIN, _MARGIN + -length % (2 * STRIDE)) for length in pixels.shape[:2]]
    return np.ascontiguousarray(np.pad(pixels, [*padding, (0, 0)], mode="symmetric"))


def _parts(encoder: Encoder, recipe: Recipe, pixels: Pixels) -> Floats:
    (height, width), padded = pixels.shape[:2], surrounded(pixels)
    maps = encoder.encode(padded, recipe.names, framed=True)
    points = np.concatenate([on_grid(maps[name], padded) for name in recipe.names], axis=2)
    rows = np.tensordot(_shares(height, len(points)), points, axes=1)
    return np.asarray(_shares(width, points.shape[1]) @ rows)


def _shares(length: int, points: int) -> Floats:
    """Along one axis, each grid point's weight in each part."""
    edges = (_MARGIN + np.linspace(0, length, GRID + 1))[:, None] / STRIDE
    overlap = np.diff((edges - np.arange(points)).clip(0, 1), axis=0)
    return np.asarray(overlap / overlap.sum(axis=1, keepdims=True), np.float32)
