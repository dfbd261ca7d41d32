"""Which tasks get a worker, with stand-ins for the actors."""

import asyncio
from types import SimpleNamespace

import pytest
from ray.exceptions import ActorDiedError

from cbir_ray.models.status import Node
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.workers import pool as pools
from cbir_ray.serving.workers.pool import Pool, Ticket

NODE = Node(id="here", site="onprem", cpus=2, library=True, head=True)


class Actor:
    """Its work is a future, which the test settles."""

    def __init__(self):
        self.locate, self.prepare, self.progress = map(answering, ((NODE, 1), None, (0.0, "")))
        run = SimpleNamespace(remote=lambda work, threads: (work, work))
        self.run = SimpleNamespace(options=lambda **_: run)


def answering(value):
    return SimpleNamespace(remote=lambda *_: asyncio.sleep(0, value))


@pytest.fixture
def pool(monkeypatch, tmp_path):
    actors = SimpleNamespace(options=lambda **_: SimpleNamespace(remote=Actor))
    monkeypatch.setattr(pools, "_Actor", actors)
    monkeypatch.setattr(pools, "ray", SimpleNamespace(kill=lambda actor: None))
    return Pool(Settings(library=tmp_path), lambda node: None)


def submit(pool, group, *, background=False):
    work = asyncio.get_running_loop().create_future()
    ticket = Ticket(group, 0, frozenset(), False, background, 1)
    return work, asyncio.create_task(pool.run(ticket, work))


async def settle(pool):
    for _ in range(100):
        await asyncio.sleep(0)
        pool.adjust([NODE])
    return [worker.state for worker in pool.describe()], [t.ticket.group for t in pool.waiting]


def test_indexing_on_every_core_does_not_hold_up_other_work(pool):
    async def scenario():
        indexing = [submit(pool, "index", background=True) for _ in range(3)]
        assert await settle(pool) == (["busy", "busy"], ["index"])
        work, crop = submit(pool, "crop")
        assert await settle(pool) == (["busy", "busy", "busy"], ["index"])
        work.set_result(None)
        assert await crop == [work]
        assert await settle(pool) == (["busy", "busy", "idle"], ["index"])

        # The idle worker takes the place of one that dies.
        indexing[0][0].set_exception(ActorDiedError())
        assert await indexing[0][1] is None
        assert await settle(pool) == (["busy", "busy"], [])

    asyncio.run(scenario())


def test_cancelling_drops_waiting_tasks_and_ends_running_ones(pool, monkeypatch):
    monkeypatch.setattr(pools, "_GRACE_SECONDS", 0)

    async def scenario():
        outcomes = [submit(pool, "scan")[1] for _ in range(3)]
        submit(pool, "other")
        assert await settle(pool) == (["busy", "busy"], ["scan", "other"])
        pool.cancel("scan")
        assert await asyncio.gather(*outcomes) == [None] * 3
        assert await settle(pool) == (["busy"], [])

    asyncio.run(scenario())
