"""Comparing whole slides, or single places, with an atlas."""

from collections.abc import Sequence

import numpy as np

from cbir_ray.arrays import Doubles
from cbir_ray.atlas import stereology
from cbir_ray.atlas.patches import PatchSpec, describe, mask_of, object_centres
from cbir_ray.atlas.store import Atlas, open_atlas
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.errors import InvalidError, TooLargeError
from cbir_ray.models.atlases import (
    UNLIKE,
    Classification,
    ClassifiedPatch,
    ClassifiedSlide,
    Classifying,
    Neighbour,
    Placed,
    Placing,
)
from cbir_ray.models.base import Region
from cbir_ray.models.grids import MAX_POINTS_PER_GRID

MAX_POINTS = 10 * MAX_POINTS_PER_GRID


def classify(backend: Backend, request: Classifying, atlas: str) -> Classification:
    """Sample slides on a grid, and give each point's type and each slide's type fractions."""
    archive = backend.archive
    opened, snapshot = _usable(archive, atlas), archive.snapshot()
    slides = [snapshot.slide(name) for name in request.slides]
    samples, room = [], MAX_POINTS
    for slide in slides:
        side = _patch_spec(opened).side_on(slide)
        points, step = _sample(archive, snapshot, slide, side, request.step)
        samples.append((slide, points, step))
        if (room := room - len(points)) < 0:
            raise TooLargeError(
                f"That is more than {MAX_POINTS:,} points: give fewer slides or a longer step."
            )
    found = iter(
        _classified(archive, snapshot, opened, [(slide, points) for slide, points, _ in samples])
    )
    return Classification(
        slides=[
            _summary(slide, step, [next(found) for _ in points]) for slide, points, step in samples
        ]
    )


def place(backend: Backend, request: Placing, atlas: str) -> Placed:
    """Give the nearest type of some places, such as a search's hits, and put them on the map."""
    opened, snapshot = _usable(backend.archive, atlas), backend.archive.snapshot()
    points = []
    for each in request.places:
        slide = snapshot.slide(each.slide)
        if not each.region.clipped_to(slide.extent):
            raise InvalidError(f"The region {each.region.box} lies outside the slide {slide.id!r}.")
        points.append((slide, np.array([each.region.centre])))
    return Placed(patches=_classified(backend.archive, snapshot, opened, points))


def _sample(
    archive: Archive, snapshot: Snapshot, slide: SlideRecord, side: int, step: float | None
) -> tuple[Doubles, float | None]:
    if (cells := object_centres(archive, snapshot, slide)) is None:
        return stereology.adaptive_grid(
            slide.bounds, side, mask_of(archive, snapshot, slide).coverage, step
        )
    return stereology.nearest_to_grid(cells, np.zeros(2), step) if step else cells, step


def _patch_spec(atlas: Atlas) -> PatchSpec:
    return PatchSpec(atlas.info.signature, atlas.info.patch, atlas.info.mpp)


def _classified(
    archive: Archive,
    snapshot: Snapshot,
    atlas: Atlas,
    points: Sequence[tuple[SlideRecord, Doubles]],
) -> list[ClassifiedPatch]:
    patch_spec = _patch_spec(atlas)
    patches = [(s, stereology.patches_at(at, patch_spec.side_on(s), s.bounds)) for s, at in points]
    places = [(slide.id, Region.of(*box)) for slide, boxes in patches for box in boxes.tolist()]
    if not places:
        return []
    predictions = atlas.references.predict(describe(archive, snapshot, patch_spec, patches))
    known = {
        number: atlas.patch(number).model_dump(exclude={"place"})
        for number in np.unique(predictions.neighbours).tolist()
    }
    rows = zip(places, *(column.tolist() for column in predictions), strict=True)
    return [
        ClassifiedPatch(
            slide=slide,
            region=region,
            label=UNLIKE if strangeness > 1 else atlas.info.types[kind].label,
            likeliest=atlas.info.types[kind].label,
            strangeness=strangeness,
            place=on_map,
            neighbours=[
                Neighbour(**known[number], distance=distance)
                for number, distance in zip(nearest, distances, strict=True)
            ],
        )
        for (slide, region), kind, strangeness, on_map, nearest, distances in rows
    ]


def _summary(
    slide: SlideRecord, step: float | None, points: list[ClassifiedPatch]
) -> ClassifiedSlide:
    shares = stereology.area_fractions(point.label for point in points)
    # The slide takes its commonest type, unless most of its points are unlike any.
    labels = (share.label for share in shares if share.label != UNLIKE or share.fraction > 0.5)
    return ClassifiedSlide(
        id=slide.id,
        label=next(labels, None),
        fractions={share.label: share.fraction for share in shares},
        errors={share.label: share.error for share in shares},
        step=step,
        points=points,
    )


def _usable(archive: Archive, name: str) -> Atlas:
    atlas = open_atlas(archive, name)
    if atlas.info.outdated:
        raise InvalidError(f"The atlas {name!r} was built with an earlier encoder: build it again.")
    return atlas
