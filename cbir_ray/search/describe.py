"""Describing a region of a slide, or an image, as a query or a label."""

from collections.abc import Sequence

import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.index.description import (
    Description,
    encoded_size,
    parts_at_scale,
    parts_of_image,
    rings_of,
    with_context,
)
from cbir_ray.index.space import Space
from cbir_ray.models.base import Profile, Region
from cbir_ray.profiles import profile_named

_MOST_READ = 1024
"""A region off the mask is mostly glass, and is read at no more than so many pixels a side."""


def describe_regions(
    shard: Shard, *, regions: Sequence[tuple[str, Region]]
) -> dict[tuple[str, Region], Description]:
    """Describe those of the regions that are on this shard's slides, which are given by key."""
    slides = shard.by_key
    return {
        (key, region): _from_index(shard, slides[key], region)
        or _from_pixels(shard, slides[key], region)
        for key, region in regions
        if key in slides
    }


def _from_index(shard: Shard, slide: SlideRecord, region: Region) -> Description | None:
    """There is none for a region off the mask, or on a slide that cannot be searched."""
    index, profile = shard.index, profile_named(slide.profile)
    if not slide.space or not (pooled := profile.pool(index.maps(slide.maps), region)):
        return None
    restore = index.basis(slide.basis, shard.recipe(slide.profile)).restore
    space, rings = index.codebook(slide.space).space, restore(pooled.rings)
    concentric = 0 if pooled.parts is None else space.concentricity(restore(pooled.parts))
    return Description(slide.profile, rings, *pooled.region.box[2:], slide.mpp, concentric)


def _from_pixels(shard: Shard, slide: SlideRecord, region: Region) -> Description:
    encoder, tuning, file = shard.encoder, profile_named(slide.profile).tuning, shard.slide(slide)
    (window,) = with_context(np.array([region.box], np.float64), tuning.context)
    seen = Region.of(*window).clipped_to(slide.extent) or region
    pixels = file.read(seen, encoded_size(seen.width, seen.height, tuning.typical_side))
    described = describe_image(
        encoder, slide.profile, shard.space(slide.profile), pixels, slide.mpp
    )
    if shard.recipe(slide.profile).cellular_channels:
        factor = slide.mpp / encoder.spec.mpp if slide.mpp else 1
        longest = int(np.clip(factor * max(seen.width, seen.height), 1, _MOST_READ))
        fine = file.read(seen, seen.size_within(longest))
        described = with_cells(encoder, [described], fine, max(1, factor))[0]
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
    tuning, recipe = profile_named(profile).tuning, encoder.spec.recipe(profile)
    parts = parts_of_image(encoder, recipe, pixels, tuning.typical_side * zoom)
    height, width = (length / tuning.context for length in pixels.shape[:2])
    concentric = space.concentricity(parts) if space else 0
    return Description(profile, rings_of(parts), width, height, mpp, concentric)


def with_cells(
    encoder: Encoder, descriptions: Sequence[Description], pixels: Pixels, factor: float
) -> list[Description]:
    """Give descriptions of a picture their cellular maps, with `factor` encoded pixels to each."""
    recipe = encoder.spec.recipe(descriptions[0].profile)
    if not (channels := recipe.cellular_channels):
        return list(descriptions)
    cells = rings_of(parts_at_scale(encoder, recipe, pixels, factor))

    def mixed(rings: Floats) -> Floats:
        return np.where(np.isin(np.arange(rings.shape[1]), channels), cells, rings)

    return [description._replace(rings=mixed(description.rings)) for description in descriptions]
