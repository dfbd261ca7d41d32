"""The models of the sessions in use. Everything here can be made again from the catalog."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cachetools import TTLCache

from cbir_ray.backend.archive import Archive
from cbir_ray.catalog.records import LabelRecord, Place, SessionRecord
from cbir_ray.errors import NotFoundError
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import Feedback, Label

if TYPE_CHECKING:
    from cbir_ray.backend.ranking import Search

_MOST_HELD = 256
_IDLE_SECONDS = 1800


@dataclass
class _Held:
    session: SessionRecord
    search: "Search"
    lock: threading.Lock = field(default_factory=threading.Lock)


class SessionModels:
    """Safe in threads. Sessions are named by id or by name."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._held: TTLCache[str, _Held] = TTLCache(_MOST_HELD, _IDLE_SECONDS)
        self._lock = threading.Lock()

    def open(self, session: SessionRecord, search: "Search") -> None:
        self._archive.catalog.add_session(session)
        self.hold(session, search)

    def hold(self, session: SessionRecord, search: "Search") -> None:
        """Keep what the query of a stored session worked out, so that feedback need not."""
        self._touch(_Held(session, search))

    def label(
        self, session: str, labels: Sequence[Label], author: str | None
    ) -> tuple[SessionRecord, list[LabelRecord]]:
        """Put labels on disk, all or none, and return the session with all that it has."""
        self._store(self._get(session).session, labels, author)
        return self._archive.catalog.session(session)

    def feedback(
        self,
        session: str,
        request: Feedback,
        author: str | None,
        opened: "tuple[SessionRecord, Search] | None" = None,
    ) -> Answer:
        """`opened` is for `hold`, if another process answered the query."""
        from cbir_ray.sessions.searches import next_page

        if opened:
            self.hold(*opened)
        held = self._get(session)
        with held.lock:
            labels = self._store(held.session, request.labels, author)
            return next_page(
                self._archive, held.session, held.search, labels, request.top, request.within
            )

    def remove(self, session: str) -> None:
        record, _ = self._archive.catalog.session(session)
        self._archive.catalog.remove_session(record.id)
        with self._lock:
            self._held.pop(record.id, None)

    def _get(self, session: str) -> _Held:
        from cbir_ray.sessions.searches import search_for

        held = self._find(session)
        if held is None:
            record, _ = self._archive.catalog.session(session)
            held = self._find(record.id) or _Held(record, search_for(record))
        self._touch(held)
        return held

    def _find(self, session: str) -> _Held | None:
        with self._lock:
            return self._held.get(session)

    def _touch(self, held: _Held) -> None:
        with self._lock:
            self._held[held.session.id] = held

    def _store(
        self, session: SessionRecord, labels: Sequence[Label], author: str | None
    ) -> list[LabelRecord]:
        changes: dict[Place, LabelRecord | None] = {}
        for label in labels:
            place, slide = self._place_of(label)
            verdict = label.relevant
            # Labels are stored in order, and the latest on a place stands.
            changes.pop(place, None)
            changes[place] = None if verdict is None else LabelRecord(place, slide, verdict, author)
        return self._archive.catalog.set_labels(session.id, changes)

    def _place_of(self, label: Label) -> tuple[Place, str]:
        snapshot = self._archive.snapshot()
        if label.slide and label.region:
            slide = snapshot.slide(label.slide)
            return Place(slide.key, slide.part_of(label.region)), slide.id
        place = Place.from_id(label.hit or "")
        held = snapshot.by_key.get(place.holder)
        if held and place.region.clipped_to(held.extent) == place.region:
            return place, held.id
        if label.relevant is None or (place.peer and self._archive.peers):
            return place, place.holder
        raise NotFoundError(f"There is no hit {label.hit!r}: its slide is not in the library.")
