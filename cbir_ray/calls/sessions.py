"""Refining a search with labels, keeping it, and counting with it."""

from collections.abc import Iterable, Mapping
from typing import Any

from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.calls.search import place_fields
from cbir_ray.models.base import Nothing
from cbir_ray.models.files import File
from cbir_ray.models.search import Answer, Within
from cbir_ray.models.sessions import (
    Counts,
    Feedback,
    FindAll,
    HeatMap,
    Label,
    Naming,
    Session,
    SessionList,
    SessionSummary,
)

_ONE = "/v1/sessions/{session}"
FEEDBACK = Endpoint("POST", f"{_ONE}/feedback", Feedback, Answer, "sessions:feedback")
FIND_ALL = Endpoint("POST", f"{_ONE}/find-all", FindAll, Counts, "sessions:find_all")
HEAT_MAP = Endpoint("GET", f"{_ONE}/heat-map", HeatMap, File, "sessions:heat_map")
SESSION = Endpoint("GET", _ONE, Nothing, Session, "sessions:show")
NAME_SESSION = Endpoint("PATCH", _ONE, Naming, Session, "sessions:rename")
REMOVE_SESSION = Endpoint("DELETE", _ONE, Nothing, Nothing, "sessions:remove", admin=True)
SESSIONS = Endpoint("GET", "/v1/sessions", Nothing, SessionList, "sessions:saved")


class SessionCalls(Caller):
    def feedback(
        self,
        session: str,
        labels: Mapping[str, bool | None] | Iterable[Label | Mapping[str, Any]] = (),
        *,
        top: int = 20,
        within: Within | None = None,
    ) -> Answer:
        """Add labels and get the best places that have none yet.

        `labels` maps hit ids to True, False or None (take back), or is a list of `Label`s.
        """
        if isinstance(labels, Mapping):
            labels = [{"hit": hit, "relevant": relevant} for hit, relevant in labels.items()]
        request = parse(Feedback, labels=list(map(place_fields, labels)), top=top, within=within)
        return self.call(FEEDBACK, request, session=session)

    def find_all(self, session: str, *, within: Within | None = None) -> Counts:
        """Mark and count every match of the session's model, which needs labels of both kinds."""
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
