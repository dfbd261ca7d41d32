"""The order in which replicas come and go, with stand-ins for the actors."""

import itertools

import pytest

from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards import replica_set
from cbir_ray.serving.shards.scaling import Load


class Placed:
    """A replica that serves at once: on-prem while there is room, or in the cloud if it may."""

    gone, route = False, None

    def __init__(self, part, options, others):
        self.part, self.created, self.load = part, len(others), Load()
        self.pinned = "fallback_strategy" not in options
        room = sum(other.site == "onprem" for other in others) < 3
        self.site = "onprem" if room else None if self.pinned else "cloud"
        self.process = self.serving = self.site is not None
        self.staying = True

    def release(self):
        self.staying = self.serving = False


@pytest.fixture
def under(library, monkeypatch):
    """Put a load on every shard for a while, and list each shard's sites as they change."""
    settings = Settings(library=library.path, cloud=True, max_replicas=4, scale_down_seconds=5)
    actors, clock = replica_set.ReplicaSet(settings, None), itertools.count()
    monkeypatch.setattr(
        replica_set, "Replica", lambda part, to, *_: Placed(part, to, actors.replicas)
    )
    monkeypatch.setattr(replica_set, "monotonic", lambda: next(clock))

    def run(load, shard):
        seen = []
        for _ in range(50):
            for replica in actors.replicas:
                replica.load = load if str(replica.part) == shard else Load()
            actors.adjust(library.backend.archive.snapshot())
            seen.append([r.site for r in actors.replicas if r.staying and str(r.part) == shard])
        return [sites for sites, _ in itertools.groupby(seen)]

    return run


def test_the_cloud_is_taken_last_and_released_first(under):
    sites = ["onprem", "onprem", "cloud", "cloud"]
    assert under(Load(9, 9), "anywhere-0") == [sites[:n] for n in (1, 2, 3, 4)]
    assert under(Load(), "anywhere-0") == [sites[:n] for n in (4, 3, 2, 1)]


def test_a_private_shard_waits_for_room_onprem_whatever_its_load(under):
    assert under(Load(9, 9), "onprem-0")[-1] == ["onprem", "onprem", None]
