"""The life of one search actor, as the supervisor sees it."""

import asyncio
import secrets
import time
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from cbir_ray.catalog.records import Snapshot
from cbir_ray.index.files import IndexFiles
from cbir_ray.models import status
from cbir_ray.serving.remote import actor_class, log
from cbir_ray.serving.serialisation import serialise
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards import search_actor
from cbir_ray.serving.shards.layout import Part, Route
from cbir_ray.serving.shards.scaling import Load
from cbir_ray.serving.shards.search_actor import Health, SearchActor, Stamp
from cbir_ray.serving.sites import Process

_CHECK_SECONDS = 0.5
_SMOOTHING = 0.3
_NOTICE_SECONDS = 2
"""Time for every caller to see that a replica has left the layout."""
_Actor = actor_class(SearchActor, max_concurrency=search_actor.THREADS)


class Replica:
    """It waits for a node, warms up, serves, and then drains or is given up for dead."""

    def __init__(
        self,
        part: Part,
        options: dict[str, Any],
        settings: Settings,
        files_for: Callable[[status.Node], IndexFiles],
    ) -> None:
        self.id, self.part, self.created = secrets.token_hex(4), part, time.monotonic()
        self.pinned = "fallback_strategy" not in options
        """Whether it can only be placed on-prem."""
        self.process: Process | None = None
        self.wanted: tuple[int, Snapshot] | None = None
        """The layout's epoch and the slides that it should hold."""
        self.held: Stamp | None = None
        """What it has loaded, or None until it is warm."""
        self.health = Health(Load(), 0, 0, 0, 0)
        self.load = Load()
        self.problem: str | None = None
        self._leaving: float | None = None
        self._settings = settings
        self._actor = _Actor.options(**options).remote()
        self._life = asyncio.create_task(self._live(files_for))

    @property
    def site(self) -> status.Site | None:
        return self.process.node.site if self.process else None

    @property
    def gone(self) -> bool:
        return self._life.done()

    @property
    def staying(self) -> bool:
        return self._leaving is None and not self.gone

    @property
    def route(self) -> Route | None:
        return Route(self.id, self.site, self._actor) if self.site and self.serving else None

    @property
    def serving(self) -> bool:
        return self.held is not None and self.staying

    def release(self) -> None:
        if self.held is None:
            self._life.cancel()
            ray.kill(self._actor)
        self._leaving = self._leaving or time.monotonic()

    def describe(self) -> status.Replica:
        state: Any = "serving" if self.held else "warming" if self.process else "waiting for a node"
        return status.Replica(
            shard=str(self.part),
            state=state if self.staying else "draining",
            site=self.site,
            node=self.process and self.process.node.id,
            pid=self.process and self.process.pid,
            slides=len(self.wanted[1].slides) if self.wanted else 0,
            load=round(self.load.total, 2),
            problem=self.problem,
        )

    async def _live(self, files_for: Callable[[status.Node], IndexFiles]) -> None:
        loading = None
        try:
            self.process = process = await self._actor.locate.remote()
            files, cache_bytes = files_for(process.node), self._settings.cache_mb * 2**20
            async with asyncio.timeout(self._settings.deadline_seconds):
                await self._actor.prepare.remote(serialise(files, cache_bytes))
            loading = asyncio.create_task(self._keep_loaded())
            await self._watch()
        except (RayError, TimeoutError) as error:
            cause = "stopped answering" if isinstance(error, TimeoutError) else "died"
            log.warning("A search actor of shard %s %s, and will be replaced.", self.part, cause)
        finally:
            ray.kill(self._actor)
            if loading:
                loading.cancel()

    async def _keep_loaded(self) -> None:
        while True:
            if self.wanted and self.held != (stamp := _stamp(*self.wanted)):
                try:
                    await self._actor.hold.remote(serialise(*self.wanted))
                    self.held, self.problem = stamp, None
                except RayTaskError as error:
                    self.problem = str(error.cause)
                    await asyncio.sleep(_NOTICE_SECONDS)
                except RayError:
                    return
            await asyncio.sleep(0.05)

    async def _watch(self) -> None:
        settings = self._settings
        while not self._drained():
            patience = settings.silence_seconds if self.held else settings.deadline_seconds
            async with asyncio.timeout(patience):
                self.health = await self._actor.health.remote()
            if self.health.oldest_seconds > 2 * settings.deadline_seconds:
                raise TimeoutError
            pairs = zip(self.load, self.health.load, strict=True)
            self.load = Load(*(old + _SMOOTHING * (new - old) for old, new in pairs))
            await asyncio.sleep(_CHECK_SECONDS)

    def _drained(self) -> bool:
        noticed = self._leaving is not None and time.monotonic() - self._leaving > _NOTICE_SECONDS
        return noticed and not self.health.in_hand


def _stamp(epoch: int, slides: Snapshot) -> Stamp:
    return Stamp(epoch, slides.revision)
