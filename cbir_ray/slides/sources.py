"""Finds the slides that files, folders and manifests name."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from cbir_ray.errors import CbirError, ForbiddenError, InvalidError, NotFoundError
from cbir_ray.slides.buckets import Buckets
from cbir_ray.slides.hamamatsu import files_to_read, images_of, is_hamamatsu, is_named_after
from cbir_ray.slides.identity import dicom_slides, is_dicom, is_zarr, reading, visible
from cbir_ray.slides.names import is_slide_name
from cbir_ray.tables import Row, read_table

Failure: TypeAlias = tuple[Path, CbirError]

_MANIFESTS = {".csv", ".tsv", ".txt"}
_NOT_GIVEN = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "unknown"}


@dataclass(frozen=True)
class Source:
    """A slide to be indexed, and what its manifest says of it."""

    path: Path
    id: str
    named: bool = False
    """Whether a manifest chose the id. Otherwise it is the file's stem, which others may share."""
    case: str | None = None
    mpp: float | None = None
    tags: dict[str, str] = field(default_factory=dict)
    listed: bool = False
    """Whether it comes from a manifest. If so, an empty case, outline or tag is cleared."""
    outline: Path | None = None
    """A file of shapes that takes the place of its tissue mask. It has not been looked at yet."""


def find_sources(
    paths: Iterable[str | Path],
    roots: Sequence[str | Path] | None = None,
    buckets: Buckets | None = None,
) -> tuple[list[Source], list[Failure]]:
    """Return each slide once, under its resolved path, and what could not be used.

    Given `roots`, whatever leads outside them, by a link or a manifest's row, is a failure.
    Given `buckets`, any of these may be an S3 URL, and its slides are found as their copies.
    """
    finder = _Finder(roots, buckets)
    listed: dict[Path, Source] = {}
    found: dict[Path, Source] = {}
    failures: list[Failure] = []
    for path in map(finder.path_of, paths):
        is_manifest = path.suffix.lower() in _MANIFESTS
        try:
            entries = list(finder.manifest(path) if is_manifest else finder.slides(path))
            if not entries:
                raise NotFoundError(f"There are no slides in {path}.")
        except CbirError as error:
            entries = [(path, error)]
        for entry in entries:
            if not isinstance(entry, Source):
                failures.append(entry)
            elif not is_manifest:
                found.setdefault(entry.path, entry)
            elif listed.setdefault(entry.path, entry) != entry:
                clash = f"{path.name} lists {entry.path.name} again with other details."
                failures.append((entry.path, InvalidError(clash)))
    return list((found | listed).values()), failures


def resolve_file(
    path: str | Path,
    roots: Sequence[str | Path] | None,
    buckets: Buckets | None,
    suffixes: tuple[str, ...],
) -> Path:
    """Return the real path of something that goes with a slide, by the rules of `find_sources`.

    Of a folder in a bucket, only the files that end in one of `suffixes` are fetched.
    """
    finder = _Finder(roots, buckets)
    finder.fetch_files(local := finder.path_of(path), suffixes)
    with reading(local):
        return finder.resolve(_as_spelt_on_disk(local))


