"""Runs long calls in the background, in turn."""

import os
import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbir_ray import limits, sessions
from cbir_ray.errors import ForbiddenError, NotFoundError, UnavailableError
from cbir_ray.models.base import Model
from cbir_ray.models.jobs import Job, JobRequest
from cbir_ray.models.problem import Problem
from cbir_ray.models.slides import S3, Indexing, IndexReport
from cbir_ray.slides.buckets import is_under

if TYPE_CHECKING:
    from cbir_ray.backend.context import Backend

_KIND = "job"
_SEARCHES_AT_ONCE = 4
_FINISHED_KEPT = 100


class _Interrupted(BaseException):
    """Raised from a job's progress report. No handler of ordinary errors on the way takes it."""


class _Stored(Model):
    job: Job
    request: JobRequest


@dataclass(eq=False)
class _Entry:
    job: Job
    request: JobRequest
    running: bool = False
    started: float = 0
    maps_before: frozenset[str] | None = None
    thread: threading.Thread = field(init=False)


class Jobs:
    """Indexing runs one job at a time, urgent ones first. Searches run beside it.

    With `roots`, only paths inside them are indexed. With `durable`, indexing jobs are kept in the
    catalog, and those that an earlier process left open go on.
    """

    def __init__(
        self,
        backend: "Backend",
        roots: Sequence[str | Path] | None = None,
        *,
        durable: bool = False,
    ) -> None:
        self._backend, self._roots, self._durable = backend, roots, durable
        self._entries: dict[str, _Entry] = {}
        self._changed = threading.Condition()
        bodies = backend.archive.catalog.documents(_KIND).values() if durable else ()
        with self._changed:
            for kept in sorted(map(_Stored.model_validate_json, bodies), key=_age):
                self._add(_Entry(kept.job, kept.request))

    def submit(self, request: JobRequest, user: str | None) -> Job:
        if request.index and self._roots is not None:
            _check_inside(request.index.paths, self._roots)
        job = Job(
            id=secrets.token_hex(8), kind=request.kind, created=datetime.now(UTC), author=user
        )
        with self._changed:
            if sum(entry.job.open for entry in self._entries.values()) >= limits.MAX_OPEN_JOBS:
                raise UnavailableError(
                    f"{limits.MAX_OPEN_JOBS} jobs are already open: wait for one, or cancel one."
                )
            entry = _Entry(job, request)
            self._store(entry)
            self._add(entry)
        return job

    def get(self, job: str) -> Job:
        return self._entry(job).job

    def listing(self) -> list[Job]:
        results = {"report": None, "answer": None, "counts": None}
        with self._changed:
            return [entry.job.model_copy(update=results) for entry in self._entries.values()][::-1]

    def cancel(self, job: str) -> Job:
        entry = self._entry(job)
        self._finish(entry, state="cancelled")
        return entry.job

    def close(self) -> None:
        """Cancel every open job, and wait until it has stopped."""
        for entry in list(self._entries.values()):
            self._finish(entry, state="cancelled")
            entry.thread.join()

    def _entry(self, job: str) -> _Entry:
        if not (entry := self._entries.get(job)):
            raise NotFoundError(f"There is no job {job!r}.")
        return entry

    def _add(self, entry: _Entry) -> None:
        self._entries[entry.job.id] = entry
        entry.thread = threading.Thread(target=self._see_through, args=[entry], daemon=True)
        entry.thread.start()

    def _see_through(self, entry: _Entry) -> None:
        while self._await_turn(entry):
            try:
                result = self._work(entry)
                self._finish(entry, state="done", progress=1.0, **result)
            except _Interrupted:
                self._update(entry, state="waiting", seconds_left=None)
            except Exception as error:
                self._finish(entry, state="failed", error=Problem.of(error))
            finally:
                with self._changed:
                    entry.running = False
                    self._changed.notify_all()

    def _await_turn(self, entry: _Entry) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: not entry.job.open or self._may_start(entry))
            entry.running, entry.started = entry.job.open, time.monotonic()
            self._update(entry, state="running", progress=0.0)
            return entry.running

    def _may_start(self, entry: _Entry) -> bool:
        indexing = entry.job.kind == "index"
        lane = [
            other for other in self._entries.values() if (other.job.kind == "index") == indexing
        ]
        width = 1 if indexing else _SEARCHES_AT_ONCE
        line = sorted((e for e in lane if e.job.open), key=lambda e: not e.request.urgent)
        return entry in line[:width] and sum(other.running for other in lane) < width

    def _work(self, entry: _Entry) -> dict[str, Any]:
        request, backend = entry.request, replace(self._backend, user=entry.job.author)
        if request.index:
            return {"report": self._index(entry, request.index)}
        if request.feedback and request.session:
            return {
                "answer": sessions.labels.feedback(
                    backend, request.feedback, session=request.session
                )
            }
        if request.find_all and request.session:
            return {
                "counts": sessions.counting.find_all(
                    backend, request.find_all, session=request.session
                )
            }
        assert request.query
        if request.query.method == "dense":
            return {"answer": sessions.start.query(backend, request.query)}

        def report(share: float, best: object) -> None:
            self._advance(entry, share, answer=best or entry.job.answer)

        return {"answer": sessions.scan.job(backend, request.query, report)}

    def _index(self, entry: _Entry, request: Indexing) -> IndexReport:
        from cbir_ray.ingest.indexer import carry_out, index
        from cbir_ray.ingest.plan import Plan

        def progress(share: float, slide: str) -> None:
            self._advance(entry, share, slide=slide or None)

        archive = self._backend.archive
        if entry.maps_before is None:
            entry.maps_before = frozenset(s.maps for s in archive.snapshot().slides.values())
        try:
            report = index(archive, request, progress, self._roots)
        except _Interrupted:
            # An empty plan gives the finished slides their codes, so that they can be searched.
            carry_out(archive, Plan(), None, progress)
            raise
        # What the job did before it stepped aside counts as indexed, not as unchanged.
        slides = archive.snapshot().slides
        new = {name for name, slide in slides.items() if slide.maps not in entry.maps_before}
        indexed = report.indexed + [name for name in report.unchanged if name in new]
        unchanged = [name for name in report.unchanged if name not in new]
        return report.model_copy(update={"indexed": indexed, "unchanged": unchanged})

    def _advance(self, entry: _Entry, share: float, **fields: Any) -> None:
        with self._changed:
            urgent = any(
                other.request.urgent and other.job.open for other in self._entries.values()
            )
            if not entry.job.open or (urgent and entry.request.index and not entry.request.urgent):
                raise _Interrupted
            spent = time.monotonic() - entry.started
            left = round(spent * (1 - share) / share, 1) if share > 0 else None
            self._update(entry, progress=share, seconds_left=left, **fields)

    def _update(self, entry: _Entry, **fields: Any) -> None:
        with self._changed:
            if entry.job.open:
                entry.job = entry.job.model_copy(update=fields)

    def _finish(self, entry: _Entry, **fields: Any) -> None:
        with self._changed:
            if not entry.job.open:
                return
            self._update(entry, slide=None, seconds_left=None, **fields)
            self._changed.notify_all()
            ended = [e for e in self._entries.values() if not (e.job.open or e.running)]
            for old in ended[:-_FINISHED_KEPT]:
                self._store(self._entries.pop(old.job.id), forget=True)
            self._store(entry)

    def _store(self, entry: _Entry, *, forget: bool = False) -> None:
        if self._durable and entry.request.index:
            body = (
                None if forget else _Stored(job=entry.job, request=entry.request).model_dump_json()
            )
            self._backend.archive.catalog.put_document(_KIND, entry.job.id, body)


def _age(kept: _Stored) -> datetime:
    return kept.job.created


def _check_inside(paths: Sequence[str], roots: Sequence[str | Path]) -> None:
    for path in paths:
        full = "\0" not in path and Path(path).is_absolute()
        inside = full and any(map(Path(os.path.realpath(path)).is_relative_to, roots))
        if not (inside or (path.startswith(S3) and is_under(path, roots))):
            raise ForbiddenError(
                f"{path[:200]!r} is not a full path inside the server's slide folders, which "
                "`cbir-ray serve` takes as PATH or --slide-folder."
            )
