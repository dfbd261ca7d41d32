"""What becomes of work when workers are lost. The pool is a stand-in, and all above it is real."""

from functools import partial
from types import SimpleNamespace

import pytest
from ray.exceptions import ActorDiedError, RayTaskError

from cbir_ray.backend.archive import Task
from cbir_ray.backend.batch import Batch, Encoded, Order
from cbir_ray.backend.cancellation import Cancelled, until, watched
from cbir_ray.backend.residency import NO_SLIDE
from cbir_ray.encoders.families import COLOUR_TEXTURE
from cbir_ray.errors import InvalidError, UnavailableError
from cbir_ray.index.files import IndexFiles
from cbir_ray.serving.serialisation import deserialise
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.workers import task_group
from cbir_ray.serving.workers.dispatch import RayWorkers


class Pool:
    """`answer` is given each ticket and its work. It returns a result, or None for a lost worker.

    A reference is a function, which `ray.get` calls.
    """

    def __init__(self, answer):
        self._answer, self.tickets, self.cancelled = answer, [], []
        self.run_task = SimpleNamespace(remote=self._run)
        self.cancel_tasks = SimpleNamespace(remote=self.cancelled.append)
        self.task_progress = SimpleNamespace(remote=lambda group: dict)

    def _run(self, ticket, work):
        self.tickets.append(ticket)

        def reply():
            result = self._answer(ticket, *deserialise(work[0]))
            return None if result is None else [lambda: result]

        return reply


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    ray = SimpleNamespace(
        cluster_resources=lambda: {"CPU": 1},
        put=lambda value: value,
        wait=lambda replies, timeout: (replies[:1], replies[1:]),
        get=lambda reply, timeout=None: reply(),
    )
    monkeypatch.setattr(task_group, "ray", ray)


@pytest.fixture
def run(library):
    def run(pool, count):
        archive = library.backend.archive
        snapshot = archive.snapshot()
        tasks = [Task([snapshot.slide("open-0")], print, NO_SLIDE)] * count
        workers = RayWorkers(pool, Settings(library=library.path), archive.files)
        return dict(workers.run(snapshot, tasks))

    return run


def in_turn(*outcomes):
    left = list(outcomes)

    def answer(ticket, work):
        if isinstance(outcome := left.pop(0), Exception):
            raise outcome
        return outcome

    return answer


@pytest.mark.parametrize("loss", [None, ActorDiedError()], ids=["worker", "supervisor"])
def test_a_lost_task_is_tried_again_and_then_stays_onprem(run, loss):
    pool = Pool(in_turn(loss, "second", loss, "first"))
    assert run(pool, 2) == {0: "first", 1: "second"}
    sent = [(ticket.number, ticket.may_leave) for ticket in pool.tickets]
    assert sent == [(0, True), (1, True), (0, False), (0, False)]
    assert pool.cancelled == []


@pytest.mark.parametrize(
    ("loss", "cause"), [(None, "lost each time"), (ActorDiedError(), "busy or restarting")]
)
def test_a_task_lost_three_times_fails_the_call(run, loss, cause):
    with pytest.raises(UnavailableError, match=cause):
        run(Pool(in_turn(loss, loss, loss)), 1)


def test_a_tasks_own_error_is_not_tried_again_and_cancels_the_rest(run):
    pool = Pool(in_turn(RayTaskError("run", "", InvalidError("No such thing."))))
    with pytest.raises(InvalidError, match="No such thing"):
        run(pool, 2)
    assert [ticket.number for ticket in pool.tickets] == [0, 1]
    assert pool.cancelled == [pool.tickets[0].group]


def test_a_result_that_is_empty_is_not_taken_for_a_loss(run):
    assert run(Pool(in_turn([], 0)), 2) == {0: [], 1: 0}


def test_progress_counts_the_finished_tasks(run):
    shares = []
    with watched(shares.append):
        run(Pool(in_turn("a", None, "c", "d", "b")), 4)
    assert shares == [0.25, 0.25, 0.5, 0.75, 1]


def test_a_cancelled_call_sends_no_more_and_cancels_what_it_sent(run):
    pool = Pool(lambda ticket, work: "done")
    with pytest.raises(Cancelled), until(lambda: True):
        run(pool, 100)
    assert len(pool.tickets) == 4
    assert pool.cancelled == [pool.tickets[0].group]


def encode(ticket, work: partial):
    """The worker dies on any batch that holds the slide `bad`, and sends files back otherwise."""
    names = [order.id for order in work.args[0].sources]
    files = {f"maps/{name}": name.encode() for name in names}
    return None if "bad" in names else (Encoded(names, []), files)


def test_a_slide_that_kills_its_worker_fails_alone(tmp_path):
    names = ["a", "b", "bad", "c", "d"]
    orders = [Order(n, True, f"/{n}", "", "9-0", None, {}, "blood", None, None) for n in names]
    files, pool, shares = IndexFiles(tmp_path), Pool(encode), []
    workers = RayWorkers(pool, Settings(library=tmp_path), files)
    batch = Batch(orders, COLOUR_TEXTURE)
    outcomes = list(workers.encode([batch], lambda share, slide: shares.append(share)))
    assert sorted(name for outcome in outcomes for name in outcome.slides) == ["a", "b", "c", "d"]
    assert [(f.path, f.cause) for o in outcomes for f in o.failures] == [("/bad", "damaged")]
    assert files.path("maps/d").read_bytes() == b"d"
    assert all(ticket.background for ticket in pool.tickets)
    assert (shares, shares[-1]) == (sorted(shares), 1)
