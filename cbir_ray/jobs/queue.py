"""Runs long calls in the background, in turn."""

import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from cbir_ray import limits
from cbir_ray.backend.cancellation import Cancelled
from cbir_ray.backend.context import Backend
from cbir_ray.errors import NotFoundError, UnavailableError
from cbir_ray.jobs.kinds import KINDS, JobWork
from cbir_ray.models.base import Model
from cbir_ray.models.jobs import Job, JobRequest
from cbir_ray.models.problem import Problem

_DOCUMENT = "job"
_FINISHED_KEPT = 100


class _Stored(Model):
    job: Job
    request: JobRequest


@dataclass(eq=False)
class _Entry:
    job: Job
    work: JobWork
    running: bool = False
    started: float = 0
    thread: threading.Thread = field(init=False)

    @property
    def urgent(self) -> bool:
        return self.work.request.urgent


class Jobs:
    """Jobs take turns within their kind's lane, and urgent ones go first.

    With `roots`, only paths inside them are indexed. With `durable`, indexing jobs are kept in the
    catalog, and those that an earlier process left open go on.
    """

    def __init__(
        self,
        backend: Backend,
        roots: Sequence[str | Path] | None = None,
        *,
        durable: bool = False,
    ) -> None:
        self._backend, self._roots, self._durable = backend, roots, durable
        self._entries: dict[str, _Entry] = {}
        self._changed = threading.Condition()
        bodies = backend.archive.catalog.documents(_DOCUMENT).values() if durable else ()
        with self._changed:
            for kept in sorted(map(_Stored.model_validate_json, bodies), key=_age):
                self._add(_Entry(kept.job, self._work_for(kept.request, kept.job.author)))

    def submit(self, request: JobRequest, user: str | None) -> Job:
        work = self._work_for(request, user)
        work.check()
        job = Job(
            id=secrets.token_hex(8), kind=request.kind, created=datetime.now(UTC), author=user
        )
        with self._changed:
            if sum(entry.job.open for entry in self._entries.values()) >= limits.MAX_OPEN_JOBS:
                raise UnavailableError(
                    f"{limits.MAX_OPEN_JOBS} jobs are already open: wait for one, or cancel one."
                )
            entry = _Entry(job, work)
            self._store(entry)
            self._add(entry)
        return job

    def get(self, job: str) -> Job:
        return self._entry(job).job

    def listing(self) -> list[Job]:
        results = dict.fromkeys(kind.result_field for kind in KINDS.values())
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

    def _work_for(self, request: JobRequest, user: str | None) -> JobWork:
        return KINDS[request.kind](replace(self._backend, user=user), request, self._roots)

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
                self._run(entry)
            except Exception as error:
                self._finish(entry, state="failed", error=Problem.of(error))
            finally:
                with self._changed:
                    entry.running = False
                    self._changed.notify_all()

    def _run(self, entry: _Entry) -> None:
        try:
            result = entry.work.run(partial(self._report, entry))
        except Cancelled:
            entry.work.stopped()
            # Unless it was cancelled for good, it has stepped aside and awaits another turn.
            self._update(entry, state="waiting", seconds_left=None)
        else:
            self._finish(entry, state="done", progress=1.0, **{entry.work.result_field: result})

    def _await_turn(self, entry: _Entry) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: not entry.job.open or self._may_start(entry))
            entry.running, entry.started = entry.job.open, time.monotonic()
            self._update(entry, state="running", progress=0.0)
            return entry.running

    def _may_start(self, entry: _Entry) -> bool:
        lane, width = self._lane_of(entry), entry.work.lane.width
        line = sorted((e for e in lane if e.job.open), key=lambda e: not e.urgent)
        return entry in line[:width] and sum(other.running for other in lane) < width

    def _lane_of(self, entry: _Entry) -> list[_Entry]:
        return [other for other in self._entries.values() if other.work.lane == entry.work.lane]

    def _report(
        self, entry: _Entry, share: float, *, slide: str | None = None, so_far: Model | None = None
    ) -> None:
        with self._changed:
            urgent = any(other.urgent and other.job.open for other in self._lane_of(entry))
            if not entry.job.open or (urgent and not entry.urgent):
                raise Cancelled
            spent = time.monotonic() - entry.started
            left = round(spent * (1 - share) / share, 1) if share > 0 else None
            self._update(entry, progress=share, seconds_left=left, slide=slide)
            if so_far:
                self._update(entry, **{entry.work.result_field: so_far})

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
        if self._durable and entry.work.survives_restart:
            stored = _Stored(job=entry.job, request=entry.work.request)
            body = None if forget else stored.model_dump_json()
            self._backend.archive.catalog.put_document(_DOCUMENT, entry.job.id, body)


def _age(kept: _Stored) -> datetime:
    return kept.job.created
