"""Describing a region of a slide, or an image, as a query or a label."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.features.description import (
    GRID,
    TYPICAL_CELLS,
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
from cbir_ray.slides.leukocytes import leukocytes_in
from cbir_ray.store.leukocytes import Leukocytes, boxes_of, drawn_round
from cbir_ray.store.maps import Maps
from cbir_ray.store.records import SlideRecord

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
    """Take the description from the index, or encode the region if it is off the mask."""
    recipe, space = shard.recipe(slide.profile), shard.space(slide.profile)
    maps = shard.index.maps(slide.maps) if slide.basis else None
    if isinstance(maps, Leukocytes) and len(boxes := maps.shown_by(region)):
        (rings,), _ = maps.pool(boxes.astype(np.float64), np.zeros(1, np.int64))
        restored = shard.index.basis(slide.basis, recipe).restore(rings)
        return Description(slide.profile, restored, *boxes[0, 2:].tolist(), slide.mpp)
    if isinstance(maps, Maps) and (stored := _stored_parts(maps, region)) is not None:
        parts = shard.index.basis(slide.basis, recipe).restore(stored)
    else:
        cells = TYPICAL_CELLS[slide.profile]
        pixels = shard.slide(slide).read(region, encoded_size(region.width, region.height, cells))
        parts = parts_of_image(shard.encoder, recipe, pixels, cells)
    return _described(slide.profile, space, parts, region.width, region.height, slide.mpp)


def describe_image(
    encoder: Encoder,
    recipe: Recipe,
    profile: Profile,
    space: Space | None,
    pixels: Pixels,
    mpp: float | None,
    zoom: float = 1,
) -> Description:
    """Describe a picture as a window that is `zoom` times the typical one."""
    parts = parts_of_image(encoder, recipe, pixels, TYPICAL_CELLS[profile] * zoom)
    return _described(profile, space, parts, pixels.shape[1], pixels.shape[0], mpp)


def framed_leukocyte(picture: Pixels) -> Pixels:
    """The leukocyte that a picture shows, as the index would frame it; or else the picture."""
    windows, (height, width) = leukocytes_in(picture), picture.shape[:2]
    whole = Region.of(0, 0, width, height)
    for x, y, side in windows[drawn_round(whole, boxes_of(windows, width, height))]:
        span, reach = round(side), math.ceil(side)
        padded = cv2.copyMakeBorder(picture, reach, reach, reach, reach, cv2.BORDER_REFLECT)
        left, top = round(x - side / 2) + reach, round(y - side / 2) + reach
        return np.asarray(padded[top : top + span, left : left + span], np.uint8)
    return picture


def _described(
    profile: Profile, space: Space | None, parts: Floats, width: int, height: int, mpp: float | None
) -> Description:
    concentric = concentricity(space.common(parts) * space.shaping) if space else 0
    return Description(profile, rings_of(parts), width, height, mpp, concentric)


def _stored_parts(maps: Maps, region: Region) -> Floats | None:
    """Pool a region's parts, blending the levels on which it is about a window's size."""
    off = np.log2(region.side / maps.pitch / TYPICAL_CELLS["tissue"]) ** 2
    weights = np.exp((off.min() - off) / (2 * _LEVEL_SPREAD**2))
    boxes = _PARTS * (region.box[2:] * 2) + (region.x, region.y, 0, 0)
    total, parts = 0.0, np.zeros((), np.float32)
    for level in np.flatnonzero(weights > 0.1):
        pooled, stored = maps.pool(boxes, np.full(len(boxes), level), rings=1)
        if stored.mean() >= _ENOUGH_STORED:
            total += weights[level]
            parts = parts + pooled[:, 0] * np.float32(weights[level])
    return parts / np.float32(total) if total else None
