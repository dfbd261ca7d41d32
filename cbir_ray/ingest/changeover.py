"""Changing a library's encoder. Searches use the old one until every slide has the new one.

Each slide is noted in the catalog as soon as it is encoded, so the work resumes after a kill.
Labels name a slide's content and a region, so they are untouched.
"""

from pathlib import Path

from cbir_ray.atlas.store import mark_outdated
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.batch import Progress
from cbir_ray.catalog.changeover import Waiting, set_waiting, waiting
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.encoders.spec import EncoderSpec
from cbir_ray.index import locks
from cbir_ray.ingest.coding import code_slides
from cbir_ray.ingest.plan import batches, make_plan
from cbir_ray.models.slides import Failure, Indexing
from cbir_ray.slides import Source

_NOT_ENCODED = {"id", "key", "path", "case", "tags"}
"""What may have been changed in a slide's record while it waited."""


def change_over(archive: Archive, spec: EncoderSpec, progress: Progress) -> list[Failure]:
    """Encode every slide again. If any fails, the library stays as it is, and they are returned.

    The caller holds `locks.writing`, and has stored the spec's networks.
    """
    while True:
        snapshot = archive.catalog.snapshot()
        if failures := _encode(archive, snapshot, spec, progress):
            return failures
        _code(archive, snapshot, spec)
        with locks.publishing(archive.files):
            snapshot = archive.catalog.snapshot()
            ready = _ready(archive, snapshot, spec)
            # Another writer may have added slides, which then need a further round.
            if len(ready) == len(snapshot.slides) and all(s.space or not s.basis for s in ready):
                if snapshot.spec and not snapshot.spec.describes_patches_like(spec):
                    mark_outdated(archive)
                archive.catalog.publish(ready, spec)
                for key in waiting(archive.catalog):
                    set_waiting(archive.catalog, key, None)
                return []


def _ready(archive: Archive, snapshot: Snapshot, spec: EncoderSpec) -> list[SlideRecord]:
    """The records that the slides which have been encoded again will have."""
    return [
        entry.slide.model_copy(update={name: getattr(old, name) for name in _NOT_ENCODED})
        for key, entry in waiting(archive.catalog).items()
        if (old := snapshot.by_key.get(key))
        and (entry.encoder, entry.replaces) == (spec.name, old.maps)
        # A backup holds these notes, but not the files that they name.
        and all(archive.files.path(name).exists() for name in entry.slide.index_files)
    ]


def _note(archive: Archive, spec: EncoderSpec, old: SlideRecord, new: SlideRecord) -> None:
    set_waiting(archive.catalog, old.key, Waiting(encoder=spec.name, replaces=old.maps, slide=new))


def _encode(
    archive: Archive, snapshot: Snapshot, spec: EncoderSpec, progress: Progress
) -> list[Failure]:
    done = {slide.key for slide in _ready(archive, snapshot, spec)}
    left = {slide.path: slide for slide in snapshot.slides.values() if slide.key not in done}
    sources = [Source(Path(slide.path), slide.id) for slide in left.values()]
    plan = make_plan(snapshot, sources, Indexing(paths=[""]), again=snapshot.by_key)
    failures, orders = list(plan.failures), []
    for order in plan.orders:
        if order.fingerprint == left[order.path].fingerprint:
            orders.append(order)
        else:
            message = "The file has changed since it was indexed: index it again first."
            failures.append(Failure(path=order.path, cause="refused", message=message))
    for encoded in archive.workers.encode(batches(orders, spec), progress):
        failures += encoded.failures
        for slide in encoded.slides:
            _note(archive, spec, left[slide.path], slide)
    kept = "The library keeps its encoder until this slide can be encoded, or is removed."
    return [each.model_copy(update={"message": f"{each.message} {kept}"}) for each in failures]


def _code(archive: Archive, snapshot: Snapshot, spec: EncoderSpec) -> None:
    future = Snapshot(0, spec, {slide.id: slide for slide in _ready(archive, snapshot, spec)})
    for changed in code_slides(archive.files, future):
        for slide in changed:
            _note(archive, spec, snapshot.by_key[slide.key], slide)
