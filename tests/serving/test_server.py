"""`cbir-ray serve` on one machine. The tests share one server, and run in order."""

import ipaddress
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil
import pytest

from cbir_ray import Client, Library, limits
from cbir_ray.calls.endpoint import parse
from cbir_ray.calls.jobs import SUBMIT
from cbir_ray.models.jobs import JobRequest
from load_tests.servers import SERVE, eventually, started, under_load
from tests.serving import agreement
from tests.serving.faults import (
    Reviewer,
    await_recovery,
    check_every_answer,
    of_each,
    patiently,
    send,
    survivors,
)
from tests.serving.slides import ODD, OPTIONS, PRIVATE, PURPLE_CELL, places, write_slides

FIRST = [*PRIVATE[1:], "open-1"]
QUERY_HEAD = b"POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
STRACE = shutil.which("strace")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def library(folder):
    with Library(folder / "library") as library:
        library.index(write_slides(folder / "slides", FIRST[:-1]), **OPTIONS)
        yield library


@pytest.fixture(scope="module")
def server(folder, library):
    """It has one shard, until the library grows."""
    cells = max(slide.points for slide in library.backend.archive.snapshot().slides.values())
    (folder / "settings.yaml").write_text(f"shard_cells: {int(4.5 * cells)}")
    (folder / "home").mkdir()
    # Until a thread makes a traced call, strace stops it at every call. Each starts with this one.
    trace = [
        STRACE,
        "-Dfqq",
        "--seccomp-bpf",
        "-e",
        "trace=connect,set_robust_list",
        "-o",
        folder / "trace",
    ]
    command = [
        *(trace if STRACE else []),
        *(*SERVE, write_slides(folder / "slides", FIRST), "--profile", "blood"),
        *("--library", library.path, "--settings", folder / "settings.yaml"),
        *("--slide-folder", folder / "more"),
    ]
    with started(command, env={**os.environ, "HOME": str(folder / "home")}) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.mark.parametrize(
    "check", ["check_lookups", "check_searches", "check_long_work", "check_mistakes"]
)
def test_server_and_library_agree(client, library, check):
    assert {slide.id for slide in client.slides()} == set(FIRST)
    getattr(agreement, check)(client, library)


def test_nothing_listens_beyond_loopback(server):
    listening = [
        ipaddress.ip_address(connection.laddr.ip)
        for _, connections in of_each(server.processes(), psutil.Process.net_connections)
        for connection in connections
        if connection.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)
    ]
    assert len(listening) > 10
    assert all(map(is_loopback, listening))


def is_loopback(address):
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_a_second_server_does_not_share_the_port(server, library):
    port = server.url.rpartition(":")[2]
    command = [*SERVE, "--port", port, "--library", library.path]
    second = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (second.returncode, second.stderr) == (
        1,
        f"Cannot listen on {server.url}: Address already in use.\n",
    )


def address_of(server):
    return "127.0.0.1", int(server.url.rpartition(":")[2])


def test_a_huge_body_is_refused_before_it_is_sent(server):
    with socket.create_connection(address_of(server), 60) as line:
        line.sendall(QUERY_HEAD % (limits.MAX_BODY_BYTES + 1))
        assert line.recv(4096).startswith(b"HTTP/1.1 413")


def test_the_viewer_the_metrics_and_the_status_are_served(server):
    assert "<html" in httpx.get(server.url, trust_env=False).text.lower()
    metrics = httpx.get(f"{server.url}/metrics", trust_env=False).text
    assert 'cbir_actors{role="search",site="onprem"} 1.0' in metrics
    assert 'cbir_stage_seconds_count{stage="shards.search"}' in metrics
    assert re.search(r"cbir_tile_cache_misses_total [1-9]", metrics)
    command = [sys.executable, "-m", "cbir_ray.cli", "status", "--server", server.url]
    assert re.search(r"onprem-0 +4 +onprem .* serving", subprocess.check_output(command, text=True))


def serving(client):
    return [replica for replica in client.status().cluster.replicas if replica.state == "serving"]


@pytest.mark.parametrize(("added", "shards"), [(range(4), 2), (range(4, 12), 4)])
def test_size_adds_shards_and_the_hits_stay_the_same(client, library, folder, added, shards):
    manifest = write_slides(folder / "more", [f"added {number}" for number in added])
    with under_load(lambda: client.query(ODD, PURPLE_CELL), clients=1, pause=0.3) as outcomes:
        assert len(client.index(manifest, **OPTIONS).indexed) == len(added)
        total = len(library.slides())
        eventually(
            lambda: len(now := serving(client)) == shards and sum(r.slides for r in now) == total
        )
    for outcome in outcomes:
        assert len(outcome.result.hits) == 20
        assert all("Indexing has not finished" in gap.reason for gap in outcome.result.missing)
    agreement.check_searches(client, library, slow=False)


