import json
import threading

import httpx
import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from cbir_ray import Client, limits
from cbir_ray.calls import ENDPOINTS
from cbir_ray.calls.slides import SLIDES
from cbir_ray.errors import UnavailableError
from cbir_ray.models.slides import SlideList
from cbir_ray.serving.http.app import create_app
from load_tests.servers import eventually, in_thread, under_load
from tests.serving.slides import PURPLE_CELL

QUERY = {"slide": "open-0", "region": PURPLE_CELL}


def problem(response, status):
    assert response.status_code == status
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/v1/query", json.dumps({**QUERY, "tops": 1}), 422, "tops: there is no such"),
        ("POST", "/v1/query", '{"slide": ', 422, "Invalid JSON"),
        ("POST", "/v1/query", b"\xff\xfe", 422, "Invalid JSON"),
        ("POST", "/v1/query", "[" * 100_000, 422, "Invalid JSON"),
        ("POST", "/v1/query", "", 422, "give a slide and a region"),
        ("POST", "/v1/query", '{"image": "%%%"}', 422, "base64"),
        ("POST", "/v1/query?top=3", json.dumps(QUERY), 422, "in the body"),
        ("POST", "/v1/query", json.dumps({**QUERY, "slide": "x"}), 404, "no slide 'x'"),
        ("GET", "/v1/slides/open-0/crop?x=0&y=0&width=9", None, 422, "height: Field required"),
        ("GET", "/v1/slides?page=2", None, 422, "page: there is no such"),
        ("GET", "/v1/slides/%ff%00/mask", None, 404, "no slide"),
        ("GET", "/v1/nothing", None, 404, "no route GET /v1/nothing"),
        ("PUT", "/v1/query", None, 405, "no route PUT"),
        ("GET", "/assets/..%2F..%2F__init__.py", None, 404, "no route"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_its_status_and_cause(http, method, path, body, status, cause):
    assert cause in problem(http.request(method, path, content=body), status)


def test_json_sent_as_curl_sends_it_is_understood(http):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert http.post("/v1/query", content=json.dumps(QUERY), headers=headers).json()["complete"]


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit_is_refused(http, monkeypatch, declared):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 2**20)
    chunks = [b" " * 2**16] * 17
    response = http.post("/v1/query", content=b"".join(chunks) if declared else iter(chunks))
    assert "at most 1 MB" in problem(response, 413)


def test_an_unforeseen_error_stays_in_the_log(library, caplog):
    def broken(backend, request):
        raise KeyError("a patient's name")

    with in_thread(create_app(library.backend, handlers={SLIDES: broken})) as url:
        response = httpx.get(f"{url}/v1/slides", trust_env=False)
    assert "patient" not in problem(response, 500)
    assert "a patient's name" in caplog.text


def test_a_full_server_says_503_and_still_passes_its_health_check(library):
    go_on, entered = threading.Event(), []

    def slow(backend, request):
        entered.append(1)
        go_on.wait(60)
        return SlideList(slides=[])

    app = create_app(library.backend, handlers={SLIDES: slow}, max_requests=2)
    with in_thread(app) as url, under_load(Client(url).slides, clients=2):
        eventually(lambda: len(entered) == 2)
        refused, alive = (httpx.get(url + p, trust_env=False) for p in ("/v1/status", "/healthz"))
        unready = httpx.get(f"{url}/readyz", trust_env=False)
        go_on.set()
    assert "too many requests" in problem(unready, 503)
    assert "too many requests" in problem(refused, 503)
    assert refused.headers["retry-after"] == "1"
    assert alive.status_code == 200


def test_readiness_follows_the_shards(library):
    def cold():
        raise UnavailableError("Shard onprem-0 is cold.")

    with in_thread(create_app(library.backend, check_ready=cold)) as url:
        assert "cold" in problem(httpx.get(f"{url}/readyz", trust_env=False), 503)


def test_openapi_describes_every_endpoint_and_what_it_returns(http):
    described = http.get("/openapi.json").json()
    for endpoint in ENDPOINTS:
        assert described["paths"][endpoint.path][endpoint.method.lower()]["summary"]
    operation = described["paths"]["/v1/query"]["post"]
    for document, part in (
        (QUERY, operation["requestBody"]),
        (http.post("/v1/query", json=QUERY).json(), operation["responses"]["200"]),
        (http.post("/v1/query", json={}).json(), operation["responses"]["422"]),
    ):
        [content] = part["content"].values()
        jsonschema.validate(document, {**content["schema"], "components": described["components"]})


def test_metrics_count_requests_by_route_and_name_no_slide(http):
    for _ in range(3):
        http.get("/v1/slides/open-0/mask")
    text = http.get("/metrics").text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    [count] = [s for s in samples if s.name == "cbir_request_seconds_count"]
    assert (count.labels, count.value) == (
        {"route": "GET /v1/slides/{slide}/mask", "status": "200"},
        3,
    )
    assert "open-0" not in text
