"""The actor that does long work: encoding slides and scanning their pixels."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from cbir_ray import limits
from cbir_ray.index.files import IndexFiles
from cbir_ray.serving import sites
from cbir_ray.serving.serialisation import takes_parcels

if TYPE_CHECKING:
    from cbir_ray.backend.shard import Shard

_NICENESS = 10


class Bench(NamedTuple):
    """What a worker lends to one task."""

    shard: "Shard"
    files: IndexFiles
    progress: Callable[[float, str], None]
    threads: int


class WorkerActor:
    """It runs one task at a time, and answers `progress` beside it."""

    def __init__(self) -> None:
        self._progress = (0.0, "")
        self._decoding: dict[object, float] = {}

    def locate(self) -> sites.Process:
        return sites.this_process()

    @takes_parcels
    def prepare(self, files: IndexFiles, cache_bytes: int) -> None:
        from cbir_ray.backend.shard import Shard

        self._files, self._shard = files, Shard(files, cache_bytes)
        files.tidy()

    @takes_parcels
    def run(self, task: Callable[[Bench], Any], threads: int) -> tuple[None, Any]:
        """Return two objects, so that the pool can wait for the first and pass the second on."""
        # Workers reserve no on-prem cores: they take the time that searches leave. On Linux this
        # sets the priority of one thread, and of those that it starts.
        os.setpriority(os.PRIO_PROCESS, 0, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
        self._progress = (0.0, "")
        return None, task(Bench(self._shard, self._files, self._report, threads))

    def progress(self) -> tuple[float, str]:
        """Raise `TimeoutError` if one call of a decoder has been under way for too long."""
        from cbir_ray.slides.watch import under_way

        now = time.monotonic()
        self._decoding = {call: self._decoding.get(call, now) for call in list(under_way)}
        if now - min(self._decoding.values(), default=now) > limits.MAX_DECODE_SECONDS:
            raise TimeoutError
        return self._progress

    def _report(self, share: float, slide: str) -> None:
        self._progress = (share, slide)
