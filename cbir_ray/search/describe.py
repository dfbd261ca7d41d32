"""Describing a region of a slide, or an image, as a query or a label."""

from collections.abc import Sequence

import cv2
import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.features.description import (
    GRID,
    Description,
    concentricity,
    encoded_size,
    parts_of_image,
    rings_of,
)
from cbir_ray.features.encoders.encoder import Encoder
from cbir_ray.features.recipe import Recipe
from cbir_ray.features.space import Space
from cbir_ray.models.base import Profile, Region
from cbir_ray.search.shard import Shard
from cbir_ray.store.maps import Maps
from cbir_ray.store.records import SlideRecord

TYPICAL_CELLS = 7.8
"""The side of a middling window of the ladder."""

_LEVEL_SPREAD = 0.7
_ENOUGH_STORED = 0.75
_PARTS = np.array([(x, y, 1, 1) for y in range(GRID) for x in range(GRID)], np.float64) / GRID


def describe_regions(
    shard: Shard, *, regions: Sequence[tuple[str, Region]]
) -> dict[tuple[str, Region], Description]:
    """Describe those of the regions that are on this shard's slides, which are given by key."""
    slides = shard.by_key
    return {
        (key, region): describe_region(shard, slides[key], region)
        for key, region in regions
        if key in slides
    }


def describe_region(shard: Shard, slide: SlideRecord, region: Region) -> Description:
    """Cut the description from the stored maps, or encode the region if it is off the mask."""
    recipe, space = shard.recipe(slide.profile), shard.space(slide.profile)
    stored = _stored_parts(shard.index.maps(slide.maps), region) if slide.basis else None
    if stored is None:
        size = encoded_size(region.width, region.height, TYPICAL_CELLS)
        parts = parts_of_image(shard.encoder, recipe, shard.slide(slide).read(region, size))
    else:
        parts = shard.index.basis(slide.basis, recipe).restore(stored)
    return _described(slide.profile, space, parts, region.width, region.height, slide.mpp)


def describe_image(
    encoder: Encoder,
    recipe: Recipe,
    profile: Profile,
    space: Space | None,
    pixels: Pixels,
    mpp: float | None,
    cells: float = TYPICAL_CELLS,
) -> Description:
    """Describe a picture as a window of so many cells, the same whichever way up it is."""
    height, width = pixels.shape[:2]
    size = encoded_size(width, height, cells)
    how = cv2.INTER_AREA if size[0] < width else cv2.INTER_CUBIC
    sized = np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)
    grids = []
    for turns in range(4):
        turned = parts_of_image(encoder, recipe, np.ascontiguousarray(np.rot90(sized, turns)))
        grids.append(np.rot90(turned.reshape(GRID, GRID, -1), -turns))
    parts = np.mean(grids, axis=0).reshape(GRID * GRID, -1)
    return _described(profile, space, parts, width, height, mpp)


def _described(
    profile: Profile, space: Space | None, parts: Floats, width: int, height: int, mpp: float | None
) -> Description:
    concentric = concentricity(space.common(parts) * space.shaping) if space else 0
    return Description(profile, rings_of(parts), width, height, mpp, concentric)


def _stored_parts(maps: Maps, region: Region) -> Floats | None:
    """Pool a region's parts, blending the levels on which it is about a window's size."""
    off = np.log2(region.side / maps.pitch / TYPICAL_CELLS) ** 2
    weights = np.exp((off.min() - off) / (2 * _LEVEL_SPREAD**2))
    boxes = _PARTS * (region.box[2:] * 2) + (region.x, region.y, 0, 0)
    total, parts = 0.0, np.zeros((), np.float32)
    for level in np.flatnonzero(weights > 0.1):
        pooled, stored = maps.pool(boxes, np.full(len(boxes), level), rings=1)
        if stored.mean() >= _ENOUGH_STORED:
            total += weights[level]
            parts = parts + pooled[:, 0] * np.float32(weights[level])
    return parts / np.float32(total) if total else None
