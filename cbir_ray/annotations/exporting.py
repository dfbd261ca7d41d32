"""Exporting a session's hits and labels, and importing regions that were drawn elsewhere."""

from collections.abc import Sequence

from cbir_ray import limits
from cbir_ray.annotations.colours import colours_of
from cbir_ray.annotations.crops import image_files
from cbir_ray.annotations.files import only_slide, read_annotations, write_annotations
from cbir_ray.annotations.shapes import Annotation, corners
from cbir_ray.annotations.training_set import LabelledCrop, training_set
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.browse.slides import crop
from cbir_ray.catalog.records import LabelRecord, SessionRecord, SlideRecord, Snapshot
from cbir_ray.errors import InvalidError, TooLargeError
from cbir_ray.models.annotations import Export, Import, ImportedRegion, ImportedRegions
from cbir_ray.models.base import Region
from cbir_ray.models.files import File
from cbir_ray.models.slides import Crop
from cbir_ray.slides import decode_image

_BEYOND_ANY_SLIDE = 10**8


def export(backend: Backend, request: Export, session: str) -> File:
    """Download hits and labels for QuPath, ImageScope, a spreadsheet, a talk or training.

    Places on a peer's slides are left out of all but the table, as their slides are not here.
    """
    archive, snapshot = backend.archive, backend.archive.snapshot()
    record, stored = archive.catalog.session(session)
    labels = [each for each in stored if not each.place.peer and each.place.key in snapshot.by_key]
    if request.format == "training":
        return _training_set(archive, snapshot, labels)
    shapes = _shapes(snapshot, request, labels)
    if request.format != "csv":
        shapes = [shape for shape in shapes if "peer" not in shape.notes]
    if request.format == "png":
        return _contact_sheet(backend, snapshot, record, shapes)
    return write_annotations(shapes, request.format, "hits", snapshot.slides)


def regions(backend: Backend, request: Import) -> ImportedRegions:
    """Turn QuPath GeoJSON, ImageScope XML or a table into regions to search for or to label."""
    slides, found = backend.archive.snapshot().slides, []
    otherwise = request.fallback_slide or only_slide(slides)
    for shape in read_annotations(request.name, request.data, slides, request.slide, otherwise):
        slide = slides[str(shape.slide)]
        region = shape.region
        if shape.kind != "outline":
            # A long line is taken for a measure across its object, and a short one for a point.
            side = max(region.width, region.height, request.point_size or 2 * slide.smallest)
            left, top = (shape.centre - side / 2).tolist()
            region = Region.of(left, top, side, side)
        if not (inside := region.clipped_to(slide.extent)):
            raise InvalidError(
                f"{request.name} has a shape at {shape.region.x}, {shape.region.y}, outside the "
                f"slide {slide.id!r} of {slide.width} × {slide.height} px. Is it another slide's?"
            )
        found.append(
            ImportedRegion(slide=slide.id, region=inside, label=shape.label, name=shape.name)
        )
    return ImportedRegions(regions=found)


def _verdict(label: LabelRecord) -> str:
    return "right" if label.relevant else "wrong"


def _shapes(snapshot: Snapshot, request: Export, labels: Sequence[LabelRecord]) -> list[Annotation]:
    """The hits in their order, then the labels on any other places."""
    verdicts = {each.place.id: each for each in labels if request.labels}
    shapes = []
    for rank, hit in enumerate(request.hits, 1):
        label = verdicts.pop(hit.id, None)
        slide = None if hit.peer else snapshot.slide(hit.slide)
        if max(map(abs, hit.region.box)) > _BEYOND_ANY_SLIDE:
            raise InvalidError(f"The region of hit {rank} lies beyond any slide.")
        shapes.append(
            Annotation(
                "outline",
                corners(*hit.region.box),
                label=_verdict(label) if label else "hit",
                name=f"#{rank}",
                score=hit.score,
                slide=hit.slide,
                notes=_notes(slide) if slide else {"peer": str(hit.peer)},
            )
        )
    for label in verdicts.values():
        slide, box = snapshot.by_key[label.place.key], corners(*label.place.region.box)
        shapes.append(
            Annotation("outline", box, label=_verdict(label), slide=slide.id, notes=_notes(slide))
        )
    return shapes


def _notes(slide: SlideRecord) -> dict[str, str]:
    return {"case": slide.case} if slide.case else {}


def _training_set(archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord]) -> File:
    if not labels:
        raise InvalidError("A training set is made of labels, and this session has none yet.")
    crops = [
        LabelledCrop(
            snapshot.by_key[each.place.key], each.place.region, _verdict(each), each.author
        )
        for each in sorted(labels, key=lambda each: each.slide)
    ]
    images = image_files(archive, snapshot, [(each.slide, each.region) for each in crops], "png")
    return training_set("training-set.zip", crops, images, "png")


def _contact_sheet(
    backend: Backend, snapshot: Snapshot, session: SessionRecord, shapes: Sequence[Annotation]
) -> File:
    from cbir_ray.annotations.contact_sheet import SIDE, Picture, contact_sheet

    if len(shapes) > limits.MAX_TOP:
        raise TooLargeError(f"A contact sheet holds {limits.MAX_TOP} pictures, not {len(shapes)}.")
    colours = colours_of(["query", "hit", "right", "wrong"])

    def picture(slide: SlideRecord, region: Region, title: str, kind: str) -> Picture:
        pixels = decode_image(crop(backend, Crop(**dict(region), size=SIDE), slide.id).data)
        return Picture(pixels, title, f"{slide.id} at {region.x}, {region.y}", colours[kind])

    pictures = []
    for example, key in zip(session.query.all_examples, session.keys, strict=True):
        if example.image:
            pictures.append(Picture(decode_image(example.image), "Query", "", colours["query"]))
        elif example.region and key and key in snapshot.by_key:
            pictures.append(picture(snapshot.by_key[key], example.region, "Query", "query"))
    for shape in shapes:
        score = None if shape.score is None else f"score {shape.score:.3g}"
        verdict = None if shape.label == "hit" else shape.label
        title = " · ".join(filter(None, (shape.name, score, verdict)))
        slide = snapshot.slide(str(shape.slide))
        pictures.append(picture(slide, shape.region, title, str(shape.label)))
    return File(data=contact_sheet(pictures), media_type="image/png", name="hits.png")
