"""Exporting a session's hits and labels, and importing regions that were drawn elsewhere."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from cbir_ray import limits
from cbir_ray.annotations.colours import colours_of
from cbir_ray.annotations.crops import image_files
from cbir_ray.annotations.files import only_slide, read_annotations, write_annotations
from cbir_ray.annotations.shapes import Annotation, corners
from cbir_ray.annotations.spreadsheet import tag_columns
from cbir_ray.annotations.training_set import LabelledCrop, training_set
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.browse.slides import crop
from cbir_ray.catalog.records import LabelRecord, Place, SessionRecord, SlideRecord, Snapshot
from cbir_ray.errors import CbirError, InvalidError, NotFoundError, TooLargeError
from cbir_ray.models.annotations import (
    Export,
    ExportFormat,
    Import,
    ImportedRegion,
    ImportedRegions,
)
from cbir_ray.models.base import Region
from cbir_ray.models.files import File
from cbir_ray.models.hits import Hit
from cbir_ray.models.slides import Crop
from cbir_ray.sessions.verdicts import overruled
from cbir_ray.slides import decode_image

_BEYOND_ANY_SLIDE = 10**8
_SLIDES_NAMED = 5
_LONGEST_NAME = 60


def export(backend: Backend, request: Export, session: str) -> File:
    """Download hits and labels for QuPath, ImageScope, a spreadsheet, a talk or training.

    Places on slides that are gone, or that cannot be read for a format that needs their pixels,
    are left out, and the file's `left_out` names them. So are places at a peer, except for hits
    in a table.
    """
    archive, snapshot = backend.archive, backend.archive.snapshot()
    record, stored = archive.catalog.session(session)
    training, gone = request.format == "training", overruled(stored)
    slides = _Slides(backend, snapshot, request.format)
    labels = [
        label
        for label in (stored if request.labels or training else ())
        if label.place not in gone and slides.keeps(label.place, label.slide, "label")
    ]
    if request.format == "training":
        file = _training_set(archive, snapshot, labels, slides.left_out())
    elif request.format == "png":
        file = _contact_sheet(backend, slides, record, _shapes(slides, request, labels))
    else:
        shapes = _shapes(slides, request, labels)
        file = write_annotations(shapes, request.format, "hits", snapshot.slides)
    return file.model_copy(update={"left_out": slides.left_out()})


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


class _Slides:
    """Decides whose places an export can hold, and keeps count of those that it cannot."""

    def __init__(self, backend: Backend, snapshot: Snapshot, kind: ExportFormat) -> None:
        self._backend, self.snapshot = backend, snapshot
        self._needs_pixels = kind in ("png", "training")
        self._readable: dict[str, bool] = {}
        self._omitted: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def why_not(self, place: Place) -> str | None:
        if place.peer:
            return "held by a peer"
        if place.key not in self.snapshot.by_key:
            return "removed or changed"
        if self._needs_pixels and not self._can_read(self.snapshot.by_key[place.key]):
            return "cannot be read"
        return None

    def keeps(self, place: Place, slide: str, what: str) -> bool:
        """Whether a hit or a label can be exported. One that cannot is counted under `slide`."""
        if cause := self.why_not(place):
            self._omitted[place.peer or slide, cause][what] += 1
        return not cause

    def left_out(self) -> str | None:
        """A sentence on what was left out, short enough for an HTTP header."""
        parts = [
            f"{_counted(counts)} on {slide[:_LONGEST_NAME]} ({cause})"
            for (slide, cause), counts in sorted(self._omitted.items())
        ]
        if parts[_SLIDES_NAMED:]:
            rest = sum(
                (self._omitted[k] for k in sorted(self._omitted)[_SLIDES_NAMED:]), Counter[str]()
            )
            parts[_SLIDES_NAMED:] = [f"{_counted(rest)} on other slides"]
        return f"Left out: {'; '.join(parts)}." if parts else None

    def _can_read(self, slide: SlideRecord) -> bool:
        if slide.key not in self._readable:
            try:
                crop(self._backend, Crop.of(slide.bounds.x, slide.bounds.y, 1, 1), slide.id)
            except CbirError:
                self._readable[slide.key] = False
            else:
                self._readable[slide.key] = True
        return self._readable[slide.key]


def _counted(counts: Counter[str]) -> str:
    return " and ".join(f"{n:,} {what}{'s' * (n > 1)}" for what, n in sorted(counts.items()))


def _verdict(label: LabelRecord) -> str:
    return "right" if label.relevant else "wrong"


def _shapes(slides: _Slides, request: Export, labels: Iterable[LabelRecord]) -> list[Annotation]:
    """The hits in their order, then the labels on any other places."""
    verdicts, by_key = {each.place.id: each for each in labels}, slides.snapshot.by_key
    shapes = []
    for rank, hit in enumerate(request.hits, 1):
        if max(map(abs, hit.region.box)) > _BEYOND_ANY_SLIDE:
            raise InvalidError(f"The region of hit {rank} lies beyond any slide.")
        place, label = _place_of(hit, slides.snapshot), verdicts.pop(hit.id, None)
        if hit.peer and request.format == "csv":
            name, notes = hit.slide, {"peer": hit.peer, **_notes(hit)}
        elif slides.keeps(place, hit.slide, "hit"):
            name, notes = by_key[place.key].id, _notes(by_key[place.key])
        else:
            continue
        shapes.append(
            Annotation(
                "outline",
                corners(*hit.region.box),
                label=_verdict(label) if label else "hit",
                name=f"#{rank}",
                score=hit.score,
                slide=name,
                notes=notes,
            )
        )
    for label in verdicts.values():
        slide, box = by_key[label.place.key], corners(*label.place.region.box)
        shapes.append(
            Annotation("outline", box, label=_verdict(label), slide=slide.id, notes=_notes(slide))
        )
    return shapes


def _place_of(hit: Hit, snapshot: Snapshot) -> Place:
    """A hit's id names its slide's content. One that the caller made up goes by the slide's id."""
    try:
        key = Place.from_id(hit.id).key
    except NotFoundError:
        key = "" if hit.peer else snapshot.slide(hit.slide).key
    return Place(key, hit.region, hit.peer)


