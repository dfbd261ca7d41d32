"""Refining a search with labels, keeping it, and counting with it."""

from collections.abc import Iterable, Mapping
from typing import Any

from cbir_ray import sessions
from cbir_ray.calls.endpoint import Endpoint, parse
from cbir_ray.calls.pictures import PictureCalls
from cbir_ray.calls.search import place_fields
from cbir_ray.models.base import Nothing
from cbir_ray.models.files import File
from cbir_ray.models.filters import Within
from cbir_ray.models.gallery import Gallery
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import (
    Counts,
    Feedback,
    FindAll,
    HeatMap,
    Label,
    Labelling,
    Naming,
    Session,
    SessionList,
    SessionSummary,
)

_ONE = "/v1/sessions/{session}"
FEEDBACK = Endpoint("POST", f"{_ONE}/feedback", Feedback, Answer, lambda: sessions.labels.feedback)
LABEL = Endpoint("POST", f"{_ONE}/labels", Labelling, Session, lambda: sessions.labels.label)
FIND_ALL = Endpoint("POST", f"{_ONE}/find-all", FindAll, Counts, lambda: sessions.counting.find_all)
HEAT_MAP = Endpoint("GET", f"{_ONE}/heat-map", HeatMap, File, lambda: sessions.counting.heat_map)
SESSION = Endpoint("GET", _ONE, Nothing, Session, lambda: sessions.labels.show)
NAME_SESSION = Endpoint("PATCH", _ONE, Naming, Session, lambda: sessions.labels.rename)
REMOVE_SESSION = Endpoint(
    "DELETE", _ONE, Nothing, Nothing, lambda: sessions.labels.remove, admin=True
)
SESSIONS = Endpoint("GET", "/v1/sessions", Nothing, SessionList, lambda: sessions.labels.saved)

Labels = Mapping[str, bool | None] | Iterable[Label | Mapping[str, Any]]


def _label_fields(labels: Labels) -> list[Any]:
    if isinstance(labels, Mapping):
        return [{"hit": hit, "relevant": relevant} for hit, relevant in labels.items()]
    return [place_fields(label) for label in labels]


class SessionCalls(PictureCalls):
    def feedback(
        self,
        session: str,
        labels: Labels = (),
        *,
        top: int = 20,
        within: Within | None = None,
    ) -> Answer:
        """Add labels and get the best places that have none yet.

        `labels` maps hit ids to True, False or None (take back), or is a list of `Label`s.
        """
        request = parse(Feedback, labels=_label_fields(labels), top=top, within=within)
        return self.call(FEEDBACK, request, session=session).shown_by(Gallery(self.thumbnails))

    def label(self, session: str, labels: Labels) -> Session:
        """Add labels without searching again."""
        return self.call(LABEL, parse(Labelling, labels=_label_fields(labels)), session=session)

    def find_all(self, session: str, *, within: Within | None = None) -> Counts:
        """Mark and count every match of the session's model, which needs some labels first."""
        return self.call(FIND_ALL, parse(FindAll, within=within or {}), session=session)

    def heat_map(self, session: str, slide: str, *, size: int = 1024) -> File:
        """Draw how well each part of a slide matches, as a PNG to lay over the slide."""
        return self.call(HEAT_MAP, parse(HeatMap, slide=slide, size=size), session=session)

    def session(self, session: str) -> Session:
        """Look up a session's query and labels."""
        return self.call(SESSION, Nothing(), session=session)

    def sessions(self) -> list[SessionSummary]:
        """List the sessions that have a name or labels."""
        return self.call(SESSIONS, Nothing()).sessions

    def name_session(self, session: str, name: str | None) -> Session:
        """Give a session a name, which then works wherever its id does."""
        return self.call(NAME_SESSION, parse(Naming, name=name), session=session)

    def remove_session(self, session: str) -> None:
        """Delete a session and its labels."""
        self.call(REMOVE_SESSION, Nothing(), session=session)
