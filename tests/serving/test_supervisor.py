import asyncio
from collections import Counter

from cbir_ray.serving import sites, supervisor
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.layout import Follower, Layout, Part, Route, Split


def test_a_server_is_ready_only_once_its_ingress_knows_of_a_warm_replica(library, monkeypatch):
    monkeypatch.setattr(supervisor.ReplicaSet, "adjust", lambda *_: None)
    monkeypatch.setattr(supervisor, "_FOLLOW_SECONDS", 60)
    monkeypatch.setattr(sites, "live_nodes", list)
    ingress, split = Follower("ingress", 1), Split(1, 0)

    async def scenario():
        actor = object.__new__(supervisor.Supervisor)
        await actor.__init__(Settings(library=library.path))
        actor._replica_set.layout = Layout(1, 1, split, {Part(False, 0): []})
        assert not await actor.is_ready()
        actor._replica_set.layout = Layout(2, 1, split, {Part(False, 0): [Route("a", "onprem", 0)]})
        assert (await actor.follow(ingress, 1, Counter())).version == 2
        assert not await actor.is_ready()
        following = asyncio.create_task(actor.follow(ingress, 2, Counter()))
        await asyncio.sleep(0)
        assert await actor.is_ready()
        following.cancel()

    asyncio.run(scenario())
