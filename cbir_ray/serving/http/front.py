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
        unsent: list[Message] = []
        answered = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_when_whole(message: Message) -> None:
            nonlocal answered
            unsent.append(message)
            last = message["type"] == "http.response.body" and not message.get("more_body")
            if last and not answered and not _from_the_proxy(unsent[0]):
                answered = True
                for part in unsent:
                    await send(part)

        await self._app(scope, replay, send_when_whole)
        # When a replica dies with a request in hand, the proxy sends nothing more at all.
        if not answered:
            busy = UnavailableError("The server is starting, busy or stopping: try again shortly.")
            await problem_response(busy)(scope, receive, send)
        return None


def _from_the_proxy(start: Message) -> bool:
    """Our own errors are all problems. The proxy says 404 until the ingress has started."""
    failed = start["status"] == 404 or start["status"] >= 500
    return failed and Headers(raw=start["headers"]).get("content-type") != MEDIA_TYPE
