"""Finding and reading the outlines that users supply in place of the tissue mask."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cbir_ray import limits
from cbir_ray.annotations.parsing import parse, unpack
from cbir_ray.annotations.shapes import Annotation
from cbir_ray.errors import InvalidError, NotFoundError, UnsupportedError
from cbir_ray.models.outlines import Outline, Polygon
from cbir_ray.models.slides import NO_OUTLINE, in_full
from cbir_ray.slides.buckets import Buckets
from cbir_ray.slides.identity import reading
from cbir_ray.slides.sources import Source, resolve_file

_SUFFIXES = (".geojson", ".geojson.gz", ".json", ".xml")
_IGNORED = "Ignore*"
"""QuPath's class for what is not to be analysed."""


class Supplied(NamedTuple):
    path: str | None = None
    digest: str | None = None
    """Changes with the shapes, but not with their names and colours."""
    shapes: Outline | None = None


class Outlines:
    """The outlines of one run of indexing. Given `roots`, nothing outside them is read."""

    def __init__(
        self,
        option: str | None = None,
        slide_count: int = 1,
        roots: Sequence[str | Path] | None = None,
        buckets: Buckets | None = None,
    ) -> None:
        """`option` is the request's: a file, a folder of files, or `NO_OUTLINE`."""
        self._roots, self._buckets, self._cleared = roots, buckets, option == NO_OUTLINE
        self._given = self._resolve(in_full(option)) if option and not self._cleared else None
        if self._given and not self._given.is_dir() and slide_count > 1:
            raise InvalidError(
                f"The outline {self._given.name} is for one slide, and {slide_count} were given. "
                "Give a folder of outlines named after the slides, or list them in a manifest."
            )

    def of(self, source: Source, stored: str | None) -> Supplied:
        """The manifest's outline, else the request's, else the one that the slide already has."""
        if path := source.outline or self._from_option(source):
            return self._read(path)
        if not stored or source.listed or self._cleared:
            return Supplied()
        try:
            return self._read(Path(stored))
        except NotFoundError as error:
            advice = f"Put it back, or index {source.path.name} with `--outline {NO_OUTLINE}`."
            raise NotFoundError(f"{error} {advice}") from None

    def _from_option(self, source: Source) -> Path | None:
        if not self._given or not self._given.is_dir():
            return self._given
        stems = Path(source.id).name, source.path.stem, source.path.name
        files = (self._given / (stem + suffix) for stem in stems for suffix in _SUFFIXES)
        return next(filter(os.path.lexists, files), None)

    def _resolve(self, path: str | Path) -> Path:
        try:
            return resolve_file(path, self._roots, self._buckets, _SUFFIXES)
        except NotFoundError:
            raise NotFoundError(f"The outline {path} does not exist.") from None

    def _read(self, path: Path) -> Supplied:
        real = self._resolve(path)
        if not real.is_file():
            raise InvalidError(f"The outline {path} is not a file.")
        with reading(real), real.open("rb") as file:
            # One byte past the limit is enough for the parser to refuse the file.
            outline = _parse(real.name, file.read(limits.MAX_TABLE_BYTES + 1))
        digest = hashlib.sha256(outline.model_dump_json(exclude={"name"}).encode()).hexdigest()
        return Supplied(str(real), digest, outline)


def _parse(name: str, data: bytes) -> Outline:
    refusal = f"The outline {name} must be QuPath GeoJSON, or ImageScope or ASAP XML."
    if not name.lower().endswith(_SUFFIXES):
        raise UnsupportedError(f"{refusal} Its name must end in {', '.join(_SUFFIXES)}.")
    kind, shapes = parse(*unpack(name, data))
    if kind in ("ndpa", "table"):
        raise UnsupportedError(refusal)
    areas = [shape for shape in shapes if shape.kind == "outline" and len(shape.vertices) > 2]
    kept = [_polygon(area) for area in areas if area.label != _IGNORED]
    left_out = [_polygon(area) for area in areas if area.label == _IGNORED]
    if not kept:
        raise InvalidError(f"The outline {name} has no closed shape to index.")
    return Outline(name=name, kept=kept, left_out=left_out, from_bounds=kind == "qupath")


def _polygon(area: Annotation) -> Polygon:
    rings = area.vertices, *area.holes
    return [[(x, y) for x, y in ring.tolist()] for ring in rings if len(ring)]
