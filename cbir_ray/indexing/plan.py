"""Deciding what to do with each slide that is offered: encode it, update it, or leave it."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cbir_ray.errors import CbirError, InvalidError
from cbir_ray.indexing.batch import Batch, Order, failure
from cbir_ray.models.slides import Failure, Indexing
from cbir_ray.slides import Source, fingerprint, stamp
from cbir_ray.store.records import SlideRecord, Snapshot, allows_cloud

_BATCH_BYTES, _BATCH_SLIDES = 32 * 2**20, 256
_SMALL_FILE = 8 * 2**20


@dataclass
class Plan:
    orders: list[Order] = field(default_factory=list)
    """Slides to encode."""
    kept: list[SlideRecord] = field(default_factory=list)
    """Slides whose maps still hold, with their present path, id, case and tags."""
    failures: list[Failure] = field(default_factory=list)


def make_plan(snapshot: Snapshot, sources: Iterable[Source], request: Indexing) -> Plan:
    plan, known = Plan(), _Known(snapshot)
    # Ids that a manifest chose are handed out first, so that a bare stem never takes one.
    for source in sorted(sources, key=lambda source: not source.named):
        try:
            order, old = known.order_for(source, request)
        except CbirError as error:
            plan.failures.append(failure(source.path, error))
            continue
        settings = ("fingerprint", "profile", "given_mpp", "given_smallest")
        if old and all(getattr(old, name) == getattr(order, name) for name in settings):
            details = ("id", "path", "stamp", "case", "tags")
            plan.kept.append(old.model_copy(update={n: getattr(order, n) for n in details}))
        else:
            plan.orders.append(order)
    return plan


def batches(orders: Iterable[Order], encoder: str) -> list[Batch]:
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
    return [Batch(group, encoder) for group in groups]


def free_id(wanted: str, path: Path, taken: Container[str]) -> str:
    """The id itself, or one that tells this file from the one that has it."""
    names = wanted, f"{wanted}~{path.parent.name}", f"{wanted}~{path.parent.name}~{path.suffix[1:]}"
    return next((name for name in names if name not in taken), f"{wanted}~{digest(str(path))}")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:12]


class _Known:
    """The library's slides, by all that can identify one."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._by_path = {slide.path: slide for slide in snapshot.slides.values()}
        self._by_content: dict[str, list[SlideRecord]] = defaultdict(list)
        for slide in snapshot.slides.values():
            self._by_content[slide.fingerprint].append(slide)
        self._owners = {slide.id: slide.path for slide in snapshot.slides.values()}

    def order_for(self, source: Source, request: Indexing) -> tuple[Order, SlideRecord | None]:
        """What the slide should become, and what the library has for it. Unsaid settings stay."""
        path, now = str(source.path), stamp(source.path)
        old = self._by_path.get(path)
        content = old.fingerprint if old and old.stamp == now else fingerprint(source.path)
        old = old or next(self._moved(source, content), None)
        listed = source.named or source.case or source.tags or not old
        order = Order(
            id=self._claim(source, old),
            named=source.named,
            path=path,
            fingerprint=content,
            stamp=now,
            case=source.case if listed or not old else old.case,
            tags=source.tags if listed or not old else old.tags,
            profile=request.profile or (old.profile if old else "tissue"),
            given_mpp=source.mpp or request.mpp or (old.given_mpp if old else None),
            given_smallest=request.smallest or (old.given_smallest if old else None),
        )
        if old in self._by_content[content]:
            self._by_content[content].remove(old)
        return order, old

    def _moved(self, source: Source, content: str) -> Iterator[SlideRecord]:
        """Slides with this content whose file has gone, or whose id the manifest gives it."""
        for slide in sorted(self._by_content[content], key=lambda slide: slide.id != source.id):
            if (source.named and slide.id == source.id) or not Path(slide.path).exists():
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
