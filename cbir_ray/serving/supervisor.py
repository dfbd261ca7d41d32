"""The actor that starts, watches and ends the search actors and the workers."""

import asyncio
import contextlib
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from cbir_ray.catalog.catalog import Catalog
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.status import Cluster, Node
from cbir_ray.serving import sites
from cbir_ray.serving.backups import BackupSchedule
from cbir_ray.serving.remote import log
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.layout import Follower, Layout
from cbir_ray.serving.shards.replica_set import ReplicaSet
from cbir_ray.serving.storage.file_server import find_file_server
from cbir_ray.serving.storage.staging import StagedFiles
from cbir_ray.serving.timings import Tally
from cbir_ray.serving.workers.pool import Pool, Ticket

_STEP_SECONDS = 0.2
_NODES_SECONDS = 1
_FOLLOW_SECONDS = 1
_EXPIRY_SECONDS = 3600
_BACKUP_SECONDS = 60


class _Visit(NamedTuple):
    """What a follower said when it last asked for the layout."""

    time: float
    version: int | None
    tally: Tally


class Supervisor:
    """No query waits for it: each process that calls the shards follows its layout in a thread.

    The actors that it starts end with it, and are started afresh when Ray restarts it.
    """

    async def __init__(self, settings: Settings) -> None:  # type: ignore[misc]
        self._settings, self._catalog = settings, Catalog(settings.library)
        self._replica_set, self._pool = (
            ReplicaSet(settings, self._files_for),
            Pool(settings, self._files_for),
        )
        self._nodes: list[Node] = []
        self._followers: dict[Follower, _Visit] = {}
        self._changed = asyncio.Event()
        self._file_server: Any = None
        self._tidied: int | None = None
        self._backups = BackupSchedule(settings, self._catalog)
        self._loops = [
            asyncio.create_task(self._repeat(self._adjust, _STEP_SECONDS)),
            asyncio.create_task(self._repeat(self._count_nodes, _NODES_SECONDS)),
            asyncio.create_task(self._repeat(self._expire_sessions, _EXPIRY_SECONDS)),
            asyncio.create_task(self._repeat(self._back_up, _BACKUP_SECONDS)),
        ]

    async def follow(self, follower: Follower, version: int | None, tally: Tally) -> Layout | None:
        """Return the layout as soon as it is not `version`, or None after a while."""
        self._followers[follower] = _Visit(time.monotonic(), version, tally)
        if version == self._version:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _FOLLOW_SECONDS)
        return None if version == self._version else self._replica_set.layout

    async def tally_of_others(self, follower: Follower) -> Tally:
        return sum((v.tally for f, v in self._followers.items() if f != follower), Counter())

    async def is_ready(self) -> bool:
        """Whether every shard has a warm replica, and every process that calls it knows of one."""
        layout = self._replica_set.layout
        if not layout or not all(layout.routes.get(part) for part in layout.split.parts):
            return False
        return all(visit.version == layout.version for visit in self._live_followers().values())

    async def describe(self) -> Cluster:
        alive = list(self._live_followers())
        reads = self._replica_set.cache_reads()
        return Cluster(
            nodes=self._nodes,
            replicas=[replica.describe() for replica in self._replica_set.replicas],
            workers=self._pool.describe(),
            waiting_tasks=len(self._pool.waiting),
            finished_tasks=self._pool.finished,
            cache_hits=reads["hits"],
            cache_misses=reads["misses"],
            ingress_replicas=sum(follower.role == "ingress" for follower in alive),
            pids={"supervisor": os.getpid(), **dict(alive)},
        )

    async def run_task(self, ticket: Ticket, work: list[Any]) -> list[Any] | None:
        """`work` is a reference in a list, which Ray passes on without fetching it."""
        return await self._pool.run(ticket, work[0])

    async def task_progress(self, group: str) -> dict[int, tuple[float, str]]:
        return self._pool.progress(group)

    async def cancel_tasks(self, group: str) -> None:
        self._pool.cancel(group)

    @property
    def _version(self) -> int | None:
        return self._replica_set.layout.version if self._replica_set.layout else None

    def _live_followers(self) -> dict[Follower, _Visit]:
        recently = time.monotonic() - 3 * _FOLLOW_SECONDS
        return {who: visit for who, visit in self._followers.items() if visit.time > recently}

    async def _repeat(self, step: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            try:
                await step()
            except Exception:
                log.exception("The supervisor could not take a step, and will try again")
                await asyncio.sleep(5)
            await asyncio.sleep(seconds)

    async def _count_nodes(self) -> None:
        self._nodes = await asyncio.to_thread(sites.live_nodes)

    async def _expire_sessions(self) -> None:
        """Old sessions hold uploaded images, which have to go even if no one uses the server."""
        await asyncio.to_thread(self._catalog.forget_idle_sessions)

    async def _back_up(self) -> None:
        await asyncio.to_thread(self._backups.back_up_if_due)

    async def _adjust(self) -> None:
        snapshot, version = await asyncio.to_thread(self._catalog.snapshot), self._version
        self._replica_set.adjust(snapshot)
        self._pool.adjust(self._nodes)
        if self._version != version:
            self._changed.set()
            self._changed.clear()
        if self._settings.storage and snapshot.revision != self._tidied:
            self._tidied = snapshot.revision
            self._started_file_server().tidy.remote()

    def _started_file_server(self) -> Any:
        self._file_server = self._file_server or find_file_server(self._settings)
        return self._file_server

    def _files_for(self, node: Node) -> IndexFiles:
        if node.library:
            return IndexFiles.of_library(self._settings.library)
        return StagedFiles(self._settings, node.site, self._started_file_server())
