"""Which search a session runs, and getting a page from it."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.backend.ranking import Search
from cbir_ray.backend.scope import Scope, scope_of
from cbir_ray.catalog.records import LabelRecord, SessionRecord, Snapshot
from cbir_ray.errors import DamagedError, InvalidError, UnavailableError
from cbir_ray.models.filters import Within
from cbir_ray.models.search import Answer, Query
from cbir_ray.search.examples import checked, example_places
from cbir_ray.search.rank import page
from cbir_ray.sessions.dense import DenseSearch, check_examples
from cbir_ray.sessions.verdicts import lost_labels, standing
from cbir_ray.threads import one_blas_thread

_RETRIES = 2
"""Indexing publishes twice in quick succession: the slides, and then their codes."""


def search_for(session: SessionRecord) -> Search:
    if session.query.method != "dense":
        from cbir_ray.sessions.scan_search import ScanSearch

        return ScanSearch(session)
    if session.query.feedback == "paper":
        from cbir_ray.sessions.paper_feedback import DenseWithPaperFeedback

        return DenseWithPaperFeedback(session)
    return DenseSearch(session)


def session_scope(
    snapshot: Snapshot, session: SessionRecord, within: Within | None = None, *, new: bool = False
) -> Scope:
    """The scope of a session's query, with another filter if one is given.

    The filter of a `new` session has yet to be checked against the library.
    """
    query = session.query
    within = query.within if within is None else within
    return scope_of(snapshot, query, example_places(session), within, {} if new else query.within)


def next_page(
    archive: Archive,
    session: SessionRecord,
    search: Search,
    labels: Sequence[LabelRecord],
    top: int,
    within: Within | None,
    *,
    new: bool = False,
) -> Answer:
    """The best places that have no label."""

    def attempt(snapshot: Snapshot) -> Answer:
        scope = session_scope(snapshot, session, within, new=new)
        scope = scope.skipping(label.place for label in labels)
        missing = lost_labels(labels, snapshot)
        # A value that no slide here has may be a peer's, which is known only once they answer.
        if not _asks_peers(archive, session.query):
            missing += scope.unmatched.report()
        with one_blas_thread:
            ranking = search.rank(archive, snapshot, standing(labels, snapshot), scope, top)
        ranking = ranking._replace(missing=[*missing, *ranking.missing])
        return page(session.id, snapshot, ranking, scope, top)

    # A refit that is published during a search takes away the files that the search was reading.
    for _ in range(_RETRIES):
        before = archive.snapshot()
        try:
            answer = attempt(before)
            if answer.complete or archive.snapshot().revision == before.revision:
                return answer
        except (DamagedError, UnavailableError):
            if archive.snapshot().revision == before.revision:
                raise
    return attempt(archive.snapshot())


def _asks_peers(archive: Archive, query: Query) -> bool:
    return archive.peers is not None and query.method == "dense" and query.peers != []


def new_session(backend: Backend, request: Query) -> SessionRecord:
    if request.peers and request.method != "dense":
        raise InvalidError(f"The method {request.method} searches only this library, not peers.")
    if request.peers and not backend.archive.peers:
        raise InvalidError("This library has no peers to ask.")
    snapshot = backend.archive.snapshot()
    request, keys = checked(snapshot, request)
    session = SessionRecord(
        id=secrets.token_hex(12),
        created=datetime.now(UTC),
        author=backend.user,
        query=request,
        keys=keys,
    )
    if request.method == "dense":
        check_examples(snapshot, session)
    return session
