"""Annotation files in any format, and the slides that they belong to."""

import io
import re
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath, PureWindowsPath

from cbir_ray.annotations import imagescope, ndpa, qupath, spreadsheet
from cbir_ray.annotations.parsing import Format, parse, unpack_all
from cbir_ray.annotations.shapes import Annotation
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.annotations import ShapeFormat
from cbir_ray.models.files import File

_MEDIA_TYPES = {"geojson": "application/geo+json", "xml": "application/xml", "csv": "text/csv"}
_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[.=+@-]')


def read_annotations(
    name: str,
    data: bytes,
    slides: Mapping[str, SlideRecord],
    slide: str | None = None,
    otherwise: str | None = None,
) -> list[Annotation]:
    """Read a file into shapes that each name a slide of `slides`, in its level-0 pixels.

    The slide is the one in a table's row, else `slide`, else the one that the file is named after,
    else the one that the file was written for, else `otherwise`. Each of several files in a
    zip has to say its own slide.
    """
    name = PureWindowsPath(name).name
    files = unpack_all(name, data)
    if len(files) == 1:
        return _read_file(*files[0], slides, slide, otherwise)
    if slide:
        raise InvalidError(f"{name} holds {len(files)} files, so it cannot be given one slide.")
    return [shape for file in files for shape in _read_file(*file, slides, None, None)]


def _read_file(
    name: str,
    data: bytes,
    slides: Mapping[str, SlideRecord],
    slide: str | None,
    otherwise: str | None,
) -> list[Annotation]:
    kind, shapes = parse(name, data)
    chosen = slide or _named_after(name, slides)
    is_mixed = len({shape.slide for shape in shapes} - {None}) > 1
    owners = [
        shape.slide if shape.slide and (kind == "table" or is_mixed) else chosen or shape.slide
        for shape in shapes
    ]
    # Shapes that were added to one of our files belong to the same slide as the rest.
    known = set(owners) - {None} or {otherwise}
    rest = known.pop() if len(known) == 1 else None
    records = {owner: _find(owner or rest, name, slides) for owner in set(owners)}
    placers = {owner: _placer(kind, record, name) for owner, record in records.items()}
    return [
        replace(placers[owner](shape), slide=records[owner].id)
        for shape, owner in zip(shapes, owners, strict=True)
    ]


def only_slide(slides: Mapping[str, SlideRecord]) -> str | None:
    return next(iter(slides)) if len(slides) == 1 else None


def write_annotations(
    annotations: Sequence[Annotation],
    kind: ShapeFormat,
    stem: str,
    slides: Mapping[str, SlideRecord],
    types: Sequence[str] = (),
) -> File:
    """Write one file or, as GeoJSON and XML describe one slide each, a zip of one per slide."""
    if kind == "csv":
        return File(data=spreadsheet.write(annotations), media_type="text/csv", name=f"{stem}.csv")
    by_slide: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        assert annotation.slide
        bounds = slides[annotation.slide].bounds
        shifted = annotation.moved(-bounds.x, -bounds.y) if kind == "geojson" else annotation
        by_slide[annotation.slide].append(shifted)
    types = [*types, *(each.label for each in annotations if each.label)]
    write = qupath.write if kind == "geojson" else imagescope.write
    names = file_names(by_slide)
    files = {f"{names[slide]}.{kind}": write(shapes, types) for slide, shapes in by_slide.items()}
    if len(files) > 1:
        return zipped(f"{stem}.zip", files.items())
    name, data = next(iter(files.items()), (f"{stem}.{kind}", write([])))
    return File(data=data, media_type=_MEDIA_TYPES[kind], name=name)


def zipped(name: str, files: Iterable[tuple[str, bytes]]) -> File:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for member, content in files:
            archive.writestr(zipfile.ZipInfo(member), content)
    return File(data=data.getvalue(), media_type="application/zip", name=name)


def file_names(texts: Iterable[str]) -> dict[str, str]:
    """Give each text a name that any file system takes, and that differs in more than case."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for text in dict.fromkeys(texts):
        name = _UNSAFE_IN_NAMES.sub("_", text).encode()[:100].decode(errors="ignore")
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names[text] = name
    return names


def _named_after(name: str, slides: Mapping[str, SlideRecord]) -> str | None:
    """The slide in a name like `k7.xml`, `k7.svs - 20x.geojson` or `hits.k7.geojson`."""
    stem = PurePath(name).stem
    cuts = [match.span() for match in re.finditer(r"\.| - ", stem)]
    # A dot between digits is part of an id: a file for S12.3 belongs neither to S12 nor to 3.
    parts = {stem, *(stem[:start] for start, _ in cuts if not re.match(r"\.\d", stem[start:]))}
    parts |= {stem[end:] for start, end in cuts if not stem[:start][-1:].isdigit()}
    for part in sorted(parts, key=lambda part: (-len(part), not stem.endswith(part))):
        if found := _lookup(part, slides):
            return found
    return None


def _lookup(name: str, slides: Mapping[str, SlideRecord]) -> str | None:
    """A slide by its id or, where only one fits, by its file's name in any letter case."""
    if name in slides:
        return name
    found = [
        slide.id
        for slide in slides.values()
        for path in [PurePath(_folded(slide.path))]
        if _folded(name) in (_folded(slide.id), path.name, path.stem)
    ]
    return found[0] if len(found) == 1 else None


def _folded(name: str) -> str:
    """A Mac writes accents as separate characters."""
    return unicodedata.normalize("NFC", name.casefold())


def _find(owner: str | None, source: str, slides: Mapping[str, SlideRecord]) -> SlideRecord:
    if owner is None:
        raise InvalidError(
            f"{source} does not say which slide all of it belongs to: "
            "name the file after the slide, or give the slide."
        )
    if found := _lookup(owner, slides):
        return slides[found]
    raise NotFoundError(f"{source} belongs to the slide {owner!r}, which is not in the library.")


def _placer(kind: Format, slide: SlideRecord, source: str) -> Callable[[Annotation], Annotation]:
    """Return what converts a format's coordinates to level-0 pixels from the slide's origin."""
    if kind == "ndpa":
        return ndpa.to_pixels(slide, source)
    corner = (slide.bounds.x, slide.bounds.y) if kind == "qupath" else (0, 0)
    return lambda shape: shape.moved(*corner)
