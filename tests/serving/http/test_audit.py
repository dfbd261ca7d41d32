import json
import resource
import signal
from contextlib import contextmanager

import pytest

from cbir_ray import Client
from cbir_ray.calls.slides import SLIDES
from cbir_ray.catalog.tokens import add_token
from cbir_ray.errors import ForbiddenError, NotFoundError, UnavailableError
from cbir_ray.serving.http.audit import Audit, Call
from tests.serving.slides import ODD, PURPLE_CELL


@pytest.fixture
def log(library):
    return library.path / "audit.jsonl"


def entries(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_the_log_says_who_did_what_and_holds_no_pixels(url, library, log):
    client = Client(url, add_token(library.backend.archive.catalog, "reader one"))
    picture, _ = (client.crop(ODD, PURPLE_CELL) for _ in range(2))
    answer = client.query(image=picture.data)
    client.feedback(answer.session, {answer.hits[0].id: False})

    viewed, searched, labelled = entries(log)
    assert {entry["user"] for entry in (viewed, searched, labelled)} == {"reader one"}
    assert (viewed["slide"], viewed["call"]) == (ODD, "GET /v1/slides/{slide}/crop")
    assert searched["image"] == f"{len(picture.data)} bytes"
    assert labelled["labels"] == [{"hit": answer.hits[0].id, "relevant": False}]
    assert client.session(answer.session).labels[0].author == "reader one"
    assert log.stat().st_mode & 0o077 == 0


def test_each_crop_has_a_line_with_its_region(url, log):
    regions = [[0, 0, 30, 20], [5, 6, 30, 20]]
    for region in regions:
        Client(url).crop(ODD, region)
    assert [entry["region"] for entry in entries(log)] == regions


def test_a_call_that_is_refused_or_fails_has_a_line_with_its_status(url, library, log):
    client = Client(url, add_token(library.backend.archive.catalog, "reader"))
    with pytest.raises(ForbiddenError):
        client.remove_slide(ODD)
    with pytest.raises(NotFoundError):
        client.query("absent", PURPLE_CELL)
    told = [(entry["slide"], entry.get("status")) for entry in entries(log)]
    assert told == [(ODD, 403), ("absent", None), ("absent", 404)]


def test_nothing_is_done_or_shown_while_the_log_cannot_be_written(url, library, log):
    log.mkdir()
    client = Client(url)
    for call in (client.remove_slide, client.mask, client.mask):
        with pytest.raises(UnavailableError, match="audit log"):
            call(ODD)
    assert ODD in [slide.id for slide in library.slides()]


@contextmanager
def files_limited_to(size):
    """Writes past the limit are cut short and then fail, as they do on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_leaves_only_whole_lines(tmp_path):
    audit, log = Audit(tmp_path), tmp_path / "audit.jsonl"
    audit.record(Call("first", SLIDES, {}))
    with pytest.raises(UnavailableError), files_limited_to(log.stat().st_size + 20):
        audit.record(Call("second", SLIDES, {}))
    audit.record(Call("third", SLIDES, {}))
    assert [entry["user"] for entry in entries(log)] == ["first", "third"]


def test_a_line_torn_by_a_power_cut_does_not_spoil_the_next(tmp_path):
    log = tmp_path / "audit.jsonl"
    log.write_text('{"time": "20')
    Audit(tmp_path).record(Call("next", SLIDES, {}))
    assert json.loads(log.read_text().splitlines()[1])["user"] == "next"


def test_letting_a_slide_go_to_the_cloud_is_on_record(url, log):
    Client(url).tag(ODD, {"cloud": "yes", "ward": None})
    [entry] = entries(log)
    assert (entry["slides"], entry["tags"]) == ([ODD], {"cloud": "yes", "ward": None})
