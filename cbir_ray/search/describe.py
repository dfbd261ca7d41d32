"""Describing a region of a slide, or an image, as a query or a label."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cbir_ray.arrays import Pixels
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.encoders.recipe import CONTEXT, TYPICAL_CELLS, Recipe
from cbir_ray.index.description import (
    Description,
    concentricity,
    encoded_size,
    parts_of_image,
    rings_of,
    with_context,
)
from cbir_ray.index.leukocytes import Leukocytes, boxes_of, drawn_round
from cbir_ray.index.maps import Maps
from cbir_ray.index.space import Space
from cbir_ray.models.base import Profile, Region
from cbir_ray.slides.leukocytes import leukocytes_in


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
    profile, recipe, index = slide.profile, shard.recipe(slide.profile), shard.index
    maps = index.maps(slide.maps) if slide.space else None
    if isinstance(maps, Leukocytes) and len(boxes := maps.shown_by(region)):
        (stored,) = maps.pool(boxes.astype(np.float64), np.zeros(1, np.int64))
        rings = index.basis(slide.basis, recipe).restore(stored)
        _, _, width, height = boxes[0].tolist()
        return Description(profile, rings, width, height, slide.mpp)
    if isinstance(maps, Maps) and (parts := maps.parts(region)) is not None:
        rings = index.basis(slide.basis, recipe).restore(rings_of(parts))
        lift, _ = index.lift(slide.basis, recipe, slide.space)
        concentric = concentricity(parts @ lift * index.codebook(slide.space).space.shaping)
        return Description(profile, rings, region.width, region.height, slide.mpp, concentric)
    (window,) = with_context(np.array([region.box], np.float64), _context(profile))
    seen = Region.of(*window).clipped_to(slide.extent) or region
    size = encoded_size(seen.width, seen.height, TYPICAL_CELLS[profile])
    pixels = shard.slide(slide).read(seen, size)
    told = describe_image(shard.encoder, recipe, profile, shard.space(profile), pixels, slide.mpp)
    return told._replace(width=region.width, height=region.height)


def describe_image(
    encoder: Encoder,
    recipe: Recipe,
    profile: Profile,
    space: Space | None,
    pixels: Pixels,
    mpp: float | None,
    zoom: float = 1,
) -> Description:
    """Describe a picture as a window, context included, that is `zoom` times the typical one."""
    parts = parts_of_image(encoder, recipe, pixels, TYPICAL_CELLS[profile] * zoom)
    concentric = concentricity(space.common(parts) * space.shaping) if space else 0
    height, width = (length / _context(profile) for length in pixels.shape[:2])
    return Description(profile, rings_of(parts), width, height, mpp, concentric)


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


def _context(profile: Profile) -> float:
    return CONTEXT if profile == "tissue" else 1
