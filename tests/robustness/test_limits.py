"""Past each stated limit comes a refusal, under a cap on memory and time."""

import base64
import io
import resource
import threading

import httpx
import psutil
import pytest
from PIL import Image

from cbir_ray import limits
from cbir_ray.ingest import indexer
from tests.ingest.archive import REGION

BOX = dict(zip(("x", "y", "width", "height"), REGION, strict=True))
QUERY = {"slide": "a", "region": BOX}
SPARE_BYTES, SECONDS = 500 * 2**20, 20


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, timeout=120) as client:
        client.post("/v1/query", json=QUERY).raise_for_status()
        client.timeout = SECONDS
        before = resource.getrlimit(resource.RLIMIT_DATA)
        cap = psutil.Process().memory_info().data + SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
        yield client
        resource.setrlimit(resource.RLIMIT_DATA, before)


def assert_refused(response, status, cause):
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), (
        response.text
    )


def test_a_body_of_no_stated_length_is_read_only_up_to_the_limit(http):
    megabytes = (b" " * 2**20 for _ in range(2 * SPARE_BYTES >> 20))
    assert_refused(http.post("/v1/query", content=megabytes), 413, "64 MB")


@pytest.mark.parametrize("route", ["/v1/query", "/v1/preview"])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_small_file_of_vast_pixels(http, route, kind):
    file = io.BytesIO()
    Image.new("1", (14_000, 14_000)).save(file, kind, compression="group4")
    image = base64.b64encode(file.getvalue()).decode()
    assert_refused(http.post(route, json={"image": image}), 413, "64 megapixels")


@pytest.mark.parametrize("method", ["dense", "hah"])
def test_a_vast_region(http, method):
    query = QUERY | {"region": BOX | {"width": 2**30, "height": 2**30}, "method": method}
    assert_refused(http.post("/v1/query", json=query), 413, "200,000")


def test_a_vast_crop(http):
    vast = BOX | {"width": 100_000, "height": 100_000}
    assert_refused(http.get("/v1/slides/a/crop", params=vast), 413, "smaller size")


def test_too_many_hits(http):
    response = http.post("/v1/query", json=QUERY | {"top": limits.MAX_TOP + 1})
    assert_refused(response, 422, str(limits.MAX_TOP))


def test_too_many_labels(http):
    session = http.post("/v1/query", json=QUERY).json()["session"]
    labels = [QUERY | {"relevant": True}] * (limits.MAX_LABELS_PER_CALL + 1)
    response = http.post(f"/v1/sessions/{session}/feedback", json={"labels": labels})
    assert_refused(response, 422, str(limits.MAX_LABELS_PER_CALL))


def test_too_many_open_jobs(http, library, monkeypatch):
    release, index = threading.Event(), indexer.index
    monkeypatch.setattr(indexer, "index", lambda *given: release.wait() and index(*given))
    job = {"index": {"paths": [str(library.path.with_name("slides"))]}}
    try:
        responses = [http.post("/v1/jobs", json=job) for _ in range(limits.MAX_OPEN_JOBS + 1)]
    finally:
        release.set()
    assert all(response.is_success for response in responses[:-1])
    assert_refused(responses[-1], 503, f"{limits.MAX_OPEN_JOBS} jobs")
