"""Passes searches to a mirror while this cluster is at its limit. Sessions and labels stay here."""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cbir_ray.backend.context import Backend
from cbir_ray.backend.residency import Origin
from cbir_ray.calls.endpoint import Endpoint
from cbir_ray.calls.peers import SHARED_PAGE
from cbir_ray.calls.search import QUERY
from cbir_ray.calls.sessions import FEEDBACK
from cbir_ray.catalog.records import LabelRecord, SessionRecord
from cbir_ray.errors import CbirError, UnavailableError
from cbir_ray.federation.answering import slides_digest
from cbir_ray.models.filters import Within
from cbir_ray.models.peers import MirrorPage
from cbir_ray.models.search import Answer, Query
from cbir_ray.models.sessions import Feedback
from cbir_ray.serving.peers import Link
from cbir_ray.serving.settings import Peer
from cbir_ray.serving.timings import Timings
from cbir_ray.sessions import labels as sessions
from cbir_ray.sessions import start as search
from cbir_ray.sessions.searches import new_session, search_for

log = logging.getLogger("cbir_ray")

_REST_SECONDS = 10
"""How long a mirror that failed is left alone, so that each search does not pay its deadline."""


class Overflow:
    """Whatever no mirror can take, or may, is still searched here."""

    def __init__(self, listed: Sequence[Peer], limit: int, timings: Timings) -> None:
        self._failed_at = {Link(peer): -float("inf") for peer in listed if peer.mirror}
        self._room, self._timings = threading.Semaphore(limit), timings

    @property
    def handlers(self) -> Mapping[Endpoint[Any, Any], Callable[..., Any]]:
        return {QUERY: self._query, FEEDBACK: self._feedback} if self._failed_at else {}

    def _query(self, backend: Backend, request: Query) -> Answer:
        def away() -> Answer | None:
            session = new_session(backend, request)
            if answer := self._page(backend, session, [], request.top, request.within):
                backend.sessions.open(session, search_for(session))
            return answer

        return self._here_or_away(lambda: search.query(backend, request), away)

    def _feedback(self, backend: Backend, request: Feedback, session: str) -> Answer:
        def away() -> Answer | None:
            record, labels = backend.sessions.label(session, request.labels, backend.user)
            return self._page(backend, record, labels, request.top, request.within)

        return self._here_or_away(lambda: sessions.feedback(backend, request, session), away)

    def _here_or_away(
        self, here: Callable[[], Answer], away: Callable[[], Answer | None]
    ) -> Answer:
        if not self._room.acquire(blocking=False):
            return away() or here()
        try:
            return here()
        except UnavailableError:
            if answer := away():
                return answer
            raise
        finally:
            self._room.release()

    def _page(
        self,
        backend: Backend,
        session: SessionRecord,
        labels: Sequence[LabelRecord],
        top: int,
        within: Within | None,
    ) -> Answer | None:
        query, snapshot = session.query, backend.archive.snapshot()
        # A mirror asks no peers, so its page would lack their hits.
        if query.method != "dense" or (backend.archive.peers and query.peers != []):
            return None
        origin = Origin.of_query(session) | Origin.of_keys(x.place.holder for x in labels)
        if within or query.within:
            # A filter goes as it was written, and may hold any slide's id, case or tags.
            origin |= Origin.of_keys(snapshot.by_key)
        links = [
            link
            for link, failed_at in self._failed_at.items()
            if time.monotonic() - failed_at > _REST_SECONDS and link.may_receive(origin, snapshot)
        ]
        if not links:
            return None
        verdicts = {label.place.id: label.relevant for label in labels}
        digest, link = slides_digest(snapshot), random.choice(links)
        request = MirrorPage(slides=digest, query=query, labels=verdicts, top=top, within=within)
        try:
            with self._timings.stage("mirror"):
                answer = link.call(SHARED_PAGE, request)
        except CbirError as error:
            log.warning("The mirror %s took no overflow. %s", link.peer.name, error)
            self._failed_at[link] = time.monotonic()
            return None
        return answer.model_copy(update={"session": session.id}) if answer.complete else None
