"""The actor that holds one replica of a shard."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from cbir_ray.catalog.records import Snapshot
from cbir_ray.index.files import IndexFiles
from cbir_ray.serving import sites
from cbir_ray.serving.serialisation import serialise, takes_serialised
from cbir_ray.serving.shards.scaling import Load

if TYPE_CHECKING:
    from cbir_ray.backend.archive import Work

_RUNNING = 4
"""The calls that run at once."""
_IN_HAND = 48
"""The calls that run or wait. Any more are refused as busy."""
THREADS = _IN_HAND + 4
"""A few are to spare, so that a full actor still answers its health checks."""


class Stamp(NamedTuple):
    """Names a version of a shard's slides, by the layout's epoch and the catalog's revision."""

    epoch: int
    revision: int


class Refusal(Enum):
    BEHIND = auto()
    """The actor has an older version of the slides: call again, and send them along."""
    RESHARDED = auto()
    """The caller's layout is out of date."""
    BUSY = auto()


class Health(NamedTuple):
    load: Load
    """Since the last check."""
    in_hand: int
    oldest_seconds: float
    cache_hits: int
    cache_misses: int


class SearchActor:
    """It starts empty, so that it learns of no slide before its site is known."""

    def __init__(self) -> None:
        self._epoch, self._held = -1, Stamp(-1, -1)
        self._syncing, self._counting = threading.Lock(), threading.Lock()
        self._turns = threading.Semaphore(_RUNNING)
        self._calls: dict[int, tuple[float, bool]] = {}
        self._spent = {False: 0.0, True: 0.0}
        self._checked = time.monotonic()

    def locate(self) -> sites.Process:
        return sites.this_process()

    @takes_serialised
    def prepare(self, files: IndexFiles, cache_bytes: int) -> None:
        from cbir_ray.backend.shard import Shard

        self._files, self._shard = files, Shard(files, cache_bytes)

    @takes_serialised
    def hold(self, epoch: int, slides: Snapshot) -> None:
        """Stage and load the shard's slides, and get ready to search them at full speed."""
        self._sync(epoch, slides)
        from cbir_ray.search.stages import warm

        warm(self._shard)
        self._files.tidy()

    @takes_serialised
    def run(
        self, stamp: Stamp, work: "Work[Any]", movable: bool, slides: Snapshot | None = None
    ) -> bytes | Refusal:
        if len(self._calls) >= _IN_HAND:
            return Refusal.BUSY
        if slides is not None:
            self._sync(stamp.epoch, slides)
        if stamp > self._held:
            return Refusal.BEHIND
        with self._counted(movable), self._turns:
            if stamp.epoch != self._epoch:
                return Refusal.RESHARDED
            result = work(self._shard)
        return serialise(result) if stamp.epoch == self._epoch else Refusal.RESHARDED

    def health(self) -> Health:
        with self._counting:
            now, spent = time.monotonic(), self._spent
            for started, movable in self._calls.values():
                spent[movable] += now - max(started, self._checked)
            oldest = min((started for started, _ in self._calls.values()), default=now)
            span = max(now - self._checked, 1e-3)
            self._checked, self._spent = now, {False: 0.0, True: 0.0}
        load, tiles = Load(sum(spent.values()) / span, spent[True] / span), self._shard.tiles
        return Health(load, len(self._calls), now - oldest, tiles.hits, tiles.misses)

    def _sync(self, epoch: int, slides: Snapshot) -> None:
        with self._syncing:
            if Stamp(epoch, slides.revision) > self._held:
                # First, so that work from the old layout that is still running gets thrown away.
                self._epoch = epoch
                self._shard.sync(slides)
                self._held = Stamp(epoch, slides.revision)

    @contextmanager
    def _counted(self, movable: bool) -> Iterator[None]:
        with self._counting:
            self._calls[threading.get_ident()] = time.monotonic(), movable
        try:
            yield
        finally:
            with self._counting:
                started, _ = self._calls.pop(threading.get_ident())
                self._spent[movable] += time.monotonic() - max(started, self._checked)
