"""The paper's search and feedback, through the library."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cbir_ray import Library
from cbir_ray.calls.search import build_query
from cbir_ray.errors import InvalidError
from cbir_ray.paper import tasks as scan_tasks
from cbir_ray.sessions import scan

SPOTS = [(x, y) for x in (0, 128, 256) for y in (0, 128, 256)]
QUERY = ("field0", (0, 0, 64, 64))


def is_dark(hit):
    return (hit.region.x + hit.region.y + 64) // 128 % 2 == 0


def is_spot(hit):
    x, y = hit.region.x, hit.region.y
    return any(abs(x - a) <= 16 and abs(y - b) <= 16 for a, b in SPOTS)


def write_field(path, seed):
    """Pink tissue with nine round spots, alternately darker and paler."""
    random = np.random.default_rng(seed)
    field = np.full((320, 320, 3), (190, 150, 215), np.uint8)
    for x, y in SPOTS:
        shade = 0 if (x + y) % 256 == 0 else 14
        cv2.circle(field, (x + 32, y + 32), 24, (130 + shade, 50 + shade, 90), -1)
    cv2.imwrite(str(path), (field + random.normal(0, 9, field.shape)).clip(0, 255).astype("u1"))


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    root = tmp_path_factory.mktemp("scan")
    rows = [f"field{n}.png,case{n // 2},{'yes' if n > 3 else 'no'}" for n in range(6)]
    (root / "slides.csv").write_text("\n".join(["path,case,cloud", *rows]))
    for number in range(6):
        write_field(root / f"field{number}.png", number)
    with Library(root / "library") as library:
        assert not library.index(root / "slides.csv", encoder="colour-texture").failures
    return root


@pytest.fixture
def library(indexed, tmp_path):
    with Library(shutil.copytree(indexed / "library", tmp_path / "library")) as library:
        yield library


@pytest.fixture
def scans(monkeypatch):
    started, original = [], scan_tasks.Scan
    monkeypatch.setattr(
        scan_tasks, "Scan", lambda *given: started.append(given) or original(*given)
    )
    return started


@pytest.mark.parametrize("method", ["hah", "gabor", "cooc"])
def test_each_method_finds_the_spots_but_not_the_query(library, method):
    answer = library.query(*QUERY, method=method, top=10)
    assert answer.complete
    assert len(answer.hits) == 10
    assert all(map(is_spot, answer.hits))
    assert QUERY not in [(hit.slide, hit.region.box) for hit in answer.hits]
    assert [hit.score for hit in answer.hits] == sorted(
        (h.score for h in answer.hits), reverse=True
    )


def test_an_uploaded_crop_finds_its_source(library):
    pixels = cv2.imread(library.backend.archive.snapshot().slide("field3").path)
    crop = cv2.imencode(".png", pixels[128:192, 256:320])[1].tobytes()
    best = library.query(image=crop, method="hah").hits[0]
    assert (best.slide, best.region.box, best.score) == ("field3", (256, 128, 64, 64), 1)


def test_filters_and_caps_still_fill_the_page(library):
    hits = library.query(*QUERY, method="hah", exclude="case", per_slide=2, per_case=3).hits
    assert sorted(int(hit.slide[-1]) // 2 for hit in hits) == [1, 1, 1, 2, 2, 2]
    hits = library.query(*QUERY, method="hah", within={"slide": ["field4"]}, top=9).hits
    assert [hit.slide for hit in hits] == ["field4"] * 9


def test_the_size_of_the_tasks_does_not_change_the_answer(library, monkeypatch):
    options = {"method": "hah", "scales": [0.5, 1, 2], "overlap": 0.9, "top": 60}
    together = library.query(*QUERY, **options).hits
    monkeypatch.setitem(scan_tasks._TASK_PIXELS, "hah", 1)
    assert library.query(*QUERY, **options).hits == together


def test_only_tasks_wholly_of_cloud_slides_may_leave_the_premises(library):
    archive, seen = library.backend.archive, []

    class Watching:
        def run(self, snapshot, tasks):
            seen.append(
                [(task.may_leave(snapshot), {s.cloud for s in task.slides}) for task in tasks]
            )
            return archive.workers.run(snapshot, tasks)

    backend = replace(library.backend, archive=replace(archive, workers=Watching()))
    for slide in ("field0", "field5"):
        scan.job(backend, build_query(slide=slide, region=QUERY[1], method="hah"))
    assert seen == [[(False, {False}), (False, {True})], [(False, {False}), (True, {True})]]


@pytest.mark.parametrize("method", ["hah", "dense"])
@pytest.mark.parametrize("feedback", ["paper", "adaboost"])
def test_feedback_turns_the_search_to_the_paler_spots(library, method, feedback):
    first = library.query(*QUERY, method=method, feedback=feedback, top=100)
    labels = {hit.id: is_spot(hit) and not is_dark(hit) for hit in first.hits[::2]}
    page = library.feedback(first.session, labels, top=8).hits
    assert not labels.keys() & {hit.id for hit in page}
    assert sum(is_spot(hit) and not is_dark(hit) for hit in page) >= 6
    assert sum(is_spot(hit) and not is_dark(hit) for hit in first.hits[:8]) <= 2


def test_labels_of_one_class_leave_the_order_as_it_was(library):
    first = library.query(*QUERY, method="hah", feedback="paper")
    labels = {hit.id: True for hit in first.hits[:5]}
    assert library.feedback(first.session, labels, top=15).hits == first.hits[5:]


def test_a_query_too_small_for_the_index_still_learns(library):
    first = library.query("field0", (27, 27, 10, 10), method="hah", overlap=0.5)
    drawn = {"slide": "field1", "region": (70, 70, 10, 10), "relevant": False}
    page = library.feedback(first.session, [{"hit": first.hits[0].id, "relevant": True}, drawn])
    assert page.complete
    assert len(page.hits) == 20


def test_a_session_outlives_a_restart_without_scanning_again(library, scans):
    first = library.query(*QUERY, method="hah", feedback="paper")
    page = library.feedback(first.session, {h.id: n % 3 > 0 for n, h in enumerate(first.hits)})
    with Library(library.path) as again:
        assert again.feedback(first.session) == page
    assert len(scans) == 1


def test_a_slide_added_later_is_scanned_and_one_out_of_reach_is_named(library, tmp_path):
    session = library.query(*QUERY, method="hah").session
    write_field(tmp_path / "late.png", 9)
    library.index(tmp_path / "late.png")
    assert "late" in {hit.slide for hit in library.feedback(session, top=40).hits}
    (tmp_path / "late.png").unlink()
    with Library(library.path) as again:
        answer = again.query(*QUERY, method="hah")
    assert (answer.complete, answer.missing[0].slides, len(answer.hits)) == (False, ["late"], 20)


def test_a_job_shows_its_best_hits_so_far_and_stops_when_told(library, monkeypatch):
    monkeypatch.setitem(scan_tasks._TASK_PIXELS, "hah", 1)
    reports = []

    def report(share, best):
        reports.append((share, best))
        if len(reports) == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        scan.job(
            library.backend, build_query(slide="field0", region=QUERY[1], method="hah"), report
        )
    assert [share for share, _ in reports] == pytest.approx([1 / 6, 2 / 6])
    best = reports[0][1]
    assert not best.complete
    assert library.label(best.session, {best.hits[0].id: True}).labels


def test_a_finished_job_has_the_answer_of_the_query(library, scans):
    answer = library.wait(library.submit_query(*QUERY, method="hah")).answer
    with Library(library.path) as again:
        assert again.feedback(answer.session) == answer
    assert len(scans) == 1
    assert answer.hits == library.query(*QUERY, method="hah").hits


def test_no_search_pretends_to_ask_peers(library):
    with pytest.raises(InvalidError, match="no peers"):
        library.query(*QUERY, peers=["north"])
    with pytest.raises(InvalidError, match="only this library"):
        library.query(*QUERY, method="hah", peers=["north"])


def test_a_scan_names_the_peers_that_it_does_not_ask(library):
    archive = replace(library.backend.archive, peers=SimpleNamespace(names=["north"]))
    backend = replace(library.backend, archive=archive)
    query = build_query(slide=QUERY[0], region=QUERY[1], method="hah")
    answer = scan.job(backend, query)
    assert (answer.complete, [gap.peer for gap in answer.missing]) == (False, ["north"])
    assert scan.job(backend, query.model_copy(update={"peers": []})).complete
