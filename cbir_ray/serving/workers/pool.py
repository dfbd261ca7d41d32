"""The retrieval paper's master: a pool of tasks that idle workers pull.

It runs inside the supervisor. Callers reach it through `task_group`.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from cbir_ray.index.files import IndexFiles
from cbir_ray.ingest.watchdog import TICK_SECONDS
from cbir_ray.models import status
from cbir_ray.serving import sites
from cbir_ray.serving.remote import actor_class
from cbir_ray.serving.serialisation import serialise
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.workers.worker_actor import WorkerActor

_GRACE_SECONDS = 2
"""How long a cancelled task may run on before its worker is killed. Most end well before."""
_STALL_SECONDS = 600
"""How long a task may go without reporting progress before its worker is killed."""
_Actor = actor_class(WorkerActor, max_concurrency=2)


class Ticket(NamedTuple):
    """What the pool knows of a task."""

    group: str
    number: int
    slides: frozenset[str]
    may_leave: bool
    """Whether it may run in the cloud."""
    background: bool
    """True for indexing, which gives way to work that someone is waiting for."""
    left: int
    """The tasks left in its group. With few, each gets more threads."""


@dataclass(eq=False)
class _Task:
    ticket: Ticket
    work: Any
    outcome: asyncio.Future[list[Any] | None]
    progress: tuple[float, str] = (0.0, "")
    give_up_at: float = float("inf")


@dataclass(eq=False)
class _Worker:
    actor: Any
    node: status.Node | None
    """None for a cloud worker until Ray has placed it."""
    pid: int | None = None
    task: _Task | None = None
    staged: set[str] = field(default_factory=set)
    """The keys of the slides that it has read, and so has on its disk or in its cache."""

    @property
    def site(self) -> status.Site:
        return self.node.site if self.node else "cloud"

    @property
    def indexing(self) -> bool:
        return self.task is not None and self.task.ticket.background


class Pool:
    """Each on-prem core gets a worker when there is work. A longer backlog recruits the cloud."""

    def __init__(self, settings: Settings, files_for: Callable[[status.Node], IndexFiles]) -> None:
        self._settings, self._files_for = settings, files_for
        self._workers: dict[_Worker, asyncio.Task[None]] = {}
        self._arrived = asyncio.Event()
        self._calm_at = time.monotonic()
        self.waiting: list[_Task] = []
        self.finished: Counter[status.Site] = Counter()

    async def run(self, ticket: Ticket, work: Any) -> list[Any] | None:
        """Return a reference to the result in a list, or None if the worker was lost."""
        task = _Task(ticket, work, asyncio.get_running_loop().create_future())
        self.waiting.append(task)
        self._arrived.set()
        return await task.outcome

    def progress(self, group: str) -> dict[int, tuple[float, str]]:
        return {task.ticket.number: task.progress for task in self._running(group)}

    def cancel(self, group: str) -> None:
        for task in [task for task in self.waiting if task.ticket.group == group]:
            self.waiting.remove(task)
            task.outcome.set_result(None)
        for task in self._running(group):
            task.give_up_at = time.monotonic() + _GRACE_SECONDS

    def adjust(self, nodes: list[status.Node]) -> None:
        """Start the workers that the backlog calls for. Each ends by itself once it is idle."""
        self._workers = {worker: life for worker, life in self._workers.items() if not life.done()}
        unclaimed = len(self.waiting) - sum(
            w.site == "onprem" and not w.task for w in self._workers
        )
        onprem = [node for node in nodes if node.site == "onprem"]
        # If no on-prem node offers a core, the library's node still gets one worker.
        bare = not any(node.cpus for node in onprem)
        for node in onprem:
            room = int(node.cpus or (bare and node.library)) - len(self._on(node))
            if room == 0 and self._on(node) and self._is_held_up_by_indexing():
                room = 1
            for _ in range(min(unclaimed, room)):
                self._start(node, {**sites.on_node(node), "num_cpus": 0})
                unclaimed -= 1
        self._recruit(min(unclaimed, sum(task.ticket.may_leave for task in self.waiting)))

    def describe(self) -> list[status.Worker]:
        return [
            status.Worker(
                state="busy" if worker.task else "idle" if worker.pid else "starting",
                site=worker.site,
                node=worker.node and worker.node.id,
                pid=worker.pid,
            )
            for worker in self._workers
        ]

    def _running(self, group: str) -> list[_Task]:
        return [w.task for w in self._workers if w.task and w.task.ticket.group == group]

    def _on(self, node: status.Node | None) -> list[_Worker]:
        return [worker for worker in self._workers if worker.node == node]

    def _is_held_up_by_indexing(self) -> bool:
        """A slide can take minutes to encode, which a heat map or a crop should not wait for."""
        onprem = [worker for worker in self._workers if worker.site == "onprem"]
        someone_waits = any(not task.ticket.background for task in self.waiting)
        return someone_waits and all(worker.indexing for worker in onprem)

    def _may_take(self, worker: _Worker, ticket: Ticket) -> bool:
        if worker.site == "cloud":
            return ticket.may_leave
        # Indexing gets one worker for each core, so a worker beyond those stays free for the rest.
        cores = max(1, int(worker.node.cpus)) if worker.node else 1
        return not ticket.background or sum(w.indexing for w in self._on(worker.node)) < cores

    def _recruit(self, backlog: int) -> None:
        settings, cloud = self._settings, [w for w in self._workers if w.site == "cloud"]
        if backlog <= 0:
            self._calm_at = time.monotonic()
            for worker in [worker for worker in cloud if not worker.node]:
                ray.kill(worker.actor)
        elif settings.cloud and time.monotonic() - self._calm_at > settings.scale_up_seconds:
            spare = sum(not worker.task for worker in cloud)
            for _ in range(min(backlog - spare, settings.cloud_workers - len(cloud))):
                self._start(None, {**sites.CLOUD, "num_cpus": 1})

    def _start(self, node: status.Node | None, options: dict[str, Any]) -> None:
        worker = _Worker(_Actor.options(**options).remote(), node)
        self._workers[worker] = asyncio.create_task(self._live(worker))

    async def _live(self, worker: _Worker) -> None:
        settings = self._settings
        try:
            async with asyncio.timeout(settings.deadline_seconds if worker.node else None):
                node, pid = await worker.actor.locate.remote()
            async with asyncio.timeout(settings.deadline_seconds):
                files = self._files_for(node)
                await worker.actor.prepare.remote(serialise(files, settings.cache_mb * 2**20))
            worker.node, worker.pid = node, pid
            while True:
                async with asyncio.timeout(settings.scale_down_seconds):
                    worker.task = task = await self._pull(worker)
                threads = max(1, int(node.cpus) // task.ticket.left) if node.site == "onprem" else 1
                task.outcome.set_result(await self._attend(worker, task, threads))
                self.finished[node.site] += 1
                worker.task = None
                worker.staged |= task.ticket.slides
        except (RayError, TimeoutError):
            pass
        finally:
            ray.kill(worker.actor)
            if worker.task:
                worker.task.outcome.set_result(None)
                worker.task = None
                # Indexing that had to wait for a core may now go to another worker.
                self._arrived.set()

    async def _pull(self, worker: _Worker) -> _Task:
        while not (allowed := [t for t in self.waiting if self._may_take(worker, t.ticket)]):
            self._arrived.clear()
            await self._arrived.wait()

        # Scans go first, but indexing keeps one worker, or a steady stream of them would stop it.
        indexing = any(other.indexing for other in self._workers)
        prefer_background = not indexing and len(self._workers) > 1

        def order(task: _Task) -> tuple[bool, bool, bool]:
            ticket = task.ticket
            return (
                ticket.background != prefer_background,
                ticket.may_leave,
                ticket.slides.isdisjoint(worker.staged),
            )

        self.waiting.remove(task := min(allowed, key=order))
        return task

    async def _attend(self, worker: _Worker, task: _Task, threads: int) -> list[Any]:
        """Wait for a task, and raise `TimeoutError` if it is cancelled or hangs."""
        done, result = worker.actor.run.options(num_returns=2).remote(task.work, serialise(threads))
        ended, moved_at = asyncio.ensure_future(done), time.monotonic()
        try:
            while not (await asyncio.wait([ended], timeout=TICK_SECONDS))[0]:
                async with asyncio.timeout(self._settings.deadline_seconds):
                    progress = await worker.actor.progress.remote()
                if progress != task.progress:
                    task.progress, moved_at = progress, time.monotonic()
                if time.monotonic() > min(task.give_up_at, moved_at + _STALL_SECONDS):
                    raise TimeoutError
        finally:
            ended.cancel()
        # The task's own error travels in `result`.
        if (error := ended.exception()) and not isinstance(error, RayTaskError):
            raise error
        return [result]
