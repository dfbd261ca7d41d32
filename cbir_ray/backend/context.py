"""What a handler is given: the archive, the sessions, the jobs and who is calling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.ranking import Search
from cbir_ray.catalog.records import LabelRecord, SessionRecord
from cbir_ray.models.jobs import Job, JobRequest
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import Feedback, Label
from cbir_ray.models.status import Cluster


class Sessions(Protocol):
    """The sessions in use, named by id or by name. `sessions.models` describes each call."""

    def open(self, session: SessionRecord, search: Search) -> None: ...

    def label(
        self, session: str, labels: Sequence[Label], author: str | None
    ) -> tuple[SessionRecord, list[LabelRecord]]: ...

    def feedback(self, session: str, request: Feedback, author: str | None) -> Answer: ...

    def remove(self, session: str) -> None: ...


class JobQueue(Protocol):
    """The background jobs. `jobs.queue` describes each call."""

    def submit(self, request: JobRequest, user: str | None) -> Job: ...

    def get(self, job: str) -> Job: ...

    def listing(self) -> list[Job]: ...

    def cancel(self, job: str) -> Job: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Backend:
    archive: Archive
    sessions: Sessions
    user: str | None = None
    """The name of the caller's token, if there is one."""
    admin: bool = True
    jobs: JobQueue | None = None
    cluster: Callable[[], Cluster] | None = None
