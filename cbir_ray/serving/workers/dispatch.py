"""Hands a server's long work, such as scans and indexing, to the pool of workers."""

import secrets
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ray

from cbir_ray.backend.archive import T, Task, Work
from cbir_ray.backend.batch import Batch, Encoded, Progress
from cbir_ray.backend.cancellation import checkpoint
from cbir_ray.catalog.records import Snapshot
from cbir_ray.errors import UnavailableError
from cbir_ray.index.files import IndexFiles
from cbir_ray.ingest.recovery import Fault, Running, encode_despite_faults
from cbir_ray.serving.remote import reaching
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.storage.file_server import find_file_server
from cbir_ray.serving.storage.staging import Outbox, StagedFiles
from cbir_ray.serving.workers.task_group import Lost, PoolTask, TaskGroup
from cbir_ray.serving.workers.worker_actor import WorkerContext

_TASK_ATTEMPTS = 3
_BATCH_ATTEMPTS = 2
"""Fewer than for other tasks, since a batch that is lost is tried again in halves."""


class RayWorkers:
    """The `Workers` of a server."""

    def __init__(self, supervisor: Any, settings: Settings, files: IndexFiles) -> None:
        self._supervisor, self._settings, self._files = supervisor, settings, files

    def run(self, snapshot: Snapshot, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        pooled = [_pool_task(snapshot, task) for task in tasks]
        group = TaskGroup(self._supervisor, self._settings, pooled)
        with closing(group.results(lambda: checkpoint(group.share_done))) as results:
            for at, result in results:
                if isinstance(result, Lost):
                    raise UnavailableError("A task's worker was lost each time that it was tried.")
                yield at, result

    def encode(self, batches: Sequence[Batch], progress: Progress) -> Iterator[Encoded]:
        with self._announced(batches):
            yield from encode_despite_faults(batches, self._attempt, progress)

    def _attempt(
        self, batches: Sequence[Batch], report: Callable[[Running], None]
    ) -> Generator[tuple[int, Encoded | Fault]]:
        pooled = [
            PoolTask(partial(_encode, batch), frozenset(), batch.cloud, _BATCH_ATTEMPTS)
            for batch in batches
        ]
        group = TaskGroup(self._supervisor, self._settings, pooled, background=True)
        with closing(group.results(lambda: report(group.running()))) as results:
            for at, result in results:
                if isinstance(result, Lost):
                    yield at, Fault("crashed or hung, each time that it was tried")
                else:
                    yield at, self._received(*result)

    def _received(self, encoded: Encoded, files: dict[str, bytes]) -> Encoded:
        for name, data in files.items():
            with self._files.writing(name) as file:
                file.write(data)
        return encoded

    @contextmanager
    def _announced(self, batches: Sequence[Batch]) -> Iterator[None]:
        """Let other nodes fetch these slides, which the catalog does not list yet."""
        if not (self._settings.cloud or self._settings.storage):
            yield
            return
        file_server, job = find_file_server(self._settings), secrets.token_hex(8)
        paths = {order.path: batch.cloud for batch in batches for order in batch.sources}
        with reaching("file server"):
            ray.get(file_server.expect.remote(job, paths), timeout=self._settings.deadline_seconds)
        try:
            yield
        finally:
            file_server.expect.remote(job, {})


def _pool_task(snapshot: Snapshot, task: Task[T]) -> PoolTask[T]:
    """The worker is told of the task's own slides, and of no others."""
    own = replace(snapshot, slides={slide.id: slide for slide in task.slides})
    work = partial(_on_shard, own, task.work)
    return PoolTask(work, frozenset(own.by_key), task.may_leave(snapshot), _TASK_ATTEMPTS)


def _on_shard(slides: Snapshot, work: Work[T], context: WorkerContext) -> T:
    context.shard.sync(slides, searchable=False)
    return work(context.shard)


def _encode(batch: Batch, context: WorkerContext) -> tuple[Encoded, dict[str, bytes]]:
    """Away from the library's node, the new index files travel back with the result."""
    from cbir_ray.ingest.encode import encode_batch

    if not isinstance(context.files, StagedFiles):
        return encode_batch(batch, context.files, context.progress, context.threads), {}
    with tempfile.TemporaryDirectory() as folder:
        outbox = Outbox(Path(folder), context.files)
        encoded = encode_batch(batch, outbox, context.progress, context.threads)
        names = {name for slide in encoded.slides for name in slide.index_files}
        return encoded, {name: outbox.path(name).read_bytes() for name in names}
