"""Which shard holds each slide, and which actors serve each shard."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.models.status import Site
from cbir_ray.serving.settings import Settings


class Part(NamedTuple):
    """Names one shard. Either all of its slides may go to the cloud, or it stays on-prem."""

    cloud: bool
    number: int

    def __str__(self) -> str:
        return f"{'anywhere' if self.cloud else 'onprem'}-{self.number}"


class Split(NamedTuple):
    """How many shards there are of each kind. With no cloud shards, every slide stays on-prem."""

    onprem: int
    cloud: int

    @property
    def parts(self) -> list[Part]:
        counts = {False: self.onprem, True: self.cloud}
        return [Part(cloud, n) for cloud, count in counts.items() for n in range(count)]

    def part_of(self, slide: SlideRecord) -> Part:
        cloud = bool(self.cloud) and slide.cloud
        return Part(cloud, jump_hash(slide.id, self.cloud if cloud else self.onprem))


class Route(NamedTuple):
    """A warm search actor."""

    id: str
    site: Site
    actor: Any


class Layout(NamedTuple):
    """What a caller needs to reach the shards."""

    version: int
    epoch: int
    """Grows with each new `split`."""
    split: Split
    routes: Mapping[Part, Sequence[Route]]


def jump_hash(name: str, buckets: int) -> int:
    """Lamping and Veach's consistent hash: a new bucket takes its share, and nothing else moves."""
    key = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())
    bucket, ahead = 0, 0
    while ahead < buckets:
        bucket, key = ahead, (key * 2862933555777941757 + 1) % 2**64
        ahead = int((bucket + 1) * 2**31 / ((key >> 33) + 1))
    return bucket


@lru_cache(maxsize=2)
def cut(snapshot: Snapshot, split: Split) -> Mapping[Part, Snapshot]:
    """Give each shard a snapshot that says nothing of any other's slides."""
    slides: dict[Part, dict[str, SlideRecord]] = {part: {} for part in split.parts}
    for slide in snapshot.slides.values():
        slides[split.part_of(slide)][slide.id] = slide
    return {part: replace(snapshot, slides=own) for part, own in slides.items()}


def choose_split(snapshot: Snapshot, settings: Settings, now: Split | None) -> Split:
    """Follow the library's size. Shards merge only once they are half empty, so as not to flap."""

    def count(cloud: bool, current: int) -> int:
        own = [s for s in snapshot.slides.values() if (settings.cloud and s.cloud) == cloud]
        if not own:
            return 0
        filled = sum(slide.points for slide in own) / settings.shard_cells
        steady = min(max(current, math.ceil(filled)), math.ceil(2 * filled))
        return settings.shards or max(1, min(steady, len(own)))

    now = now or Split(0, 0)
    return Split(max(1, count(False, now.onprem)), count(True, now.cloud))


class Follower(NamedTuple):
    """A process that calls the shards."""

    role: str
    pid: int
