"""Finds the slides that files, folders and manifests name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from cbir_ray.errors import CbirError, InvalidError, NotFoundError
from cbir_ray.slides.identity import is_dicom, reading, visible
from cbir_ray.tables import Row, read_table

Failure: TypeAlias = tuple[Path, CbirError]

_MANIFESTS = {".csv", ".tsv", ".txt"}
_PLAIN = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".gif", ".jp2", ".j2k"}
_TIFF = {".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".qptiff", ".ptif", ".ptiff"}
_VENDOR = {".ndpi", ".vms", ".vmu", ".scn", ".mrxs", ".svslide", ".bif", ".czi", ".avs"}
# Slides that we cannot read are listed too, so that they fail in the open.
_UNREADABLE = {".isyntax", ".i2syntax", ".vsi", ".kfb", ".sdpc", ".lif", ".nd2", ".zvi", ".heic"}
_SLIDES = _PLAIN | _TIFF | _VENDOR | _UNREADABLE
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


def find_sources(paths: Iterable[Path]) -> tuple[list[Source], list[Failure]]:
    """Return each slide once, under its resolved path, and what could not be used."""
    listed: dict[Path, Source] = {}
    found: dict[Path, Source] = {}
    failures: list[Failure] = []
    for path in map(Path, paths):
        is_manifest = path.suffix.lower() in _MANIFESTS
        try:
            entries = list(_manifest(path) if is_manifest else _walk(path, set()))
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


def _walk(path: Path, seen: set[Path]) -> Iterator[Source | Failure]:
    try:
        with reading(path):
            real = path.resolve(strict=True)
            if not real.is_dir():
                yield Source(real, _stem(path))
            elif real not in seen:
                seen.add(real)
                yield from _folder(real, seen)
    except CbirError as error:
        yield path, error


def _folder(folder: Path, seen: set[Path]) -> Iterator[Source | Failure]:
    entries = visible(folder)
    if any(map(is_dicom, entries)):
        yield Source(folder, folder.name)
    parts = {entry.with_suffix("") for entry in entries if entry.suffix.lower() == ".mrxs"}
    for entry in entries:
        if entry not in parts and (entry.suffix.lower() in _SLIDES or entry.is_dir()):
            yield from _walk(entry, seen)


def _manifest(manifest: Path) -> Iterator[Source | Failure]:
    for row in read_table(manifest, ["path"]):
        path = manifest
        try:
            path = manifest.parent / row["path"].replace("\\", "/")
            with reading(path):
                real = path.resolve(strict=True)
            yield Source(
                real,
                id=row.get("slide") or _stem(path),
                named="slide" in row.cells,
                case=row.get("case") if _is_given(row, "case") else None,
                mpp=_mpp(row),
                tags={
                    column: cell
                    for column, cell in row.cells.items()
                    if column not in ("path", "slide", "case", "mpp")
                },
            )
        except CbirError as error:
            yield path, error


def _is_given(row: Row, column: str) -> bool:
    return row.cells.get(column, "-").lower() not in _NOT_GIVEN


def _mpp(row: Row) -> float | None:
    if not _is_given(row, "mpp"):
        return None
    mpp = row.number("mpp")
    if not 0.01 <= mpp <= 100:
        raise row.error(f"an mpp of {mpp:g} is not a microscope's microns per pixel")
    return mpp


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem.removesuffix(".ome")
