"""Sends work to one replica of each shard, and goes round those that fail."""

import os
import random
import threading
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from cbir_ray.backend.archive import Gathered, T, Work
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.errors import CbirError, UnavailableError
from cbir_ray.models.hits import Missing
from cbir_ray.serving.remote import POLL_SECONDS
from cbir_ray.serving.serialisation import deserialise, serialise
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.layout import Follower, Layout, Part, Route, cut
from cbir_ray.serving.shards.search_actor import Refusal, Stamp
from cbir_ray.serving.timings import Timings


class BusyError(UnavailableError):
    """Every replica of a shard has a full queue."""


class _ReshardedError(Exception):
    pass


@dataclass
class _Call:
    """One piece of work on its way to one shard."""

    part: Part
    slides: Snapshot
    stamp: Stamp
    work: Work[Any]
    movable: bool
    """Whether it may run in the cloud."""
    route: Route | None = None
    reply: Any = None
    tried: set[str] = field(default_factory=set)
    busy: bool = False

    @property
    def payload(self) -> bytes:
        return serialise(self.stamp, self.work, self.movable)


class Router:
    """The `Shards` of a server. A thread follows the supervisor's layout."""

    def __init__(self, supervisor: Any, role: str, settings: Settings, timings: Timings) -> None:
        self.follower = Follower(role, os.getpid())
        self._supervisor, self._settings, self._timings = supervisor, settings, timings
        self._layout: Layout | None = None
        self._supervisor_lost = False
        self._changed = threading.Condition()
        self._in_hand: Counter[str] = Counter()
        threading.Thread(target=self._follow, daemon=True).start()

    def ask(self, snapshot: Snapshot, slide: SlideRecord, work: Work[T]) -> T:
        # Always on-prem, where the slide's pixels need no staging and its tiles are cached.
        results, missing = self._run(snapshot, work, slide, movable=False)
        if missing:
            raise UnavailableError(f"Slide {slide.id!r} is out of reach. {missing[0].reason}")
        return results[0]

    def gather(self, snapshot: Snapshot, work: Work[T], origin: Origin = UNKNOWN) -> Gathered[T]:
        movable = origin.may_leave(snapshot) or self._settings.private_queries_in_cloud
        return self._run(snapshot, work, None, movable=movable)

    def check_ready(self) -> None:
        if self._supervisor_lost:
            # The search actors end with it, so the last layout names only dead ones.
            raise UnavailableError("The supervisor is restarting.")
        layout = self._layout
        for part in layout.split.parts if layout else [Part(False, 0)]:
            if not any(route.site == "onprem" for route in self._routes(part)):
                raise UnavailableError(f"Shard {part} has no warm search actor on-prem yet.")

    def _follow(self) -> None:
        while True:
            version = self._layout.version if self._layout else None
            try:
                asked = self._supervisor.follow.remote(
                    self.follower, version, self._timings.tally()
                )
                layout = ray.get(asked, timeout=self._settings.deadline_seconds)
            except RayError:
                self._supervisor_lost = True
                time.sleep(POLL_SECONDS)
                continue
            with self._changed:
                self._layout, self._supervisor_lost = layout or self._layout, False
                self._changed.notify_all()

    def _routes(self, part: Part) -> Iterable[Route]:
        return self._layout.routes.get(part, ()) if self._layout else ()

    def _run(
        self, snapshot: Snapshot, work: Work[T], only: SlideRecord | None, *, movable: bool
    ) -> Gathered[T]:
        deadline, stale = time.monotonic() + self._settings.deadline_seconds, None
        name = getattr(getattr(work, "func", work), "__name__", "work").lstrip("_")
        with self._timings.stage(f"shards.{name}"):
            while True:
                layout = self._layout_after(stale)
                shards = cut(snapshot, layout.split)
                parts = (
                    [layout.split.part_of(only)]
                    if only
                    else [p for p in shards if shards[p].slides]
                )
                stamp = Stamp(layout.epoch, snapshot.revision)
                calls = [_Call(p, shards[p], stamp, work, movable and p.cloud) for p in parts]
                try:
                    return self._collect(calls, deadline)
                except _ReshardedError:
                    stale = layout.epoch
                finally:
                    for call in calls:
                        self._settle(call)

    def _layout_after(self, epoch: int | None) -> Layout:
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._layout and self._layout.epoch != epoch, self._settings.silence_seconds
            ):
                raise UnavailableError("The search actors are starting: try again shortly.")
            assert self._layout
            return self._layout

    def _collect(self, calls: list[_Call], deadline: float) -> Gathered[Any]:
        gathered: Gathered[Any] = Gathered([], [])
        for call in calls:
            self._send_elsewhere(call)
        for call in calls:
            try:
                gathered.results.append(self._receive(call, deadline))
            except BusyError:
                raise
            except UnavailableError as error:
                gathered.missing.append(Missing(reason=str(error), slides=list(call.slides.slides)))
        return gathered

    def _send_elsewhere(self, call: _Call) -> None:
        """Send the call to the least busy replica that may have it and has not been tried."""
        self._settle(call)
        routes = [
            route
            for route in self._routes(call.part)
            if route.id not in call.tried and (call.movable or route.site == "onprem")
        ]
        if routes:
            with self._changed:
                call.route = min(
                    routes, key=lambda r: (self._in_hand[r.id], r.site != "onprem", random.random())
                )
                self._in_hand[call.route.id] += 1
            call.tried.add(call.route.id)
            call.reply = call.route.actor.run.remote(call.payload)

    def _settle(self, call: _Call) -> None:
        """Stop counting the call against the replica that it was sent to."""
        if call.route:
            with self._changed:
                self._in_hand -= Counter([call.route.id])
            call.route = None

    def _receive(self, call: _Call, deadline: float) -> Any:
        while route := call.route:
            try:
                reply = ray.get(call.reply, timeout=POLL_SECONDS)
            except GetTimeoutError:
                if time.monotonic() > deadline:
                    raise UnavailableError(f"Shard {call.part} did not answer in time.") from None
                if route in self._routes(call.part):
                    continue
            except RayTaskError as error:
                raise (error.cause if isinstance(error.cause, CbirError) else error) from None
            except RayError:
                pass
            else:
                if reply is Refusal.RESHARDED:
                    raise _ReshardedError
                if reply is Refusal.BEHIND:
                    call.reply = route.actor.run.remote(call.payload, serialise(call.slides))
                    continue
                if reply is not Refusal.BUSY:
                    return deserialise(reply)[0]
                call.busy = True
            self._send_elsewhere(call)
        if self._layout and self._layout.epoch != call.stamp.epoch:
            raise _ReshardedError
        if call.busy:
            raise BusyError("The search actors have too many calls in hand: try again shortly.")
        where = "" if call.movable else " on-prem"
        raise UnavailableError(f"Shard {call.part} has no live search actor{where} just now.")
