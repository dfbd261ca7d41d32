"""Errors as `application/problem+json`, and the limit on a request's body."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from cbir_ray import limits
from cbir_ray.errors import InvalidError, NotFoundError, TooLargeError
from cbir_ray.models.problem import MEDIA_TYPE, Problem
from cbir_ray.serving.http.redaction import for_reader

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def problem_response(error: Exception, *, admin: bool = False) -> Response:
    problem = Problem.of(error) if admin else for_reader(Problem.of(error))
    headers = _HEADERS.get(problem.status)
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


async def routing_problem(request: Request, error: Exception) -> Response:
    """Answer for a path or a method that no route has."""
    assert isinstance(error, HTTPException)
    kind = NotFoundError if error.status_code == 404 else InvalidError
    detail = f"There is no route {request.method} {request.scope['path'][:200]}: see /docs."
    problem = Problem(title=kind.__name__, status=error.status_code, detail=detail)
    return Response(problem.model_dump_json(), error.status_code, error.headers, MEDIA_TYPE)


async def read_body(scope: Scope, receive: Receive) -> bytes:
    """Read a request's body, but no further than the limit."""
    declared = int(Headers(scope=scope).get("content-length", 0))
    body, more = bytearray(), True
    while max(declared, len(body)) <= limits.MAX_BODY_BYTES:
        if not more:
            return bytes(body)
        message = await receive()
        if message["type"] != "http.request":
            raise InvalidError("The request was cut short.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
    raise TooLargeError(f"A request holds at most {limits.MAX_BODY_BYTES // 2**20} MB.")
