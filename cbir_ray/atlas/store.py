"""Atlases in a library: a summary in the catalog, and the references in an index file."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, FileLock

from cbir_ray.arrays import Boxes, Ints
from cbir_ray.atlas.references import References
from cbir_ray.atlas.serialisation import from_arrays, to_arrays
from cbir_ray.backend.archive import Archive
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.errors import DamagedError, NotFoundError
from cbir_ray.index.files import new_name
from cbir_ray.index.packed import PackedWriter, read_packed, verify
from cbir_ray.models.atlases import AtlasInfo, Patch
from cbir_ray.models.base import Model, Region

_KIND = "atlases"


class AtlasRecord(Model):
    """What the catalog keeps of an atlas."""

    info: AtlasInfo
    file: str
    keys: list[str]
    """The slides that the references were cut from."""


@dataclass(frozen=True, eq=False)
class Atlas:
    """An atlas that is loaded into memory."""

    info: AtlasInfo
    references: References
    slides: list[SlideRecord]
    """The slide of each reference."""
    boxes: Boxes

    def label(self, number: int) -> str:
        return self.info.types[int(self.references.types[number])].label

    def patch(self, number: int) -> Patch:
        return Patch(
            slide=self.slides[number].id,
            region=Region.of(*self.boxes[number].tolist()),
            label=self.label(number),
            place=self.references.places[number].tolist(),
        )


def write_lock(archive: Archive) -> BaseFileLock:
    """The lock that has to be held to change the library's atlases or grids."""
    return FileLock(archive.files.folder / "atlases.lock", mode=0o600)


def records(archive: Archive) -> dict[str, AtlasRecord]:
    documents = archive.catalog.documents(_KIND)
    return {name: AtlasRecord.model_validate_json(text) for name, text in documents.items()}


def find(archive: Archive, name: str) -> AtlasRecord:
    if record := records(archive).get(name):
        return record
    raise NotFoundError(f"There is no atlas {name!r} in the library.")


def open_atlas(archive: Archive, name: str) -> Atlas:
    """Load an atlas. It first loses the patches of any slide that is gone or has changed."""
    record, snapshot = find(archive, name), archive.snapshot()
    if not snapshot.by_key.keys() >= set(record.keys):
        with write_lock(archive):
            snapshot = archive.catalog.snapshot()
            _prune(archive, find(archive, name), snapshot, set(snapshot.by_key))
            record = find(archive, name)
    references, slides, boxes = _load(archive, record)
    return Atlas(record.info, references, [snapshot.by_key[record.keys[n]] for n in slides], boxes)


def save(archive: Archive, atlas: Atlas) -> None:
    with write_lock(archive):
        _write(archive, atlas)


def remove(archive: Archive, name: str) -> None:
    with write_lock(archive):
        find(archive, name)
        _publish(archive, name, None)


def mark_outdated(archive: Archive) -> None:
    """Stop the use of the atlases whose signatures came from the library's encoder."""
    with write_lock(archive):
        for name, record in records(archive).items():
            if record.info.signature == "dense":
                info = record.info.model_copy(update={"outdated": True})
                _publish(archive, name, record.model_copy(update={"info": info}))


def forget_slide(archive: Archive, slide: SlideRecord) -> list[str]:
    """Take a slide's patches out of every atlas, and name the atlases that had some."""
    with write_lock(archive):
        snapshot = archive.catalog.snapshot()
        touched = {name: each for name, each in records(archive).items() if slide.key in each.keys}
        for record in touched.values():
            try:
                _prune(archive, record, snapshot, set(snapshot.by_key) - {slide.key})
            except DamagedError:
                _publish(archive, record.info.name, None)
        return list(touched)


def _prune(archive: Archive, record: AtlasRecord, snapshot: Snapshot, present: set[str]) -> None:
    """Refit an atlas to its patches on the slides with these keys, or delete it if it has none."""
    references, numbers, boxes = _load(archive, record)
    stay = np.array([record.keys[number] in present for number in numbers])
    if not stay.any():
        _publish(archive, record.info.name, None)
    elif not stay.all():
        slides = [snapshot.by_key[record.keys[number]] for number in numbers[stay]]
        ids, kept = {snapshot.by_key[key].id for key in present}, Counter(references.types[stay])
        changes = {
            "types": [
                t.model_copy(update={"kept": kept[n]}) for n, t in enumerate(record.info.types)
            ],
            "slides": [each for each in record.info.slides if each.slide in ids],
        }
        info = record.info.model_copy(update=changes)
        _write(archive, Atlas(info, references.only(stay), slides, boxes[stay]))


def _write(archive: Archive, atlas: Atlas) -> None:
    keys, slides = np.unique([slide.key for slide in atlas.slides], return_inverse=True)
    record = AtlasRecord(info=atlas.info, file=new_name(_KIND), keys=keys.tolist())
    arrays = {**to_arrays(atlas.references), "slides": slides, "boxes": atlas.boxes}
    with archive.files.writing(record.file) as file:
        PackedWriter(file).finish(arrays)
    _publish(archive, atlas.info.name, record)


def _publish(archive: Archive, name: str, record: AtlasRecord | None) -> None:
    archive.catalog.put_document(_KIND, name, record.model_dump_json() if record else None)
    archive.files.sweep(_KIND, {each.file for each in records(archive).values()})
    _read.cache_clear()


def _load(archive: Archive, record: AtlasRecord) -> tuple[References, Ints, Boxes]:
    try:
        return _read(archive.files.path(record.file))
    except DamagedError:
        raise DamagedError(f"The atlas {record.info.name!r} is damaged: build it again.") from None


@lru_cache(maxsize=2)
def _read(path: Path) -> tuple[References, Ints, Boxes]:
    verify(path)
    _, arrays = read_packed(path)
    return from_arrays(arrays), arrays["slides"], arrays["boxes"]
