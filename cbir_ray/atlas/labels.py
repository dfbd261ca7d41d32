"""Gathering the labelled patches of an atlas from a request's files, grids and points."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from cbir_ray.annotations.files import only_slide, read_annotations
from cbir_ray.annotations.shapes import Annotation
from cbir_ray.arrays import Boxes
from cbir_ray.atlas import grids, stereology
from cbir_ray.atlas.patch_centres import GRID_NOTE, PATCH_NOTE, PatchCentre, patch_centres
from cbir_ray.atlas.patches import PatchSpec, mask_of, scale_of
from cbir_ray.backend.archive import Archive
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.errors import InvalidError, TooLargeError
from cbir_ray.models.atlases import MAX_PATCH_SIDE, MAX_PATCHES, UNLIKE, AtlasBuilding
from cbir_ray.models.grids import MAX_TYPES


@dataclass(frozen=True)
class LabelledSlide:
    """One slide's labelled patches, with a box for each centre."""

    slide: SlideRecord
    centres: list[PatchCentre]
    boxes: Boxes


def labelled_slides(
    archive: Archive, snapshot: Snapshot, request: AtlasBuilding
) -> tuple[PatchSpec, list[LabelledSlide]]:
    """Decide how patches are cut, and list them slide by slide."""
    drawn = _annotations(archive, snapshot, request)
    slides = [slide for slide in snapshot.slides.values() if slide.id in drawn]
    patch_spec = _patch_spec(request, slides, drawn)
    labelled, room = [], MAX_PATCHES
    for slide in slides:
        side = patch_spec.side_on(slide)
        centres = _centres(slide, drawn[slide.id], side, room)
        if not all(centre.counted for centre in centres):
            coverage = mask_of(archive, snapshot, slide).coverage(_boxes(centres, side, slide))
            centres = _off_the_glass(centres, (coverage >= 0.25).tolist())
        if centres:
            labelled.append(LabelledSlide(slide, centres, _boxes(centres, side, slide)))
            room -= len(centres)
    if not labelled:
        raise InvalidError("No labelled shape lies on its slide.")
    return patch_spec, labelled


def _annotations(
    archive: Archive, snapshot: Snapshot, request: AtlasBuilding
) -> dict[str, list[Annotation]]:
    """The shapes of each slide that has a labelled one, with one spelling for each type.

    They are ordered so that a correction comes after what it corrects: the library's grids, then
    each file, then the request's own points. Within a file, the squares of an exported grid come
    before whatever was drawn on them.
    """
    otherwise = only_slide(snapshot.slides) if len(request.files) == 1 else None
    shapes = [shape for grid in request.grids for shape in grids.annotations(archive, grid)]
    for file in request.files:
        drawn = read_annotations(file.name, file.data, snapshot.slides, file.slide, otherwise)
        shapes += sorted(drawn, key=lambda shape: GRID_NOTE not in shape.notes)
    shapes += [
        Annotation("point", np.array([[p.x, p.y]]), label=p.label, slide=snapshot.slide(p.slide).id)
        for p in request.points
    ]
    spelling = stereology.spellings(Counter(shape.label for shape in shapes if shape.label))
    types = {label.casefold() for label in spelling}
    if not types:
        raise InvalidError(
            "Nothing is labelled: name each shape's type by its class in QuPath, its layer in "
            "ImageScope, or the column 'label' in a table."
        )
    if len(types) > MAX_TYPES:
        raise TooLargeError(f"The labels name {len(types)} types, and an atlas holds {MAX_TYPES}.")
    if UNLIKE in types:
        raise InvalidError(f"A type cannot be called {UNLIKE!r}.")
    by_slide: dict[str, list[Annotation]] = defaultdict(list)
    for shape in shapes:
        label = shape.label and spelling[shape.label]
        by_slide[str(shape.slide)].append(
            shape if label == shape.label else replace(shape, label=label)
        )
    return {name: drawn for name, drawn in by_slide.items() if any(each.label for each in drawn)}


def _patch_spec(
    request: AtlasBuilding, slides: Sequence[SlideRecord], drawn: dict[str, list[Annotation]]
) -> PatchSpec:
    """Take the patch size from the request, else from the sampling grids, else from the paper."""
    in_microns = request.unit == "um"
    scales = (
        [scale_of(slide) for slide in slides] if in_microns else [s.mpp for s in slides if s.mpp]
    )
    mpp = median_low(scales) if scales else None
    sampled = [
        int(note) * (slide.mpp / mpp if mpp and slide.mpp else 1)
        for slide in slides
        for note in {shape.notes.get(PATCH_NOTE, "")[:9] for shape in drawn[slide.id]}
        if note.isdecimal()
    ]
    if request.patch is None and sampled:
        patch = median_low(sampled)
    elif in_microns and mpp:
        patch = (request.patch or stereology.PATCH * stereology.PAPER_MPP) / mpp
    else:
        patch = request.patch or stereology.PATCH
    if not 4 <= patch <= MAX_PATCH_SIDE:
        raise InvalidError(f"A patch is 4 to {MAX_PATCH_SIDE} px wide, not {patch:.0f} px.")
    return PatchSpec(request.signature, round(patch), mpp)


def _centres(
    slide: SlideRecord, drawn: Sequence[Annotation], side: int, room: int
) -> list[PatchCentre]:
    """One patch centre for each point. Of two labels on a point, the later one stands."""
    centres: dict[tuple[float, float], PatchCentre] = {}
    for centre in patch_centres(drawn, side):
        if 0 <= centre.x <= slide.width and 0 <= centre.y <= slide.height:
            # A patch that merely fills a large outline does not overrule a point's own label.
            if centre.counted or not centres.get((centre.y, centre.x), centre).counted:
                centres[centre.y, centre.x] = centre
        elif centre.counted:
            raise InvalidError(
                f"The point labelled {centre.label!r} at {centre.x:g}, {centre.y:g} lies outside "
                f"the slide {slide.id!r}, which is {slide.width} × {slide.height} px."
            )
        if len(centres) > room:
            raise TooLargeError(f"The labels give more than {MAX_PATCHES:,} patches.")
    return [centres[place] for place in sorted(centres)]


def _boxes(centres: Sequence[PatchCentre], side: int, slide: SlideRecord) -> Boxes:
    return stereology.patches_at(np.array([(m.x, m.y) for m in centres]), side, slide.bounds)


def _off_the_glass(centres: Sequence[PatchCentre], on_tissue: Sequence[bool]) -> list[PatchCentre]:
    """Drop the patches of bare glass that a loosely drawn outline takes in.

    A type whose patches are mostly off the tissue mask, such as background, keeps them all.
    """
    totals = Counter(centre.label for centre in centres)
    tissue = Counter(centre.label for centre, on in zip(centres, on_tissue, strict=True) if on)
    return [
        centre
        for centre, on in zip(centres, on_tissue, strict=True)
        if on or centre.counted or 4 * tissue[centre.label] < totals[centre.label]
    ]
