"""Hands long work to the pool, and tries again elsewhere when a worker is lost."""

import secrets
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ray

from cbir_ray.backend.archive import T, Task, Work
from cbir_ray.backend.batch import Batch, Encoded, Progress
from cbir_ray.catalog.records import Snapshot
from cbir_ray.errors import DamagedError, UnavailableError
from cbir_ray.index.files import IndexFiles
from cbir_ray.serving.remote import reaching
from cbir_ray.serving.serialisation import wrap
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.storage.file_server import find_depot
from cbir_ray.serving.storage.staging import Outbox, StagedFiles
from cbir_ray.serving.workers.pool import Ticket
from cbir_ray.serving.workers.worker_actor import Bench

_GLANCE_SECONDS = 0.25


class _Piece(NamedTuple):
    work: Callable[[Bench], Any]
    slides: frozenset[str]
    movable: bool
    attempts: int = 3


class RayWorkers:
    """The `Workers` of a server."""

    def __init__(self, supervisor: Any, settings: Settings, files: IndexFiles) -> None:
        self._supervisor, self._settings, self._files = supervisor, settings, files

    def run(self, snapshot: Snapshot, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        pieces = [
            _Piece(
                partial(_on_shard, replace(snapshot, slides={s.id: s for s in t.slides}), t.work),
                frozenset(slide.key for slide in t.slides),
                t.may_leave(snapshot),
            )
            for t in tasks
        ]
        with closing(self._finish(pieces)) as finished:
            for number, result in finished:
                if not result:
                    raise UnavailableError("A task's worker was lost each time that it was tried.")
                yield number, result[0]

    def encode(self, batches: Sequence[Batch], progress: Progress) -> Iterator[Encoded]:
        total, done, slide = sum(map(_size, batches)) or 1, 0, ""

        def watch(running: dict[int, tuple[float, str]]) -> None:
            nonlocal slide
            under_way = sum(share * _size(batches[n]) for n, (share, _) in running.items())
            slide = next((name for _, name in running.values() if name), slide)
            progress((done + under_way) / total, slide)

        with self._announced(batches):
            while batches:
                pieces = [
                    _Piece(partial(_encode, b), frozenset(), b.cloud, attempts=2) for b in batches
                ]
                # A batch that kills its worker is halved until the slide at fault stands alone.
                halves: list[Batch] = []
                with closing(self._finish(pieces, watch)) as finished:
                    for number, result in finished:
                        batch = batches[number]
                        if not result and len(sources := batch.sources) > 1:
                            halves += [batch._replace(sources=sources[n::2]) for n in (0, 1)]
                            continue
                        done += _size(batch)
                        lost = DamagedError("Its decoder crashed or hung, each time it was tried.")
                        yield self._received(*result[0]) if result else batch.failed(lost)
                batches = halves

    def _received(self, encoded: Encoded, files: dict[str, bytes]) -> Encoded:
        for name, data in files.items():
            with self._files.writing(name) as file:
                file.write(data)
        return encoded

    @contextmanager
    def _announced(self, batches: Sequence[Batch]) -> Iterator[None]:
        """Tell the depot of slides that the catalog lacks as yet, if other nodes may want them."""
        if not (self._settings.cloud or self._settings.storage):
            yield
            return
        depot, job = find_depot(self._settings), secrets.token_hex(8)
        paths = {order.path: batch.cloud for batch in batches for order in batch.sources}
        with reaching("depot"):
            ray.get(depot.expect.remote(job, paths), timeout=self._settings.deadline_seconds)
        try:
            yield
        finally:
            depot.expect.remote(job, {})

    def _finish(
        self,
        pieces: list[_Piece],
        watch: Callable[[dict[int, tuple[float, str]]], None] | None = None,
    ) -> Generator[tuple[int, list[Any] | None], None, None]:
        """Yield each piece's number with its result in a list, or None if no worker survived it."""
        settings, group = self._settings, secrets.token_hex(8)
        line, attempts = deque(range(len(pieces))), [0] * len(pieces)
        sent: dict[Any, int] = {}
        # Enough to keep every worker busy and show a backlog, but no more: work is read when sent.
        cores = ray.cluster_resources().get("CPU", 0)
        window = 2 * (int(cores) + 1 + settings.cloud * settings.cloud_workers)
        try:
            while line or sent:
                while line and len(sent) < window:
                    left, piece = len(line) + len(sent), pieces[number := line.popleft()]
                    ticket = Ticket(group, number, piece.slides, piece.movable, bool(watch), left)
                    work = ray.put(wrap(piece.work))
                    sent[self._supervisor.run_task.remote(ticket, [work])] = number
                for reply in ray.wait(list(sent), timeout=_GLANCE_SECONDS)[0]:
                    attempts[number := sent.pop(reply)] += 1
                    try:
                        result = self._fetch(reply)
                    except UnavailableError:
                        if attempts[number] == pieces[number].attempts:
                            raise
                        result = None
                    if result or attempts[number] == pieces[number].attempts:
                        yield number, result
                    else:
                        # The cloud may be what went wrong.
                        pieces[number] = pieces[number]._replace(movable=False)
                        line.appendleft(number)
                if watch:
                    watch(self._progress(group))
        finally:
            if sent:
                self._supervisor.cancel_tasks.remote(group)

    def _fetch(self, reply: Any) -> list[Any] | None:
        with reaching("pool of workers"):
            result = ray.get(reply)
            return (
                ray.get(list(result), timeout=self._settings.deadline_seconds) if result else None
            )

    def _progress(self, group: str) -> Any:
        try:
            with reaching("pool of workers"):
                asked = self._supervisor.task_progress.remote(group)
                return ray.get(asked, timeout=self._settings.deadline_seconds)
        except UnavailableError:
            return {}


def _size(batch: Batch) -> int:
    return sum(order.file_bytes for order in batch.sources)


def _on_shard(slides: Snapshot, work: Work[T], bench: Bench) -> T:
    bench.shard.sync(slides, searchable=False)
    return work(bench.shard)


def _encode(batch: Batch, bench: Bench) -> tuple[Encoded, dict[str, bytes]]:
    """Away from the library's node, the new index files travel back with the result."""
    from cbir_ray.ingest.encode import encode_batch

    if not isinstance(bench.files, StagedFiles):
        return encode_batch(batch, bench.files, bench.progress, bench.threads), {}
    with tempfile.TemporaryDirectory() as folder:
        outbox = Outbox(Path(folder), bench.files)
        encoded = encode_batch(batch, outbox, bench.progress, bench.threads)
        names = {name for slide in encoded.slides for name in slide.index_files}
        return encoded, {name: outbox.path(name).read_bytes() for name in names}
