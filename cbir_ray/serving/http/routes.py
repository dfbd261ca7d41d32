"""Turns an HTTP request into a call of its endpoint's handler, and the reply into a response."""

import asyncio
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, get_args, get_origin
from urllib.parse import quote, unquote

from pydantic import ValidationError
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from cbir_ray.backend.context import Backend
from cbir_ray.calls.endpoint import Endpoint, explain
from cbir_ray.errors import CbirError, ForbiddenError, InvalidError, UnavailableError
from cbir_ray.models.base import Model
from cbir_ray.models.files import File
from cbir_ray.serving.http.access import Visitor
from cbir_ray.serving.http.audit import Audit
from cbir_ray.serving.http.problems import problem_response, read_body
from cbir_ray.serving.timings import Timings

Handlers = Mapping[Endpoint[Any, Any], Callable[..., Any]]

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Routes:
    """Answers up to `max_requests` calls at once, each in a thread, and refuses more."""

    def __init__(
        self,
        backend: Backend,
        timings: Timings,
        audit: Audit | None,
        max_requests: int,
        handlers: Handlers,
    ) -> None:
        self._backend, self._timings, self._audit = backend, timings, audit
        self._threads = ThreadPoolExecutor(max_requests, "call")
        self._free, self._handlers = max_requests, handlers

    async def answer(self, endpoint: Endpoint[Any, Any], request: Request) -> Response:
        started = time.perf_counter()
        try:
            body = await read_body(request.scope, request.receive) if has_body(endpoint) else b""
            response = await self.in_thread(lambda: self._call(endpoint, request, body))
        except Exception as error:
            response = problem_response(error)
        label = f"{endpoint.method} {endpoint.path}\t{response.status_code}"
        self._timings.add("request", label, time.perf_counter() - started)
        return response

    async def in_thread(self, work: Callable[[], Response]) -> Response:
        if self._free <= 0:
            raise UnavailableError("The server has too many requests in hand: try again shortly.")
        self._free -= 1
        running = asyncio.get_running_loop().run_in_executor(self._threads, work)
        running.add_done_callback(self._release)
        # A caller that hangs up does not stop its thread, so its place stays taken.
        return await asyncio.shield(running)

    def _release(self, _: object) -> None:
        self._free += 1

    def _call(self, endpoint: Endpoint[Any, Any], http: Request, body: bytes) -> Response:
        visitor: Visitor = http.scope["visitor"]
        path = {key: unquote(name) for key, name in http.path_params.items()}
        request = None
        try:
            if endpoint.admin and not visitor.admin:
                raise ForbiddenError("This call needs an admin's token.")
            request = _parse(endpoint, http.query_params, body)
            backend = replace(self._backend, user=visitor.name, admin=visitor.admin)
            handle = self._handlers.get(endpoint) or endpoint.handler()
            response = _respond(handle(backend, request, **path))
        except CbirError as error:
            response = problem_response(error)
        if self._audit:
            self._audit.record(visitor.name, endpoint, path, request, response.status_code)
        return response


def has_body(endpoint: Endpoint[Any, Any]) -> bool:
    return endpoint.method in ("POST", "PATCH")


def _parse(endpoint: Endpoint[Any, Any], query: QueryParams, body: bytes) -> Model:
    model: type[Model] = endpoint.request
    try:
        if not has_body(endpoint):
            fields = {
                key: query.getlist(key) if _is_list(model, key) else query[key] for key in query
            }
            return model.model_validate(fields)
        if query:
            raise InvalidError(
                "This call takes its fields as JSON in the body, not in the address."
            )
        return model.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise InvalidError(explain(error.errors())) from None


def _is_list(model: type[Model], key: str) -> bool:
    kind = model.model_fields[key].annotation if key in model.model_fields else None
    return list in map(get_origin, (kind, *get_args(kind)))


def _respond(reply: Model) -> Response:
    if not isinstance(reply, File):
        return Response(reply.model_dump_json(), headers=_HEADERS, media_type="application/json")
    headers = {**_HEADERS, "Content-Type": reply.media_type}
    if reply.name:
        headers["Content-Disposition"] = (
            f"attachment; filename*=UTF-8''{quote(reply.name, safe='')}"
        )
    return Response(reply.data, headers=headers)
