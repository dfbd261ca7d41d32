"""Sessions, their labels, and counting with their models."""

from datetime import datetime
from typing import Self

from pydantic import Field, StrictBool, model_validator

from cbir_ray import limits
from cbir_ray.models.base import Model, Region, Text
from cbir_ray.models.filters import Within
from cbir_ray.models.hits import Hit, Missing
from cbir_ray.models.search import Query, Top

MOST_MATCHES_LISTED = 10_000


class Label(Model):
    """A verdict on a hit, or on a region that the user drew."""

    hit: Text | None = None
    slide: Text | None = None
    region: Region | None = None
    relevant: StrictBool | None
    """Right, wrong, or null to take the label back."""

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        given = (self.hit is not None, self.slide is not None, self.region is not None)
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("a label names either a hit, or a slide and a region")
        return self


class Labelling(Model):
    """Labels to add to a session. The latest for a place stands."""

    labels: list[Label] = Field(default=[], max_length=limits.MAX_LABELS_PER_CALL)


class Feedback(Labelling):
    """Labels to add before the next page is found. With none, the current page comes back."""

    top: Top = 20
    within: Within | None = None
    """Search these slides, for this page, in place of those that the query named."""


class StoredLabel(Model):
    """A label as the session keeps it."""

    hit: str
    relevant: bool
    slide: str
    region: Region
    peer: str | None = None
    author: str | None = None
    lost: bool = False
    """The slide was removed or its content changed, so the label no longer teaches the model."""
    overruled: bool = False
    """The same place was later given the opposite verdict, under another box, and that stands."""


class SessionSummary(Model):
    id: str
    name: str | None
    created: datetime
    author: str | None
    label_count: int


class Session(Model):
    """One query and its labels."""

    id: str
    name: str | None
    created: datetime
    author: str | None
    query: Query
    labels: list[StoredLabel]


class SessionList(Model):
    sessions: list[SessionSummary]
    """Those that have a name or labels, newest first."""


class Naming(Model):
    name: Text | None
    """The session's new name, or null for none."""


class FindAll(Model):
    """A request to mark every match of a session's model."""

    within: Within = {}
    """The slides to count in; all of them unless given. The query's `exclude` plays no part."""


class SlideCount(Model):
    """The matches on one slide."""

    slide: str
    case: str | None = None
    tags: dict[str, str] = {}
    count: int
    matches: list[Hit]
    """Up to 10,000 matches: the places known to be right, and then the others, best first."""


class Counts(Model):
    """Every match of a session, slide by slide."""

    session: str
    threshold: float
    """The score that a match has to reach, set from the session's labels."""
    total: int
    slides: list[SlideCount]
    complete: bool = True
    missing: list[Missing] = []


class HeatMap(Model):
    """A request for a picture of how well each part of a slide matches a session."""

    slide: Text
    size: int = Field(default=1024, ge=16, le=4096)
    """The picture's longer side. It covers the whole slide and is clear where nothing matches."""
