import re

import pytest

from cbir_ray import Client
from cbir_ray.calls import ENDPOINTS
from cbir_ray.catalog.tokens import add_token, remove_token
from cbir_ray.errors import ForbiddenError, InvalidError, UnauthorisedError
from cbir_ray.serving.http.openapi import describe
from cbir_ray.serving.server import Listener

HEALTH_CHECKS = {("GET", "/healthz"), ("GET", "/readyz")}


@pytest.fixture
def catalog(library):
    return library.backend.archive.catalog


def walk(http, token):
    """Call every route in the description, with names that exist nowhere, and note its status."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return {
        (method.upper(), path): http.request(
            method, re.sub(r"{\w+}", "absent", path), headers=headers
        ).status_code
        for path, operations in describe()["paths"].items()
        for method in operations
    }


def with_status(statuses, *wanted):
    return {route for route, status in statuses.items() if status in wanted}


@pytest.mark.parametrize("token", [None, "cbir_wrong"])
def test_without_a_right_token_only_the_health_checks_answer(http, catalog, token):
    add_token(catalog, "admin", admin=True)
    statuses = walk(http, token)
    assert len(statuses) > len(ENDPOINTS)
    assert with_status(statuses, 200) == HEALTH_CHECKS
    assert with_status(statuses, 401) == statuses.keys() - HEALTH_CHECKS


def test_a_reader_is_refused_exactly_the_admins_routes(http, catalog):
    refused = with_status(walk(http, add_token(catalog, "reader")), 401, 403)
    assert refused == {(endpoint.method, endpoint.path) for endpoint in ENDPOINTS if endpoint.admin}
    assert ("DELETE", "/v1/slides/{slide}") in refused


def test_an_admin_is_refused_nothing_and_no_route_fails(http, catalog):
    assert not with_status(walk(http, add_token(catalog, "admin", admin=True)), 401, 403, 500)


def test_a_peer_gets_only_the_shared_routes(http, catalog):
    statuses = walk(http, add_token(catalog, "partner", peer=True))
    reached = statuses.keys() - with_status(statuses, 403) - HEALTH_CHECKS
    assert reached == {route for route in statuses if route[1].startswith("/v1/shared/")}


def test_a_reader_cannot_index(url, catalog, tmp_path):
    with pytest.raises(ForbiddenError, match="admin"):
        Client(url, add_token(catalog, "reader")).submit_index(tmp_path)


def test_a_withdrawn_token_stops_working_at_once(url, catalog):
    add_token(catalog, "admin", admin=True)
    client = Client(url, add_token(catalog, "reader"))
    assert client.status().user == "reader"
    remove_token(catalog, "reader")
    with pytest.raises(UnauthorisedError):
        client.status()


def test_the_library_holds_no_token(library, catalog):
    secret = add_token(catalog, "reader").encode()
    assert not any(secret in file.read_bytes() for file in library.path.glob("catalog*"))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://pages.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "pages.example", "Origin": "http://pages.example"},
        {"Host": "localhost.pages.example"},
        {"Host": "[broken"},
    ],
    ids=str,
)
def test_another_origin_can_neither_read_nor_drive_the_server(http, library, headers):
    assert http.get("/v1/slides", headers=headers).status_code == 403
    assert http.delete("/v1/slides/open-0", headers=headers).status_code == 403
    assert "open-0" in [slide.id for slide in library.slides()]


def test_the_servers_own_page_gets_in_and_no_other_may_embed_its_answers(http, url):
    response = http.get("/v1/slides", headers={"Origin": url, "Sec-Fetch-Site": "same-origin"})
    assert response.status_code == 200
    assert response.headers["cross-origin-resource-policy"] == "same-origin"
    assert "access-control-allow-origin" not in response.headers


def test_a_caller_on_another_machine_is_refused_while_there_are_no_tokens(http):
    forwarded = {"X-Forwarded-For": "192.0.2.7"}
    assert "has no tokens" in http.get("/v1/slides", headers=forwarded).json()["detail"]


def test_listening_beyond_loopback_is_refused_without_a_token(library):
    with pytest.raises(InvalidError, match="needs a token first"):
        Listener("0.0.0.0", 0).checked(library.path)