class _Finder:
    def __init__(self, roots: Sequence[str | Path] | None, buckets: Buckets | None) -> None:
        self.path_of = buckets.path_of if buckets else Path
        self.fetch_files = buckets.fetch_files if buckets else lambda path, suffixes: None
        self._fetch = buckets.fetch if buckets else lambda path: []
        self._held_back = buckets.held_back if buckets else set()
        self._roots = roots and [os.path.realpath(self.path_of(root)) for root in roots]

    def slides(self, path: Path) -> Iterator[Source | Failure]:
        """Find the slides of a file or a folder. One that was fetched in part is left out."""
        yield from (unfetched := self._fetch(path))
        if unfetched and not path.exists():
            return
        for entry in self.walk(path, set()):
            if (entry.path if isinstance(entry, Source) else entry[0]) not in self._held_back:
                yield entry

    def walk(self, path: Path, seen: set[Path]) -> Iterator[Source | Failure]:
        try:
            with reading(path):
                real = self.resolve(path)
                if not real.is_dir() or is_zarr(real):
                    yield self._source(path)
                elif real not in seen:
                    seen.add(real)
                    yield from self._folder(real, seen)
        except CbirError as error:
            yield path, error

    def manifest(self, manifest: Path) -> Iterator[Source | Failure]:
        self.fetch_files(manifest, ())
        with reading(manifest):
            rows = read_table(self.resolve(manifest), ["path"])
        for row in rows:
            path = manifest
            try:
                path = self._beside(manifest, row["path"])
                for _, refusal in self._fetch(path):
                    raise refusal
                path = _as_spelt_on_disk(path)
                source, outline = self._source(path), row.cells.get("outline", "")
                yield Source(
                    source.path,
                    id=row.get("slide") or source.id,
                    named="slide" in row.cells,
                    case=row["case"] if is_given(row.cells.get("case")) else None,
                    mpp=_mpp(row),
                    outline=self._beside(manifest, outline) if is_given(outline) else None,
                    tags={
                        column: cell
                        for column, cell in row.cells.items()
                        if column not in ("path", "slide", "case", "mpp", "outline")
                    },
                    listed=True,
                )
            except CbirError as error:
                yield path, error

    def _beside(self, manifest: Path, cell: str) -> Path:
        return manifest.parent / self.path_of(cell.replace("\\", "/"))

    def _folder(self, folder: Path, seen: set[Path]) -> Iterator[Source | Failure]:
        entries = visible(folder)
        try:
            for file in filter(is_dicom, entries):
                self.resolve(file)
            yield from [self._source(files[0]) for files in dicom_slides(folder)]
        except CbirError as error:
            yield folder, error
        slides = {entry for entry in entries if is_slide_name(entry)}
        parts = {part for slide in slides for part in _parts(slide, entries)}
        for entry in entries:
            if entry not in parts and (entry in slides or entry.is_dir()):
                yield from self.walk(entry, seen)

    def _source(self, path: Path) -> Source:
        with reading(path):
            real = self.resolve(path)
            if is_dicom(real):
                # A DICOM slide gets one path, whichever of its files was named.
                slides = dicom_slides(real.parent)
                own = next((files[0] for files in slides if real in files), real)
                path = real = real.parent if len(slides) == 1 else own
            if self._roots is not None:
                for file in files_to_read(real):
                    self.resolve(file)
            name = real.name.removesuffix(".zarr") if real.is_dir() else path.stem
        return Source(real, unicodedata.normalize("NFC", name.removesuffix(".ome")))

    def resolve(self, path: Path) -> Path:
        if "\0" in str(path):
            raise InvalidError("A path cannot hold a null character.")
        real = Path(os.path.realpath(path))
        # Roots are checked before existence, so that an error never reveals what lies outside them.
        if self._roots is not None and not any(map(real.is_relative_to, self._roots)):
            raise ForbiddenError(f"{path} is outside the slide folders that the server was given.")
        path.stat()
        if (shown := str(real).encode(errors="replace").decode()) != str(real):
            raise InvalidError(f"{shown} has a name that is not UTF-8. Rename it.")
        return real


def _parts(slide: Path, entries: list[Path]) -> list[Path]:
    """List a slide's companion files and folders, which would otherwise be taken for slides."""
    if slide.suffix.lower() == ".mrxs":
        return [slide.with_suffix("")]
    if not is_hamamatsu(slide):
        return []
    parts = [one for one in entries if is_named_after(slide, one)]
    # A slide that cannot be read is reported when its own turn comes.
    with suppress(CbirError):
        parts += images_of(slide)
    return parts


def _as_spelt_on_disk(path: Path) -> Path:
    """Files from a Mac have their accents as separate characters; spreadsheets do not."""
    spellings = (path, *(Path(unicodedata.normalize(f, str(path))) for f in ("NFC", "NFD")))
    return next(filter(os.path.lexists, spellings), path)


def is_given(cell: str | None) -> bool:
    """Whether a case or a scale is there, and is not one of the usual ways to write "unknown"."""
    return bool(cell) and str(cell).lower() not in _NOT_GIVEN


def _mpp(row: Row) -> float | None:
    if not is_given(row.cells.get("mpp")):
        return None
    mpp = row.number("mpp")
    if not 0.01 <= mpp <= 100:
        raise row.error(f"an mpp of {mpp:g} is not a microscope's microns per pixel")
    return mpp