def _notes(slide: SlideRecord | Hit) -> dict[str, str]:
    return ({"case": slide.case} if slide.case else {}) | tag_columns(slide.tags)


def _training_set(
    archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord], left_out: str | None
) -> File:
    if not labels:
        state = f"none that can be read. {left_out}" if left_out else "none yet."
        raise InvalidError(f"A training set is made of labels, and this session has {state}")
    crops = [
        LabelledCrop(
            snapshot.by_key[each.place.key], each.place.region, _verdict(each), each.author
        )
        for each in sorted(labels, key=lambda each: each.slide)
    ]
    images = image_files(archive, snapshot, [(each.slide, each.region) for each in crops], "png")
    return training_set("training-set.zip", crops, images, "png", left_out)


def _contact_sheet(
    backend: Backend, slides: _Slides, session: SessionRecord, shapes: Sequence[Annotation]
) -> File:
    from cbir_ray.annotations.contact_sheet import SIDE, Picture, contact_sheet

    if len(shapes) > limits.MAX_TOP:
        raise TooLargeError(f"A contact sheet holds {limits.MAX_TOP} pictures, not {len(shapes)}.")
    colours, snapshot = colours_of(["query", "hit", "right", "wrong"]), slides.snapshot

    def picture(slide: SlideRecord, region: Region, title: str, kind: str) -> Picture:
        pixels = decode_image(crop(backend, Crop(**dict(region), size=SIDE), slide.id).data)
        facts = [f"{name}: {value}" for name, value in _notes(slide).items()]
        return Picture(pixels, title, f"{slide.id} at {region.x}, {region.y}", colours[kind], facts)

    pictures = []
    for example, key in zip(session.query.all_examples, session.keys, strict=True):
        if example.image:
            pictures.append(Picture(decode_image(example.image), "Query", "", colours["query"]))
        elif example.region and key and not slides.why_not(Place(key, example.region)):
            pictures.append(picture(snapshot.by_key[key], example.region, "Query", "query"))
    for shape in shapes:
        score = None if shape.score is None else f"score {shape.score:.3g}"
        verdict = None if shape.label == "hit" else shape.label
        title = " · ".join(filter(None, (shape.name, score, verdict)))
        slide = snapshot.slide(str(shape.slide))
        pictures.append(picture(slide, shape.region, title, str(shape.label)))
    data = contact_sheet(pictures, slides.left_out())
    return File(data=data, media_type="image/png", name="hits.png")
