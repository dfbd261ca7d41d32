"""When a shard gains or loses a replica."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from cbir_ray.serving.settings import Settings

_MAX_REPLICAS = 8


class Load(NamedTuple):
    """Mean numbers of calls in hand."""

    total: float = 0
    movable: float = 0
    """The part of them that a cloud node would be allowed to take."""


class Change(Enum):
    ADD_ONPREM = auto()
    ADD_ANYWHERE = auto()
    """On-prem if there is room, and otherwise in the cloud."""
    RELEASE = auto()


@dataclass
class Scaler:
    """Decides for one shard, a replica at a time, once load has stayed high or low for a while."""

    settings: Settings
    _direction: int = 0
    _since: float = 0

    def decide(self, now: float, load: Load, replicas: int, in_cloud: int) -> Change | None:
        settings = self.settings
        needed = math.ceil(load.total / settings.replica_load)
        wanted = min(max(1, needed), settings.max_replicas or _MAX_REPLICAS)
        direction = (wanted > replicas) - (wanted < replicas)
        if direction != self._direction:
            self._direction, self._since = direction, now
        patience = settings.scale_up_seconds if direction > 0 else settings.scale_down_seconds
        if not direction or now - self._since < patience:
            return None
        self._since = now
        if direction < 0:
            return Change.RELEASE
        # A cloud replica is no help against queries that have to stay on-prem.
        useful = round(load.movable / settings.replica_load) > in_cloud
        return Change.ADD_ANYWHERE if useful else Change.ADD_ONPREM
