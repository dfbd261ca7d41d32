"""Deciding what to do with each slide that is offered: encode it, update it, or leave it."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cbir_ray.backend.batch import Batch, Order, failure
from cbir_ray.catalog.records import SlideRecord, Snapshot, allows_cloud
from cbir_ray.encoders.spec import EncoderSpec
from cbir_ray.errors import CbirError, InvalidError
from cbir_ray.ingest.outlines import Outlines
from cbir_ray.models.slides import Failure, Indexing
from cbir_ray.profiles import DEFAULT_PROFILE
from cbir_ray.slides import Source, fingerprint, open_slide, stamp
from cbir_ray.slides.identity import WHOLE_UP_TO
from cbir_ray.slides.reader import READER_VERSION

_BATCH_BYTES, _BATCH_SLIDES = 32 * 2**20, 1024
_SMALL_FILE = 8 * 2**20


@dataclass
class Plan:
    orders: list[Order] = field(default_factory=list)
    """Slides to encode."""
    kept: list[SlideRecord] = field(default_factory=list)
    """Slides whose content is known, with their present path, id, case and tags."""
    failures: list[Failure] = field(default_factory=list)
    listed: set[str] = field(default_factory=set)
    """The paths whose case and tags a manifest gave. Others keep what the library has by then."""


def make_plan(
    snapshot: Snapshot,
    sources: Iterable[Source],
    request: Indexing,
    again: Container[str] = (),
    outlines: Outlines | None = None,
) -> Plan:
    """`again` has the keys of slides to encode even if nothing has changed."""
    plan, known = Plan(), _Known(snapshot, outlines or Outlines())
    # Ids that a manifest chose are handed out first, so that a bare stem never takes one.
    for source in sorted(sources, key=lambda source: not source.named):
        try:
            order, old = known.order_for(source, request)
        except CbirError as error:
            plan.failures.append(failure(source.path, error))
            continue
        if source.listed:
            plan.listed.add(order.path)
        if not old or old.fingerprint != order.fingerprint:
            plan.orders.append(order)
            continue
        details = {name: getattr(order, name) for name in ("id", "path", "case", "tags")}
        if old.key in again or _maps_are_stale(old, order) or _was_misread(old, source.path):
            plan.orders.append(order)
        else:
            details |= {
                "stamp": order.stamp,
                "outline": order.outline,
                "reader_version": READER_VERSION,
            }
        plan.kept.append(old.model_copy(update=details))
    return plan


def _maps_are_stale(old: SlideRecord, order: Order) -> bool:
    settings = ("profile", "given_mpp", "given_smallest", "outline_digest")
    # A large file's fingerprint is a sample, which an edit in place can slip past.
    written_to = old.path == order.path and old.stamp != order.stamp
    return (written_to and order.file_bytes > WHOLE_UP_TO) or any(
        getattr(old, name) != getattr(order, name) for name in settings
    )


def _was_misread(old: SlideRecord, path: Path) -> bool:
    """Whether the reader that a slide was encoded with gave other pixels or another scale.

    Each slide is opened for this only once after an upgrade, since its record is then updated.
    """
    if old.reader_version >= READER_VERSION:
        return False
    try:
        with open_slide(path) as slide:
            rescaled = not old.given_mpp and slide.mpp != old.mpp
            return slide.changed_in > old.reader_version or rescaled or old.damaged_tiles > 0
    except CbirError:
        # Encoding it will fail too, and report the cause.
        return True


def batches(orders: Iterable[Order], spec: EncoderSpec) -> list[Batch]:
    """Give each slide a batch of its own, but let small images share one."""
    groups: list[list[Order]] = []
    filling: dict[tuple[str, bool], list[Order]] = {}
    for order in orders:
        kind = order.profile, allows_cloud(order.tags)
        group = filling.get(kind, [])
        if order.file_bytes > _SMALL_FILE:
            groups.append([order])
        elif 0 < len(group) < _BATCH_SLIDES and sum(o.file_bytes for o in group) < _BATCH_BYTES:
            group.append(order)
        else:
            filling[kind] = [order]
            groups.append(filling[kind])
    return [Batch(group, spec) for group in groups]


def free_id(wanted: str, path: Path, taken: Container[str]) -> str:
    """The id itself, or one that tells this file from the one that has it."""
    names = wanted, f"{wanted}~{path.parent.name}", f"{wanted}~{path.parent.name}~{path.suffix[1:]}"
    return next((name for name in names if name not in taken), f"{wanted}~{digest(str(path))}")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:12]


class _Known:
    """The library's slides, by all that can identify one."""

    def __init__(self, snapshot: Snapshot, outlines: Outlines) -> None:
        self._outlines = outlines
        self._by_path = {slide.path: slide for slide in snapshot.slides.values()}
        self._by_content: dict[str, dict[str, SlideRecord]] = defaultdict(dict)
        for slide in snapshot.slides.values():
            self._by_content[slide.fingerprint][slide.key] = slide
        self._owners = {slide.id: slide.path for slide in snapshot.slides.values()}

    def order_for(self, source: Source, request: Indexing) -> tuple[Order, SlideRecord | None]:
        """What the slide should become, and what the library has for it. Unsaid settings stay."""
        path, now = str(source.path), stamp(source.path)
        old = self._by_path.get(path)
        content = old.fingerprint if old and old.stamp == now else fingerprint(source.path)
        old = old or next(self._moved(source, content), None)
        outline = self._outlines.of(source, old.outline if old else None)
        order = Order(
            id=self._claim(source, old),
            named=source.named,
            path=path,
            fingerprint=content,
            stamp=now,
            case=source.case if source.listed or not old else old.case,
            tags=source.tags if source.listed or not old else old.tags,
            profile=request.profile or (old.profile if old else DEFAULT_PROFILE),
            given_mpp=source.mpp or request.mpp or (old.given_mpp if old else None),
            given_smallest=request.smallest or (old.given_smallest if old else None),
            outline=outline.path,
            outline_digest=outline.digest,
            shapes=outline.shapes,
        )
        if old:
            self._by_path.pop(old.path, None)
            del self._by_content[old.fingerprint][old.key]
        return order, old

    def _moved(self, source: Source, content: str) -> Iterator[SlideRecord]:
        """Slides with this content whose file has gone, or whose id the manifest gives it."""
        alike = self._by_content[content].values()
        for slide in sorted(alike, key=lambda slide: slide.id != source.id):
            if (source.named and slide.id == source.id) or not os.access(slide.path, os.F_OK):
                yield slide

    def _claim(self, source: Source, old: SlideRecord | None) -> str:
        name = source.id
        if not source.named:
            name = old.id if old else free_id(name, source.path, self._owners)
        elif name in self._owners and not (old and old.id == name):
            raise InvalidError(
                f"The id {name!r} of {source.path.name} already belongs to {self._owners[name]}: "
                "choose another, or remove that slide first."
            )
        self._owners[name] = str(source.path)
        return name
