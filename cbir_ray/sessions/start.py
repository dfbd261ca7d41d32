"""A query, from its request to its first page."""

from cbir_ray.backend.context import Backend
from cbir_ray.models.search import Answer, Query
from cbir_ray.sessions.searches import new_session, next_page, search_for


def query(backend: Backend, request: Query) -> Answer:
    """Find the places most like a region or an image, and start a session."""
    if request.method != "dense":
        from cbir_ray.sessions.scan import job

        return job(backend, request)
    session = new_session(backend, request)
    search = search_for(session)
    answer = next_page(backend.archive, session, search, [], request.top, None, new=True)
    backend.sessions.open(session, search)
    return answer
