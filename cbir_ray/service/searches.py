"""Which search a session runs, and getting a page from it."""

from collections.abc import Sequence

from cbir_ray.errors import DamagedError, UnavailableError
from cbir_ray.models.search import Answer, Within
from cbir_ray.search.scope import Scope, scope_of
from cbir_ray.service.backend import Archive
from cbir_ray.service.dense import DenseSearch
from cbir_ray.service.examples import example_places
from cbir_ray.service.ranking import Search, page
from cbir_ray.store.records import LabelRecord, SessionRecord, Snapshot

_RETRIES = 2
"""Indexing publishes twice in quick succession: the slides, and then their codes."""


def search_for(session: SessionRecord) -> Search:
    if session.query.method != "dense":
        from cbir_ray.service.scan_search import ScanSearch

        return ScanSearch(session)
    if session.query.feedback == "paper":
        from cbir_ray.service.paper_feedback import DenseWithPaperFeedback

        return DenseWithPaperFeedback(session)
    return DenseSearch(session)


def session_scope(
    archive: Archive, snapshot: Snapshot, session: SessionRecord, within: Within | None = None
) -> Scope:
    """The scope of a session's query, with another filter if one is given."""
    query, places = session.query, example_places(session)
    # A slide that a stored query names may have been removed since, or be at a peer.
    strict = within is not None and not archive.peers
    return scope_of(
        snapshot, query, places, query.within if within is None else within, strict=strict
    )


def next_page(
    archive: Archive,
    session: SessionRecord,
    search: Search,
    labels: Sequence[LabelRecord],
    top: int,
    within: Within | None,
) -> Answer:
    """The best places that have no label."""

    def attempt(snapshot: Snapshot) -> Answer:
        scope = session_scope(archive, snapshot, session, within)
        scope = scope.skipping(label.place for label in labels)
        return page(
            session.id, snapshot, search.rank(archive, snapshot, labels, scope, top), scope, top
        )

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
