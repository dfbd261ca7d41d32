"""A whole backend in this process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from cbir_ray.backend.archive import Archive, Gathered, T, Task, Work
from cbir_ray.backend.batch import Batch, Encoded, Progress
from cbir_ray.backend.cancellation import checkpoint
from cbir_ray.backend.context import Backend
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.index.files import IndexFiles
from cbir_ray.jobs.queue import Jobs
from cbir_ray.sessions.models import SessionModels
from cbir_ray.threads import cores, in_order

_CACHE_BYTES = 512 * 2**20


class OneShard:
    """Both `Shards` and `Workers`: one shard holds every slide, and threads do long work."""

    def __init__(self, files: IndexFiles) -> None:
        self._files, self._shard = files, Shard(files, _CACHE_BYTES)
        self._lock = threading.Lock()

    def ask(self, snapshot: Snapshot, slide: SlideRecord, work: Work[T]) -> T:
        return work(self._at(snapshot))

    def gather(self, snapshot: Snapshot, work: Work[T], origin: Origin = UNKNOWN) -> Gathered[T]:
        return Gathered([work(self._at(snapshot))], [])

    def run(self, snapshot: Snapshot, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        shard = self._at(snapshot)
        checkpoint(0)
        with closing(in_order(lambda task: task.work(shard), tasks, cores())) as results:
            for at, result in enumerate(results):
                yield at, result
                checkpoint((at + 1) / len(tasks))

    def encode(self, batches: Sequence[Batch], progress: Progress) -> Iterator[Encoded]:
        from cbir_ray.ingest.isolation import encode_isolated

        return encode_isolated(batches, self._files, progress, cores())

    def close(self) -> None:
        self._shard.close()

    def _at(self, snapshot: Snapshot) -> Shard:
        with self._lock:
            if self._shard.revision < snapshot.revision:
                self._shard.sync(snapshot)
        return self._shard


def local_backend(catalog: Catalog, files: IndexFiles, shard: OneShard) -> Backend:
    archive = Archive(catalog, files, catalog.snapshot, shard, shard)
    backend = Backend(archive, SessionModels(archive))
    return replace(backend, jobs=Jobs(backend))
