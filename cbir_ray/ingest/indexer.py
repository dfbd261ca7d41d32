"""Indexing from end to end. Each finished batch is published, so a stopped run goes on."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.batch import Progress, failure
from cbir_ray.catalog.migration import NEEDS_CODES
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.encoders.registry import BY_NAME
from cbir_ray.encoders.spec import EncoderSpec
from cbir_ray.errors import DamagedError, ForbiddenError
from cbir_ray.index import locks
from cbir_ray.ingest.changeover import change_over
from cbir_ray.ingest.coding import code_slides
from cbir_ray.ingest.library_encoder import check_same, settle_encoder
from cbir_ray.ingest.outlines import Outlines
from cbir_ray.ingest.plan import Plan, batches, digest, free_id, make_plan
from cbir_ray.models.slides import Failure, Indexing, IndexReport, in_full
from cbir_ray.slides import find_sources
from cbir_ray.slides.buckets import Buckets

_SECONDS_BETWEEN_CODING = 60
_LISTED = "case", "tags"


def index(
    archive: Archive,
    request: Indexing,
    progress: Progress,
    roots: Sequence[str | Path] | None = None,
) -> IndexReport:
    """Add slides, or bring them up to date. Given `roots`, nothing outside them is read."""
    by_name = (None, *BY_NAME, archive.catalog.snapshot().encoder)
    if roots is not None and request.encoder not in by_name:
        raise ForbiddenError(
            f"A request can only choose the encoder {' or '.join(BY_NAME)}. "
            "Give any other to `cbir-ray index` on the server's own machine."
        )
    buckets = Buckets(archive.files.folder.parent, roots, lambda name: progress(0, name))
    sources, unusable = find_sources(map(in_full, request.paths), roots, buckets)
    outlines = Outlines(request.outline, len(sources), roots, buckets)
    plan = make_plan(archive.catalog.snapshot(), sources, request, outlines=outlines)
    plan.failures[:0] = [failure(buckets.name_of(path), error) for path, error in unusable]
    return carry_out(archive, plan, request.encoder, progress)


def carry_out(archive: Archive, plan: Plan, wanted: str | None, progress: Progress) -> IndexReport:
    with locks.writing(archive.files, archive.catalog):
        spec, new = settle_encoder(archive, wanted) if plan.orders or wanted else (None, None)
        _update(archive, plan)
        done, failures = _encode(archive, plan, spec, progress) if spec else ([], [])
        _code(archive)
        if new and not (refused := change_over(archive, new, progress)):
            done = list(archive.catalog.snapshot().slides.values())
        elif new:
            failures += refused
    archive.catalog.forget_idle_sessions()
    encoded_again = {order.id for order in plan.orders} | {slide.id for slide in done}
    unchanged = [slide for slide in plan.kept if slide.id not in encoded_again]
    return IndexReport(
        indexed=sorted(slide.id for slide in done),
        unchanged=sorted(slide.id for slide in unchanged),
        no_tissue=sorted(slide.id for slide in done if not slide.windows),
        damaged_tiles={s.id: s.damaged_tiles for s in (*done, *unchanged) if s.damaged_tiles},
        failures=[*plan.failures, *failures],
    )


def _encode(
    archive: Archive, plan: Plan, spec: EncoderSpec, progress: Progress
) -> tuple[list[SlideRecord], list[Failure]]:
    done: list[SlideRecord] = []
    failures: list[Failure] = []
    coded = time.monotonic()
    for encoded in archive.workers.encode(batches(plan.orders, spec), progress):
        blank = [s for s in encoded.slides if s.damaged_tiles and not s.windows]
        done += _publish(archive, plan, [s for s in encoded.slides if s not in blank], spec)
        failures += [*encoded.failures, *map(_undecodable, blank)]
        if time.monotonic() - coded > _SECONDS_BETWEEN_CODING:
            # Damaged maps may be among those still to be encoded. The last try will tell.
            with suppress(DamagedError):
                _code(archive)
            coded = time.monotonic()
    return done, failures


def _undecodable(slide: SlideRecord) -> Failure:
    cause = f"{slide.damaged_tiles} tiles cannot be decoded, and the rest shows no tissue"
    return failure(slide.path, DamagedError(f"{Path(slide.path).name} is damaged: {cause}."))


def _update(archive: Archive, plan: Plan) -> None:
    """Record new paths, ids, cases and tags of slides that need no encoding."""
    with locks.publishing(archive.files):
        present, changed = archive.catalog.snapshot().by_key, []
        for slide in plan.kept:
            if old := present.get(slide.key):
                names = (
                    "id",
                    "path",
                    "stamp",
                    "outline",
                    *(_LISTED if slide.path in plan.listed else ()),
                )
                details = {name: getattr(slide, name) for name in names}
                details["reader_version"] = max(old.reader_version, slide.reader_version)
                if (new := old.model_copy(update=details)) != old:
                    changed.append(new)
        if changed:
            archive.catalog.publish(changed)


def _publish(
    archive: Archive, plan: Plan, slides: Sequence[SlideRecord], spec: EncoderSpec
) -> list[SlideRecord]:
    """Give slides their ids and keys, and enter them. Another writer may have got there first."""
    with locks.publishing(archive.files):
        snapshot = archive.catalog.snapshot()
        check_same(snapshot.spec, spec)
        by_path = {slide.path: slide for slide in snapshot.slides.values()}
        ids, entered = set(snapshot.slides), []
        for slide in slides:
            old = by_path.get(slide.path) or _moved_from(snapshot, slide)
            name = (
                slide.id if old and old.id == slide.id else free_id(slide.id, Path(slide.path), ids)
            )
            key = _key_for(snapshot, slide, name, old)
            if old and old.id != name and old.key != key:
                archive.catalog.remove_slide(old)
            ids.add(name)
            # A slide may have been tagged, even as private, while it was being encoded.
            keeps = old and slide.path not in plan.listed
            kept = {field: getattr(old, field) for field in _LISTED if keeps}
            entered.append(slide.model_copy(update={"id": name, "key": key, **kept}))
        if entered:
            archive.catalog.publish(entered, spec)
        return entered


def _moved_from(snapshot: Snapshot, slide: SlideRecord) -> SlideRecord | None:
    """The record with this slide's id and content, at another path."""
    old = snapshot.slides.get(slide.id)
    return old if old and old.fingerprint == slide.fingerprint else None


def _key_for(snapshot: Snapshot, slide: SlideRecord, name: str, old: SlideRecord | None) -> str:
    """The same content keeps its key, and so its labels."""
    if old and old.fingerprint == slide.fingerprint:
        return old.key
    key = digest(name, slide.fingerprint)
    return digest(key, slide.path) if key in snapshot.by_key else key


def _code(archive: Archive, progress: Progress = lambda share, slide: None) -> None:
    with locks.publishing(archive.files):
        for changed in code_slides(archive.files, archive.catalog.snapshot(), progress):
            archive.catalog.publish(changed)


def finish_upgrade(archive: Archive, progress: Progress = lambda share, slide: None) -> None:
    """Give a migrated library's slides their codes. It reads no slide, and resumes after a kill."""
    # `check` has to be able to open a library with damaged maps. Answers name those slides.
    with suppress(DamagedError), locks.writing(archive.files, archive.catalog):
        _code(archive, progress)
    archive.catalog.put_document(*NEEDS_CODES, None)
