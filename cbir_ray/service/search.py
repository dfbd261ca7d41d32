"""A query, from its request to its first page."""

import secrets
from datetime import UTC, datetime

from cbir_ray.errors import InvalidError
from cbir_ray.models.search import Answer, Query
from cbir_ray.service.backend import Backend
from cbir_ray.service.dense import check_examples
from cbir_ray.service.examples import checked
from cbir_ray.service.searches import next_page, search_for
from cbir_ray.store.records import SessionRecord


def query(backend: Backend, request: Query) -> Answer:
    """Find the places most like a region or an image, and start a session."""
    if request.method != "dense":
        from cbir_ray.service.scan import job

        return job(backend, request)
    session = new_session(backend, request)
    search = search_for(session)
    answer = next_page(backend.archive, session, search, [], request.top, request.within)
    backend.sessions.open(session, search)
    return answer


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
