"""What a load balancer and a monitor are told while part of a server is down."""

import sqlite3
import threading
from contextlib import closing

import pytest

from cbir_ray.backend import status
from cbir_ray.calls.search import QUERY
from cbir_ray.errors import UnavailableError


def damage_catalog(library):
    with closing(sqlite3.connect(library.path / "catalog.sqlite")) as db, db:
        db.execute("UPDATE slides SET record = 'torn'")
        db.execute("UPDATE state SET revision = revision + 1")


def block_audit_log(library):
    (library.path / "audit.jsonl").unlink()
    (library.path / "audit.jsonl").mkdir()


@pytest.mark.parametrize("fault", [damage_catalog, block_audit_log])
def test_a_server_that_refuses_queries_is_not_ready(library, http, fault):
    query = {"slide": "open-0", "region": {"x": 0, "y": 0, "width": 64, "height": 64}}
    assert http.get("/readyz").status_code == 200
    assert http.post(QUERY.path, json=query).status_code == 200
    fault(library)
    assert http.post(QUERY.path, json=query).is_error
    unready = http.get("/readyz")
    assert unready.status_code == 503
    assert str(library.path) not in unready.text
    assert http.get("/healthz").status_code == 200


@pytest.mark.parametrize("frozen", [False, True])
def test_status_and_metrics_answer_without_the_jobs(library, http, monkeypatch, frozen):
    over = threading.Event()

    def listing():
        if frozen:
            over.wait()
        raise UnavailableError("The jobs actor is busy or restarting.")

    assert "cbir_open_jobs 0" in http.get("/metrics").text
    monkeypatch.setattr(library.backend.jobs, "listing", listing)
    if frozen:
        monkeypatch.setattr(status, "_JOBS_SECONDS", 0.01)
    try:
        found, metrics = http.get("/v1/status").json(), http.get("/metrics").text
    finally:
        over.set()
    assert (found["slides"], found["open_jobs"]) == (8, None)
    assert "cbir_slides 8" in metrics
    assert "cbir_open_jobs" not in metrics