def test_what_another_process_removes_is_gone_at_once(client, library):
    gone = next(hit.slide for hit in client.query(ODD, PURPLE_CELL).hits if "added" in hit.slide)
    library.remove_slide(gone)
    assert places(client.query(ODD, PURPLE_CELL)) == places(library.query(ODD, PURPLE_CELL))
    for slide in client.slides():
        if "added" in slide.id:
            client.remove_slide(slide.id)
    eventually(lambda: len(client.status().cluster.replicas) <= 2)
    assert places(client.query(ODD, PURPLE_CELL)) == places(library.query(ODD, PURPLE_CELL))


def pids_of(role, server, client):
    if role == "search":
        return {replica.pid for replica in serving(client)}
    if role == "catalog":
        titles = of_each(server.processes(), lambda process: " ".join(process.cmdline()))
        return {process.pid for process, title in titles if "ray::CatalogActor" in title}
    return {client.status().cluster.pids.get(role)} - {None}


def kill(role, server, client):
    """Kill one actor, and wait until another has taken its place."""
    before = patiently(lambda: pids_of(role, server, client))
    os.kill(min(before), signal.SIGKILL)
    patiently(lambda: pids_of(role, server, client) - before)


@pytest.mark.cluster
@pytest.mark.parametrize("role", ["search", "feedback", "catalog", "ingress", "supervisor"])
def test_a_killed_actor_costs_no_label_and_no_wrong_answer(server, client, library, role):
    reviewer = Reviewer(client, ODD)
    unlabelled = client.query(ODD, PURPLE_CELL)
    with under_load(reviewer.step, clients=2, pause=0.1) as outcomes:
        eventually(lambda: reviewer.acknowledged)
        kill(role, server, client)
        await_recovery(outcomes)
    check_every_answer(outcomes)
    reviewer.check_nothing_lost(library.backend.archive.catalog)
    assert client.feedback(next(iter(reviewer.acknowledged))).complete
    assert places(client.feedback(unlabelled.session)) == places(unlabelled)


@contextmanager
def stopped_workers(server, client):
    """Freeze the idle workers, so that a single task cannot end. It gives a wait for that task."""

    def workers():
        return client.status().cluster.workers

    idle = eventually(lambda: all(w.state == "idle" for w in workers()) and workers())
    stopped = [p for p in server.processes() if p.pid in {worker.pid for worker in idle}]
    send(stopped, signal.SIGSTOP)
    try:
        yield lambda: eventually(lambda: [w.pid for w in workers() if w.state == "busy"])
    finally:
        send(stopped, signal.SIGCONT)


SCAN = {"slide": ODD, "region": PURPLE_CELL, "method": "hah", "within": {"slide": ["open-1"]}}


def test_a_scan_stops_when_its_caller_hangs_up(server, client, library):
    assert client.query(**SCAN).complete
    with stopped_workers(server, client) as await_task:
        with socket.create_connection(address_of(server)) as line:
            body = json.dumps(SCAN).encode()
            line.sendall(QUERY_HEAD % len(body) + body)
            await_task()
        eventually(lambda: '"status": 499' in (library.path / "audit.jsonl").read_text())


def test_cancelling_a_job_stops_the_scan_that_the_feedback_actor_began(server, client):
    first = client.query(**SCAN)
    again = parse(JobRequest, session=first.session, feedback={"within": {"slide": ["secret-1"]}})
    with stopped_workers(server, client) as await_task:
        job = client.call(SUBMIT, again)
        await_task()
        client.cancel_job(job.id)
        # A session answers one call at a time, so this would wait for a scan that went on.
        assert places(client.feedback(first.session)) == places(first)


@pytest.mark.cluster
@pytest.mark.parametrize("victim", ["worker", "jobs"])
def test_indexing_outlives_a_killed_actor(server, client, folder, victim):
    client.index(write_slides(folder / "more", [f"{victim} before"]), **OPTIONS)
    with stopped_workers(server, client) as await_task:
        job = client.submit_index(write_slides(folder / "more", [victim]), **OPTIONS)
        [busy] = await_task()
        if victim == "worker":
            os.kill(busy, signal.SIGKILL)
        else:
            kill("jobs", server, client)
    patiently(lambda: not client.job(job.id).open)
    assert client.job(job.id).report.indexed == [victim]
    assert patiently(lambda: client.query(victim, PURPLE_CELL).complete)


def test_sigterm_ends_everything_and_leaves_nothing_at_home(server, folder):
    processes = server.processes()
    server.process.terminate()
    assert server.process.wait(120) == 0
    assert not survivors(processes)
    assert [path for path in (folder / "home").iterdir() if path.name != ".cache"] == []


@pytest.mark.skipif(not STRACE, reason="strace is not installed")
def test_nothing_connected_beyond_loopback(server, folder):
    found = re.findall(r'inet_(?:addr|pton)\([^"]*"([^"]+)"', (folder / "trace").read_text())
    assert len(found) > 20
    assert all(is_loopback(ipaddress.ip_address(address)) for address in found)
