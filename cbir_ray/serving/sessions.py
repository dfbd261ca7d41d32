"""Sessions, as a process other than the feedback actor sees them."""

import threading

from cachetools import LRUCache

from cbir_ray.backend.ranking import Search
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.records import SessionRecord
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import Feedback
from cbir_ray.serving.remote import Remote, forwarded
from cbir_ray.sessions.models import SessionModels

_MOST_UNSENT = 256


class RemoteSessions:
    """The `Sessions` of a server, whose models are in the feedback actor.

    A new session is written straight to the catalog's file, so a query waits for no actor and its
    session outlives them all. `catalog` is a connection for that alone, so that no read waits
    behind one of those writes.
    """

    def __init__(self, remote: Remote[SessionModels], catalog: Catalog) -> None:
        self.remote, self._catalog = remote, catalog
        self._unsent: LRUCache[str, tuple[SessionRecord, Search]] = LRUCache(_MOST_UNSENT)
        self._lock = threading.Lock()

    def open(self, session: SessionRecord, search: Search) -> None:
        # One row, with no flush: it costs less than sending it to the catalog actor would.
        self._catalog.add_session(session)
        # The actor can rebuild a search from its session, so sending it only saves work. Most
        # sessions get no feedback, so a search that is cheap to rebuild is sent with the first.
        if session.query.method == "dense" and all(session.keys):
            with self._lock:
                self._unsent[session.id] = session, search
        else:
            self.remote.tell(SessionModels.hold, session, search)

    def feedback(self, session: str, request: Feedback, author: str | None) -> Answer:
        with self._lock:
            opened = self._unsent.pop(session, None)
        return self.remote.call_cancellably(
            SessionModels.feedback, session, request, author, opened
        )

    label = forwarded(SessionModels.label)
    remove = forwarded(SessionModels.remove)
