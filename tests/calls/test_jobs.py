from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from cbir_ray.calls.jobs import JobCalls
from cbir_ray.errors import UnavailableError
from cbir_ray.models.jobs import Job

RUNNING = Job(id="7", kind="index", state="running", created=datetime.now(UTC))


class Restarting(JobCalls):
    def __init__(self, refusals):
        self.refusals = refusals

    def call(self, endpoint, request, **path):
        self.refusals -= 1
        if self.refusals >= 0:
            raise UnavailableError("Starting.")
        return RUNNING.model_copy(update={"state": "done"})


def test_waiting_outlasts_a_restart_but_not_a_server_that_is_gone(monkeypatch):
    monkeypatch.setattr("cbir_ray.calls.jobs.time", SimpleNamespace(sleep=lambda _: None))
    assert Restarting(50).wait(RUNNING).state == "done"
    with pytest.raises(UnavailableError):
        Restarting(1000).wait(RUNNING)
