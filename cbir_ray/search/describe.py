"""Describing a region of a slide, or an image, as a query or a label."""

from collections.abc import Sequence

import numpy as np

from cbir_ray.arrays import Pixels
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.index.description import (
    Description,
    concentricity,
    encoded_size,
    parts_of_image,
    rings_of,
    with_context,
)
from cbir_ray.index.space import Space
from cbir_ray.models.base import Profile, Region
from cbir_ray.profiles import profile_named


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
    profile, recipe, index = profile_named(slide.profile), shard.recipe(slide.profile), shard.index
    if slide.space and (pooled := profile.pool(index.maps(slide.maps), region)):
        rings, concentric = index.basis(slide.basis, recipe).restore(pooled.rings), 0.0
        if pooled.parts is not None:
            lift, _ = index.lift(slide.basis, recipe, slide.space)
            shaping = index.codebook(slide.space).space.shaping
            concentric = concentricity(pooled.parts @ lift * shaping)
        return Description(slide.profile, rings, *pooled.region.box[2:], slide.mpp, concentric)
    (window,) = with_context(np.array([region.box], np.float64), profile.tuning.context)
    seen = Region.of(*window).clipped_to(slide.extent) or region
    size = encoded_size(seen.width, seen.height, profile.tuning.typical_side)
    pixels, space = shard.slide(slide).read(seen, size), shard.space(slide.profile)
    described = describe_image(shard.encoder, slide.profile, space, pixels, slide.mpp)
    return described._replace(width=region.width, height=region.height)


def describe_image(
    encoder: Encoder,
    profile: Profile,
    space: Space | None,
    pixels: Pixels,
    mpp: float | None,
    zoom: float = 1,
) -> Description:
    """Describe a picture as a window, context included, that is `zoom` times the typical one."""
    tuning = profile_named(profile).tuning
    parts = parts_of_image(
        encoder, encoder.spec.recipe(profile), pixels, tuning.typical_side * zoom
    )
    concentric = concentricity(space.common(parts) * space.shaping) if space else 0
    height, width = (length / tuning.context for length in pixels.shape[:2])
    return Description(profile, rings_of(parts), width, height, mpp, concentric)
