"""The kinds of job: how each runs, reports its progress and stops.

To add one, give `JobRequest` a field for its request and `Job` one for its result, and list its
class in `KINDS`.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

from cbir_ray import sessions
from cbir_ray.backend.cancellation import watched
from cbir_ray.backend.context import Backend
from cbir_ray.errors import ForbiddenError
from cbir_ray.models.base import Model
from cbir_ray.models.jobs import JobRequest, Kind
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import Counts
from cbir_ray.models.slides import NO_OUTLINE, S3, IndexReport
from cbir_ray.slides.buckets import is_under


class Lane(NamedTuple):
    """Jobs wait only for others in their own lane."""

    name: str
    width: int
    """How many run at once."""


INDEXING, SEARCHING = Lane("indexing", 1), Lane("searching", 4)


class Report(Protocol):
    def __call__(
        self, share: float, /, *, slide: str | None = None, so_far: Model | None = None
    ) -> None:
        """Show a job's progress, and perhaps a partial result. Raises `Cancelled` to stop it."""


@dataclass
class JobWork(ABC):
    """One job's work. It is run again if it had to step aside for an urgent job."""

    result_field: ClassVar[str]
    """The field of `Job` that takes its result."""
    lane: ClassVar[Lane] = SEARCHING
    needs_admin: ClassVar[bool] = False
    survives_restart: ClassVar[bool] = False

    backend: Backend
    request: JobRequest
    roots: Sequence[str | Path] | None
    """The only folders and buckets that it may read, or None for any."""

    def check(self) -> None:
        """Refuse at once what is sure to fail."""
        if self.request.session:
            self.backend.archive.catalog.session(self.request.session)

    @abstractmethod
    def run(self, report: Report) -> Model:
        """Do the work, and call `report` often enough that it can be stopped promptly."""

    def stopped(self) -> None:  # noqa: B027
        """Put things in order after `report` has raised `Cancelled`."""


class QueryWork(JobWork):
    result_field = "answer"

    def check(self) -> None:
        assert self.request.query
        for example in self.request.query.all_examples:
            if example.slide:
                self.backend.archive.snapshot().slide(example.slide)

    def run(self, report: Report) -> Answer:
        query, done = self.request.query, 0.0
        assert query
        if query.method == "dense":
            return sessions.start.query(self.backend, query)

        def scanned(share: float, best: Answer | None) -> None:
            nonlocal done
            report(done := share, so_far=best)

        # A scan counts its progress in pixels, which is more exact than a count of tasks.
        with watched(lambda _: report(done)):
            return sessions.scan.job(self.backend, query, scanned)


class FeedbackWork(JobWork):
    result_field = "answer"

    def run(self, report: Report) -> Answer:
        feedback, session = self.request.feedback, self.request.session
        assert feedback
        assert session
        with watched(report):
            return sessions.labels.feedback(self.backend, feedback, session)


class FindAllWork(JobWork):
    result_field = "counts"

    def run(self, report: Report) -> Counts:
        find_all, session = self.request.find_all, self.request.session
        assert find_all
        assert session
        with watched(report):
            return sessions.counting.find_all(self.backend, find_all, session)


class IndexWork(JobWork):
    result_field, lane = "report", INDEXING
    needs_admin = survives_restart = True

    _maps_before: frozenset[str] | None = None

    def check(self) -> None:
        assert self.request.index
        paths, outline = self.request.index.paths, self.request.index.outline
        for path in [*paths, outline] if outline and outline != NO_OUTLINE else paths:
            if self.roots is not None and not _is_inside(path, self.roots):
                raise ForbiddenError(
                    f"{path[:200]!r} is not a full path inside the server's slide folders, which "
                    "`cbir-ray serve` takes as PATH or --slide-folder."
                )

    def run(self, report: Report) -> IndexReport:
        from cbir_ray.ingest.indexer import index

        def progress(share: float, slide: str) -> None:
            report(share, slide=slide or None)

        archive = self.backend.archive
        if self._maps_before is None:
            self._maps_before = frozenset(s.maps for s in archive.snapshot().slides.values())
        assert self.request.index
        done = index(archive, self.request.index, progress, self.roots)
        # What the job did before it stepped aside counts as indexed, not as unchanged.
        slides = archive.snapshot().slides
        new = {name for name, slide in slides.items() if slide.maps not in self._maps_before}
        indexed = done.indexed + [name for name in done.unchanged if name in new]
        unchanged = [name for name in done.unchanged if name not in new]
        return done.model_copy(update={"indexed": indexed, "unchanged": unchanged})

    def stopped(self) -> None:
        from cbir_ray.ingest.indexer import carry_out
        from cbir_ray.ingest.plan import Plan

        # An empty plan gives the finished slides their codes, so that they can be searched.
        carry_out(self.backend.archive, Plan(), None, lambda share, slide: None)


KINDS: Mapping[Kind, type[JobWork]] = {
    "index": IndexWork,
    "query": QueryWork,
    "feedback": FeedbackWork,
    "find_all": FindAllWork,
}


def _is_inside(path: str, roots: Sequence[str | Path]) -> bool:
    if path.startswith(S3):
        return is_under(path, roots)
    full = "\0" not in path and Path(path).is_absolute()
    return full and any(map(Path(os.path.realpath(path)).is_relative_to, roots))
