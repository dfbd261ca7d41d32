"""Labels and names of sessions."""

from collections.abc import Sequence

from cbir_ray.backend.context import Backend
from cbir_ray.catalog.records import LabelRecord, SessionRecord
from cbir_ray.models.base import Nothing
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import (
    Feedback,
    Labelling,
    Naming,
    Session,
    SessionList,
    StoredLabel,
)
from cbir_ray.sessions.verdicts import is_lost, overruled


def feedback(backend: Backend, request: Feedback, session: str) -> Answer:
    """Add labels, and get the best places that have none yet."""
    return backend.sessions.feedback(session, request, backend.user)


def label(backend: Backend, request: Labelling, session: str) -> Session:
    """Add labels without searching again."""
    return _shown(backend, *backend.sessions.label(session, request.labels, backend.user))


def show(backend: Backend, request: Nothing, session: str) -> Session:
    """Look up a session's query and labels."""
    return label(backend, Labelling(), session)


def rename(backend: Backend, request: Naming, session: str) -> Session:
    """Name a session."""
    found = show(backend, Nothing(), session)
    backend.archive.catalog.name_session(found.id, request.name)
    return found.model_copy(update={"name": request.name})


def remove(backend: Backend, request: Nothing, session: str) -> Nothing:
    """Delete a session and its labels."""
    backend.sessions.remove(session)
    return Nothing()


def saved(backend: Backend, request: Nothing) -> SessionList:
    """List the sessions that have a name or labels."""
    return SessionList(sessions=backend.archive.catalog.saved_sessions())


def _shown(backend: Backend, session: SessionRecord, labels: Sequence[LabelRecord]) -> Session:
    snapshot = backend.archive.snapshot()
    slides, contradicted = snapshot.by_key, overruled(labels)
    stored = [
        StoredLabel(
            hit=place.id,
            relevant=relevant,
            slide=slides[place.holder].id if place.holder in slides else slide,
            region=place.region,
            peer=place.peer,
            author=author,
            lost=is_lost(place, snapshot),
            overruled=place in contradicted,
        )
        for place, slide, relevant, author in labels
    ]
    fields = {name: getattr(session, name) for name in ("id", "name", "created", "author", "query")}
    return Session(**fields, labels=stored)
