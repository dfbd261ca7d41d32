"""A query that reads pixels, waited for or run as a job."""

from collections.abc import Callable

from cbir_ray.backend.context import Backend
from cbir_ray.backend.ranking import Ranked, Ranking
from cbir_ray.models.hits import Missing
from cbir_ray.models.search import Answer, Query
from cbir_ray.search.rank import page
from cbir_ray.sessions.scan_search import ScanSearch
from cbir_ray.sessions.searches import new_session, session_scope

Report = Callable[[float, Answer | None], None]
"""Takes the share that is done and perhaps the best hits so far, and raises to stop the scan."""

_UNFINISHED = Missing(reason="The scan has not finished: these are its best hits so far.")


def job(backend: Backend, request: Query, report: Report | None = None) -> Answer:
    """Scan the library, and keep the hits with a new session."""
    archive, session = backend.archive, new_session(backend, request)
    snapshot, search = archive.snapshot(), ScanSearch(session)
    scope = session_scope(snapshot, session, new=True)
    scope.unmatched.report()

    def watch(share: float, best: list[Ranked] | None) -> None:
        so_far = Ranking(best or [], [_UNFINISHED])
        if report:
            report(share, page(session.id, snapshot, so_far, scope, request.top) if best else None)

    if report:
        # So that the best hits so far can be marked.
        backend.sessions.open(session, ScanSearch(session))
    ranking = search.rank(archive, snapshot, [], scope, request.top, report and watch)
    backend.sessions.open(search.kept(), search)
    return page(session.id, snapshot, ranking, scope, request.top)
