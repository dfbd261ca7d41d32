"""Middleware for Serve's proxy, which stands in front of the ingress."""

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbir_ray.errors import CbirError, UnavailableError
from cbir_ray.models.problem import MEDIA_TYPE
from cbir_ray.serving.http.problems import problem_response, read_body


def middleware() -> list[Middleware]:
    return [Middleware(Front)]


class Front:
    """The proxy would buffer a body of any size, and report a lost ingress as a bare 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            unread = [{"type": "http.request", "body": await read_body(scope, receive)}]
        except CbirError as error:
            return await problem_response(error)(scope, receive, send)
        replaced = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_problems(message: Message) -> None:
            nonlocal replaced
            if message["type"] == "http.response.start" and _from_the_proxy(message):
                replaced = True
                busy = UnavailableError("The server is starting, busy or stopping: try again.")
                await problem_response(busy)(scope, receive, send)
            if not replaced:
                await send(message)

        return await self._app(scope, replay, send_problems)


def _from_the_proxy(start: Message) -> bool:
    """Our own errors are all problems. The proxy says 404 until the ingress has started."""
    failed = start["status"] == 404 or start["status"] >= 500
    return failed and Headers(raw=start["headers"]).get("content-type") != MEDIA_TYPE
