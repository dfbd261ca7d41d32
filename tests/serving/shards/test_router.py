"""Where a query's work is sent, with search actors that run in this process."""

import queue
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ray.exceptions import ActorDiedError

from cbir_ray.errors import UnavailableError
from cbir_ray.serving.serialisation import serialise
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards import router
from cbir_ray.serving.shards.layout import Layout, Route, Split
from cbir_ray.serving.shards.search_actor import SearchActor
from cbir_ray.serving.timings import Timings
from load_tests.servers import eventually
from tests.serving.slides import PRIVATE, PURPLE_CELL, SHARED, places


class Actor:
    """It keeps what it is sent. A call's reply is a function, which `ray.get` calls."""

    def __init__(self, files):
        self._actor, self.received, self.dead = SearchActor(), [], False
        self._actor.prepare(serialise(files, 2**20))
        self.run = SimpleNamespace(remote=lambda *payloads: lambda: self._run(payloads))

    def _run(self, payloads):
        if self.dead:
            raise ActorDiedError
        self.received += payloads
        return self._actor.run(*payloads)


@pytest.fixture
def sites(library, monkeypatch):
    """Route the library's searches, with the shared shard's only live replica in the cloud."""
    archive, split = library.backend.archive, Split(1, 1)
    private, dead, cloud = (Actor(archive.files) for _ in range(3))
    dead.dead = True
    routes = [
        [Route("a", "onprem", private)],
        [Route("b", "onprem", dead), Route("c", "cloud", cloud)],
    ]
    layout = Layout(1, 1, split, dict(zip(split.parts, routes, strict=True)))

    def follow(follower, version, tally):
        return lambda: threading.Event().wait() if version else layout

    supervisor = SimpleNamespace(follow=SimpleNamespace(remote=follow))
    monkeypatch.setattr(router, "ray", SimpleNamespace(get=lambda reply, timeout: reply()))

    def route(**fields):
        settings = Settings(library=library.path, **fields)
        shards = router.Router(supervisor, "ingress", settings, Timings())
        library.backend = replace(library.backend, archive=replace(archive, shards=shards))
        return cloud

    return route


def test_a_private_query_is_incomplete_rather_than_sent_to_the_cloud(library, sites):
    cloud = sites()
    answer = library.query("secret-0", PURPLE_CELL)
    assert cloud.received == []
    assert {hit.slide for hit in answer.hits} <= set(PRIVATE)
    assert {name for gap in answer.missing for name in gap.slides} == set(SHARED)


def test_an_allowed_query_goes_round_a_dead_replica_and_sends_bytes_with_no_name(library, sites):
    within = {"slide": ["secret-1", "open-1"]}
    wanted = places(library.query("secret-0", PURPLE_CELL, within=within))
    cloud = sites(private_queries_in_cloud=True)
    assert places(library.query("secret-0", PURPLE_CELL, within=within)) == wanted
    assert {type(payload) for payload in cloud.received} == {bytes}
    assert b"open-1" in b"".join(cloud.received)
    assert b"secret" not in b"".join(cloud.received)


def test_a_router_is_not_ready_while_its_supervisor_is_lost(monkeypatch):
    replies, split = queue.Queue(), Split(1, 0)
    layout = Layout(1, 1, split, {split.parts[0]: [Route("a", "onprem", None)]})

    def get(asked, timeout):
        if (reply := replies.get()) is ActorDiedError:
            raise reply
        return reply

    def is_ready():
        try:
            shards.check_ready()
        except UnavailableError:
            return False
        return True

    monkeypatch.setattr(router, "ray", SimpleNamespace(get=get))
    supervisor = SimpleNamespace(follow=SimpleNamespace(remote=lambda *_: None))
    shards = router.Router(supervisor, "ingress", Settings(), Timings())
    for reply in (layout, ActorDiedError, layout):
        replies.put(reply)
        eventually(lambda reply=reply: is_ready() == (reply is layout))
