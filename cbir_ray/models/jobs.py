"""Long calls that run in the background."""

from datetime import datetime
from typing import Literal, Self, get_args

from pydantic import StrictBool, model_validator

from cbir_ray.models.base import Model, Text
from cbir_ray.models.problem import Problem
from cbir_ray.models.search import Answer, Query
from cbir_ray.models.sessions import Counts, Feedback, FindAll
from cbir_ray.models.slides import Indexing, IndexReport

Kind = Literal["index", "query", "feedback", "find_all"]


class JobRequest(Model):
    """One call to make in the background. Give one of its four kinds."""

    index: Indexing | None = None
    """Needs an admin's token, and paths inside the server's slide folders."""
    query: Query | None = None
    feedback: Feedback | None = None
    find_all: FindAll | None = None
    session: Text | None = None
    """The session that `feedback` or `find_all` is for."""
    urgent: StrictBool = False
    """Index these slides first. Any other indexing job pauses, and resumes afterwards."""

    @model_validator(mode="after")
    def _is_one_call(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in get_args(Kind)) != 1:
            raise ValueError("give one of index, query, feedback and find_all")
        if (self.session is not None) != (self.kind in ("feedback", "find_all")):
            raise ValueError("feedback and find_all need a session, and other jobs take none")
        if self.urgent and self.index is None:
            raise ValueError("only indexing can be urgent")
        return self

    @property
    def kind(self) -> Kind:
        kinds: tuple[Kind, ...] = get_args(Kind)
        return next(kind for kind in kinds if getattr(self, kind) is not None)


class Job(Model):
    """A job as it stands. Its result is in `report`, `answer` or `counts`, by its kind."""

    id: str
    kind: Kind
    state: Literal["waiting", "running", "done", "failed", "cancelled"] = "waiting"
    created: datetime
    author: str | None = None
    progress: float = 0
    """The share done, from 0 to 1."""
    slide: str | None = None
    """The slide that is being indexed."""
    seconds_left: float | None = None
    """The time left, estimated from the pace so far."""
    error: Problem | None = None
    report: IndexReport | None = None
    answer: Answer | None = None
    """While a scan runs, or once it is cancelled, its best hits so far."""
    counts: Counts | None = None

    @property
    def open(self) -> bool:
        return self.state in ("waiting", "running")


class JobList(Model):
    jobs: list[Job]
    """Newest first, without their results."""
