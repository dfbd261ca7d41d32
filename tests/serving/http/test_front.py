import httpx
import pytest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from cbir_ray.errors import NotFoundError
from cbir_ray.serving.http.front import Front
from cbir_ray.serving.http.problems import problem_response
from load_tests.servers import in_thread


async def silent(scope, receive, send):
    """What Serve's proxy does when the replica dies."""


async def cut_short(scope, receive, send):
    """The same, when the replica had begun to answer."""
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"{", "more_body": True})


async def echo(scope, receive, send):
    await Response(await Request(scope, receive).body())(scope, receive, send)


def through_front(proxy):
    with in_thread(Front(proxy)) as url:
        return httpx.post(url, content=iter([b"one ", b"two"]), trust_env=False)


@pytest.mark.parametrize(
    "proxy", [silent, cut_short, *(PlainTextResponse("no", code) for code in (404, 503))]
)
def test_the_proxys_own_failures_become_a_503_problem(proxy):
    response = through_front(proxy)
    assert (response.status_code, response.json()["title"]) == (503, "UnavailableError")
    assert response.headers["retry-after"]


def test_our_own_answers_pass_unchanged():
    assert through_front(echo).content == b"one two"
    assert through_front(problem_response(NotFoundError("No slide."))).status_code == 404
