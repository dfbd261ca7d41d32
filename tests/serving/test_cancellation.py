"""Long work stops when no one wants it any more, and stays off the shards meanwhile."""

import itertools
import json
import socket
import threading
from dataclasses import replace
from typing import get_args

import pytest

from cbir_ray.backend.archive import Task
from cbir_ray.calls.endpoint import parse
from cbir_ray.calls.jobs import SUBMIT
from cbir_ray.jobs.kinds import KINDS, SEARCHING
from cbir_ray.local import OneShard
from cbir_ray.models.jobs import Job, JobRequest, Kind
from cbir_ray.slides import decode_image
from load_tests.servers import eventually
from tests.serving.slides import ODD, PURPLE_CELL, is_purple

SCAN = {"slide": ODD, "region": PURPLE_CELL, "method": "hah"}


@pytest.fixture
def endless(monkeypatch):
    """Call it to make all later long work endless. It gives the list of the runs under way."""
    run, under_way, over = OneShard.run, [], threading.Event()

    def run_endlessly(self, snapshot, tasks):
        idle = Task([], lambda shard: over.wait(0.01))
        under_way.append(tasks)
        try:
            for _ in itertools.takewhile(lambda _: not over.is_set(), itertools.count()):
                list(run(self, snapshot, [idle] * 2))
        finally:
            under_way.remove(tasks)
        yield from run(self, snapshot, tasks)

    yield lambda: monkeypatch.setattr(OneShard, "run", run_endlessly) or under_way
    over.set()


def request_for(library, kind):
    if kind == "query":
        return parse(JobRequest, query=SCAN)
    if kind == "feedback":
        # Feedback on other slides than the first scan's needs a new scan.
        session = library.query(**SCAN, within={"slide": ["open-1"]}).session
        return parse(JobRequest, session=session, feedback={"within": {"slide": ["open-2"]}})
    answer = library.query(ODD, PURPLE_CELL)
    library.label(answer.session, {hit.id: is_purple(hit) for hit in answer.hits})
    return parse(JobRequest, session=answer.session, find_all={})


def test_every_kind_of_job_is_registered():
    assert set(KINDS) == set(get_args(Kind))
    assert {kind.result_field for kind in KINDS.values()} <= set(Job.model_fields)


@pytest.mark.parametrize("kind", ["find_all", "query", "feedback"])
def test_cancelled_jobs_stop_and_leave_room_for_the_next(library, endless, kind):
    requests = [request_for(library, kind) for _ in range(SEARCHING.width)]
    under_way = endless()
    jobs = [library.call(SUBMIT, request) for request in requests]
    eventually(lambda: len(under_way) == len(jobs))
    for job in jobs:
        assert library.cancel_job(job.id).state == "cancelled"
    assert library.wait(library.submit_query(ODD, PURPLE_CELL)).answer.hits
    eventually(lambda: not under_way)


def test_find_all_reports_its_progress(library, endless):
    request = request_for(library, "find_all")
    endless()
    job = library.call(SUBMIT, request)
    eventually(lambda: library.job(job.id).progress == 0.5)
    assert library.cancel_job(job.id).counts is None


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("POST /v1/query", json.dumps(SCAN)),
        ("GET /v1/slides/open-0/crop?x=0&y=0&width=8192&height=8192", ""),
    ],
    ids=["scan", "crop"],
)
def test_a_call_stops_when_its_caller_hangs_up(library, url, endless, line, body):
    under_way = endless()
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as caller:
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        caller.sendall((head + body).encode())
        eventually(lambda: under_way)
    eventually(lambda: not under_way)
    eventually(lambda: '"status": 499' in (library.path / "audit.jsonl").read_text())


def test_a_large_crop_is_cut_without_the_shards(library):
    small = decode_image(library.crop(ODD, (0, 0, 640, 512)).data)
    library.backend = replace(
        library.backend, archive=replace(library.backend.archive, shards=None)
    )
    large = decode_image(library.crop(ODD, (0, 0, 2100, 2100)).data)
    assert (large[:512, :640] == small).all()
