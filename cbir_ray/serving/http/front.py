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
        passing = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_ours(message: Message) -> None:
            nonlocal passing
            if message["type"] == "http.response.start":
                passing = not _from_the_proxy(message)
            if passing:
                await send(message)

        await self._app(scope, replay, send_ours)
        # When a replica dies with a request in hand, the proxy sends nothing at all.
        if not passing:
            busy = UnavailableError("The server is starting, busy or stopping: try again shortly.")
            await problem_response(busy)(scope, receive, send)
        return None


def _from_the_proxy(start: Message) -> bool:
    """Our own errors are all problems. The proxy says 404 until the ingress has started."""
    failed = start["status"] == 404 or start["status"] >= 500
    return failed and Headers(raw=start["headers"]).get("content-type") != MEDIA_TYPE
