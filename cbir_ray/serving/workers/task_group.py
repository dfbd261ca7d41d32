"""The tasks of one call, on their way through the pool of workers and back."""

import secrets
from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import ray

from cbir_ray.errors import UnavailableError
from cbir_ray.ingest.recovery import Running
from cbir_ray.serving.remote import POLL_SECONDS, reaching
from cbir_ray.serving.serialisation import serialise
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.workers.pool import Ticket
from cbir_ray.serving.workers.worker_actor import WorkerContext

T = TypeVar("T")


class PoolTask(NamedTuple, Generic[T]):
    work: Callable[[WorkerContext], T]
    slides: frozenset[str]
    """The keys of the slides that it reads. A worker prefers those that it has read before."""
    may_leave: bool
    attempts: int


class Lost:
    """Stands in for the result of a task whose worker died or hung on every attempt."""


class TaskGroup(Generic[T]):
    """Sends tasks a few at a time, and sends one again if its worker is lost."""

    def __init__(
        self,
        supervisor: Any,
        settings: Settings,
        tasks: Sequence[PoolTask[T]],
        *,
        background: bool = False,
    ) -> None:
        self._supervisor, self._settings = supervisor, settings
        self._tasks, self._background = tasks, background
        self._id = secrets.token_hex(8)
        self._unsent = deque(range(len(tasks)))
        self._sent: dict[Any, int] = {}
        self._failures = [0] * len(tasks)

    @property
    def share_done(self) -> float:
        return 1 - self._left / len(self._tasks)

    def results(self, watch: Callable[[], None]) -> Generator[tuple[int, T | Lost]]:
        """Yield each task's position and result as it finishes.

        `watch` is called several times a second. If it raises, or the generator is closed, the
        tasks that are left are cancelled.
        """
        # Enough to keep every worker busy and to show the pool a backlog. Sending more would only
        # fill Ray's object store.
        cores, settings = int(ray.cluster_resources().get("CPU", 0)), self._settings
        most_sent = 2 * (cores + 1 + settings.cloud * settings.cloud_workers)
        try:
            while self._left:
                while self._unsent and len(self._sent) < most_sent:
                    self._send_next()
                for reply in ray.wait(list(self._sent), timeout=POLL_SECONDS)[0]:
                    yield from self._receive(reply)
                watch()
        finally:
            if self._sent:
                self._supervisor.cancel_tasks.remote(self._id)

    def running(self) -> Running:
        """What the tasks that have a worker last reported."""
        try:
            with reaching("pool of workers"):
                asked = self._supervisor.task_progress.remote(self._id)
                running: Running = ray.get(asked, timeout=self._settings.deadline_seconds)
                return running
        except UnavailableError:
            return {}

    @property
    def _left(self) -> int:
        return len(self._unsent) + len(self._sent)

    def _send_next(self) -> None:
        left, number = self._left, self._unsent.popleft()
        task = self._tasks[number]
        # A second attempt stays on-prem, since the cloud may be what went wrong.
        may_leave = task.may_leave and not self._failures[number]
        ticket = Ticket(self._id, number, task.slides, may_leave, self._background, left)
        work = ray.put(serialise(task.work))
        self._sent[self._supervisor.run_task.remote(ticket, [work])] = number

    def _receive(self, reply: Any) -> Generator[tuple[int, T | Lost]]:
        """Yield a task's result, or else put it back at the head of the line."""
        number = self._sent.pop(reply)
        last_attempt = self._failures[number] + 1 == self._tasks[number].attempts
        try:
            result = self._fetch(reply)
        except UnavailableError:
            if last_attempt:
                raise
            result = Lost()
        if isinstance(result, Lost) and not last_attempt:
            self._failures[number] += 1
            self._unsent.appendleft(number)
        else:
            yield number, result

    def _fetch(self, reply: Any) -> T | Lost:
        with reaching("pool of workers"):
            if not (references := ray.get(reply)):
                return Lost()
            result: T = ray.get(references[0], timeout=self._settings.deadline_seconds)
            return result
