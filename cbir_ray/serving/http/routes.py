"""Turns an HTTP request into a call of its endpoint's handler, and the reply into a response."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, get_args, get_origin
from urllib.parse import quote, unquote

from pydantic import ValidationError
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from cbir_ray.backend.cancellation import Cancelled, until
from cbir_ray.backend.context import Backend
from cbir_ray.calls.endpoint import Endpoint, explain
from cbir_ray.errors import ForbiddenError, InvalidError, UnavailableError
from cbir_ray.models.base import Model
from cbir_ray.models.files import LEFT_OUT_HEADER, File
from cbir_ray.serving.http.access import Visitor
from cbir_ray.serving.http.audit import Audit, Call
from cbir_ray.serving.http.problems import problem_response, read_body
from cbir_ray.serving.http.redaction import for_reader
from cbir_ray.serving.timings import Timings

Handlers = Mapping[Endpoint[Any, Any], Callable[..., Any]]

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PIECE_BYTES = 2**20
_QUICK_SECONDS = 0.25
_HUNG_UP = 499
"""The status that nginx made usual for a caller that left. Only logs and metrics show it."""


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
        started, hung_up = time.perf_counter(), threading.Event()
        try:
            body = await read_body(request.scope, request.receive) if has_body(endpoint) else b""
            running = self._start(partial(self._call, endpoint, request, body, hung_up))
            response = await _unless_hung_up(running, request.receive)
        except Exception as error:
            response = problem_response(error, admin=request.scope["visitor"].admin)
        finally:
            # Serve tells of a caller that has hung up by cancelling this coroutine.
            hung_up.set()
        label = f"{endpoint.method} {endpoint.path}\t{response.status_code}"
        self._timings.add("request", label, time.perf_counter() - started)
        return response

    def check_room(self) -> None:
        if self._free <= 0:
            raise UnavailableError("The server has too many requests in hand: try again shortly.")

    def _start(self, work: Callable[[], Response]) -> asyncio.Future[Response]:
        self.check_room()
        self._free -= 1
        running = asyncio.get_running_loop().run_in_executor(self._threads, work)
        # The place is taken until the thread ends, which may be after its caller has hung up.
        running.add_done_callback(self._release)
        return running

    def _release(self, _: object) -> None:
        self._free += 1

    def _call(
        self, endpoint: Endpoint[Any, Any], http: Request, body: bytes, hung_up: threading.Event
    ) -> Response:
        visitor: Visitor = http.scope["visitor"]
        path = {key: unquote(name) for key, name in http.path_params.items()}
        call = Call(visitor.name, endpoint, path)
        try:
            if endpoint.admin and not visitor.admin:
                raise ForbiddenError("This call needs an admin's token.")
            call = call._replace(request=_parse(endpoint, http.query_params, body))
            if self._audit:
                self._audit.record(call)
            backend = replace(self._backend, user=visitor.name, admin=visitor.admin)
            handle = self._handlers.get(endpoint) or endpoint.handler()
            with until(hung_up.is_set):
                reply = handle(backend, call.request, **path)
            return _respond(reply if visitor.admin else for_reader(reply))
        except Cancelled:
            response = Response(status_code=_HUNG_UP)
        except Exception as error:
            response = problem_response(error, admin=visitor.admin)
        if self._audit:
            self._audit.record_failure(call, response.status_code)
        return response


async def _unless_hung_up(running: asyncio.Future[Response], receive: Receive) -> Response:
    async def hang_up() -> None:
        # Most calls are over before it is worth listening.
        await asyncio.sleep(_QUICK_SECONDS)
        while (await receive())["type"] != "http.disconnect":
            pass

    listening = asyncio.create_task(hang_up())
    either: list[asyncio.Future[Any]] = [running, listening]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        listening.cancel()
    return running.result() if running.done() else Response(status_code=_HUNG_UP)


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
    if reply.left_out:
        headers[LEFT_OUT_HEADER] = quote(reply.left_out, safe=" :;,()")
    return _InPieces(reply.data, headers=headers)


class _InPieces(Response):
    """Copying a large file in one piece would stop Serve's event loops for every caller."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        for at in range(0, len(self.body) or 1, _PIECE_BYTES):
            more = at + _PIECE_BYTES < len(self.body)
            piece = self.body[at : at + _PIECE_BYTES]
            await send({"type": "http.response.body", "body": piece, "more_body": more})
            if more:
                # Serve joins up whatever is sent before it gets a turn.
                await asyncio.sleep(0.001)
