"""Sessions, as a process other than the feedback actor sees them."""

import threading
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from cbir_ray.backend.ranking import Search
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.records import SessionRecord
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import Feedback

if TYPE_CHECKING:
    from cbir_ray.serving.remote import Proxy

_MOST_UNSENT = 256


class RemoteSessions:
    """Stands in for `SessionModels`. A query waits for no actor, and its session outlives them all.

    `catalog` is a connection for this alone, so that no read waits behind one of its writes.
    """

    def __init__(self, feedback: "Proxy", catalog: Catalog) -> None:
        self._feedback, self._catalog = feedback, catalog
        self._unsent: LRUCache[str, tuple[SessionRecord, Search]] = LRUCache(_MOST_UNSENT)
        self._lock = threading.Lock()

    def open(self, session: SessionRecord, search: Search) -> None:
        # One row, with no flush: it costs less than sending it to the catalog actor would.
        self._catalog.add_session(session)
        # The search only saves work. Most get no feedback, so one that is quick to repeat waits.
        if session.query.method == "dense" and all(session.keys):
            with self._lock:
                self._unsent[session.id] = session, search
        else:
            self._feedback.tell("hold", session, search)

    def feedback(self, session: str, request: Feedback, author: str | None) -> Answer:
        with self._lock:
            opened = self._unsent.pop(session, None)
        answer: Answer = self._feedback.feedback(session, request, author, opened)
        return answer

    def __getattr__(self, method: str) -> Any:
        return getattr(self._feedback, method)
