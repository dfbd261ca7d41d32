import threading
from dataclasses import replace

import pytest

from cbir_ray import limits
from cbir_ray.errors import ForbiddenError, InvalidError, NotFoundError, UnavailableError
from cbir_ray.jobs.queue import Jobs
from load_tests.servers import eventually
from tests.serving.slides import ODD, OPTIONS, PURPLE_CELL, places, write_slides


class Held:
    """Workers that encode one slide at a time, and hold back those whose name says so."""

    def __init__(self, workers):
        self.run, self._encode = workers.run, workers.encode
        self.holding, self.released, self.order = threading.Event(), threading.Event(), []

    def encode(self, batches, progress):
        for batch in batches:
            for order in batch.sources:
                while "held" in order.id and not self.released.wait(0.01):
                    progress(0.5, order.id)
                    self.holding.set()
                yield from self._encode([batch._replace(sources=[order])], progress)
                self.order.append(order.id)


def restart_jobs(library, workers=None, **options):
    archive = library.backend.archive
    backend = replace(library.backend, archive=replace(archive, workers=workers or archive.workers))
    library.backend = replace(library.backend, jobs=Jobs(backend, **options))


@pytest.fixture
def held(library):
    workers = Held(library.backend.archive.workers)
    restart_jobs(library, workers, durable=True)
    return workers


@pytest.fixture
def stuck_job(library, held, tmp_path):
    job = library.submit_index(write_slides(tmp_path / "long", ["first", "held"]), **OPTIONS)
    assert held.holding.wait(120)
    return job


@pytest.mark.parametrize("method", ["dense", "hah"])
def test_a_query_as_a_job_gives_the_same_hits_and_a_session(library, method):
    job = library.wait(library.submit_query(ODD, PURPLE_CELL, method=method))
    assert (job.state, job.progress) == ("done", 1)
    assert places(job.answer) == places(library.query(ODD, PURPLE_CELL, method=method))
    assert library.session(job.answer.session).query.method == method
    assert [(listed.id, listed.answer) for listed in library.jobs()] == [(job.id, None)]


def test_a_failed_job_raises_what_the_call_would(library):
    with pytest.raises(InvalidError, match="draw a larger box"):
        library.wait(library.submit_query(ODD, (0, 0, 2, 2)))
    assert library.jobs()[0].state == "failed"


def test_a_job_on_an_unknown_slide_is_refused_at_once(library):
    with pytest.raises(NotFoundError):
        library.submit_query("absent", PURPLE_CELL)


def test_a_running_job_shows_its_progress_and_an_estimate(library, stuck_job):
    job = library.job(stuck_job.id)
    assert (job.state, job.progress, job.slide) == ("running", 0.5, "held")
    assert job.seconds_left is not None


def test_cancelling_keeps_the_finished_slides_searchable(library, stuck_job):
    assert library.cancel_job(stuck_job.id).state == "cancelled"
    library.backend.jobs.close()
    states = {slide.id: slide.state for slide in library.slides()}
    assert (states["first"], states.get("held")) == ("ready", None)
    assert library.query("first", PURPLE_CELL).complete


def test_an_urgent_slide_goes_first_and_the_other_job_goes_on(library, held, stuck_job, tmp_path):
    manifest = write_slides(tmp_path / "urgent", ["urgent"])
    library.wait(library.submit_index(manifest, urgent=True, **OPTIONS))
    assert library.query("urgent", PURPLE_CELL).complete
    held.released.set()
    assert sorted(library.wait(stuck_job).report.indexed) == ["first", "held"]
    assert held.order == ["first", "urgent", "held"]


def test_searches_do_not_wait_for_indexing(library, stuck_job):
    assert library.wait(library.submit_query(ODD, PURPLE_CELL)).answer.hits


def test_an_open_job_goes_on_after_a_restart(library, held, stuck_job):
    before = library.backend.jobs
    restart_jobs(library, durable=True)
    eventually(lambda: library.job(stuck_job.id).state == "done")
    assert library.job(stuck_job.id).report.indexed == ["held"]
    before.close()


def test_open_jobs_are_limited(library, stuck_job, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPEN_JOBS", 2)
    assert library.submit_index(tmp_path / "long").state == "waiting"
    with pytest.raises(UnavailableError, match="already open"):
        library.submit_index(tmp_path / "long")


def test_a_reader_cannot_cancel_anothers_job(library, stuck_job):
    library.backend = replace(library.backend, user="reader", admin=False)
    with pytest.raises(ForbiddenError):
        library.cancel_job(stuck_job.id)


@pytest.fixture
def outside(library, tmp_path):
    """A slide outside the one folder that jobs may read."""
    (tmp_path / "given").mkdir()
    restart_jobs(library, roots=[tmp_path / "given"])
    return write_slides(tmp_path / "given-not", ["outside"]).with_name("outside.png")


def test_paths_outside_the_slide_folders_are_refused(library, outside, tmp_path, http):
    (tmp_path / "given/link.png").symlink_to(outside)
    detours = tmp_path / "given/../given-not", tmp_path / "given/link.png"
    for path in (outside, *detours, "~", "outside.png", "/\0", "http://127.0.0.1:1/slide.svs"):
        response = http.post("/v1/jobs", json={"index": {"paths": [str(path)]}})
        assert response.status_code == 403, path


def test_links_and_manifests_inside_do_not_lead_outside(library, outside, tmp_path):
    (tmp_path / "given/link.png").symlink_to(outside)
    (tmp_path / "given/list.csv").write_text(f"path\n{outside}\n")
    paths = tmp_path / "given", tmp_path / "given/list.csv"
    report = library.wait(library.submit_index(*paths)).report
    assert report.indexed == []
    assert {failure.cause for failure in report.failures} == {"refused"}
