"""The actor that does long work: encoding slides and scanning their pixels."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from cbir_ray.index.files import IndexFiles
from cbir_ray.ingest.watchdog import Watchdog, ticks_allowed
from cbir_ray.serving import sites
from cbir_ray.serving.serialisation import takes_serialised

if TYPE_CHECKING:
    from cbir_ray.backend.shard import Shard

_NICENESS = 10


class WorkerContext(NamedTuple):
    """What a worker lends to one task."""

    shard: "Shard"
    files: IndexFiles
    progress: Callable[[float, str], None]
    threads: int


class WorkerActor:
    """It runs one task at a time, and answers `progress` beside it."""

    def __init__(self) -> None:
        self._progress = (0.0, "")
        self._watchdog = Watchdog()

    def locate(self) -> sites.Process:
        return sites.this_process()

    @takes_serialised
    def prepare(self, files: IndexFiles, cache_bytes: int) -> None:
        from cbir_ray.backend.shard import Shard

        self._files, self._shard = files, Shard(files, cache_bytes)
        files.tidy()

    @takes_serialised
    def run(self, task: Callable[[WorkerContext], Any], threads: int) -> tuple[None, Any]:
        """Return two objects, so that the pool can wait for the first and pass the second on."""
        # Workers reserve no on-prem cores: they take the time that searches leave. On Linux this
        # sets the priority of one thread, and of those that it starts.
        os.setpriority(os.PRIO_PROCESS, 0, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
        self._progress = (0.0, "")
        return None, task(WorkerContext(self._shard, self._files, self._report, threads))

    def progress(self) -> tuple[float, str]:
        """The pool asks this once a tick. It raises `TimeoutError` if a decoder has hung."""
        if self._watchdog.tick(ticks_allowed()):
            raise TimeoutError
        return self._progress

    def _report(self, share: float, slide: str) -> None:
        self._progress = (share, slide)
