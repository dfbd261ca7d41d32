"""Who gets in: tokens, and the checks that keep other sites' pages out."""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbir_ray.calls.peers import SHARED
from cbir_ray.catalog.tokens import Token, digest
from cbir_ray.errors import CbirError, ForbiddenError, UnauthorisedError
from cbir_ray.serving.http.problems import problem_response
from cbir_ray.web import is_public

HEALTH_CHECKS = ("/healthz", "/readyz")
_RESPONSE_HEADERS = [(b"cross-origin-resource-policy", b"same-origin")]


@dataclass(frozen=True)
class Visitor:
    name: str | None
    admin: bool


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Middleware that refuses a request, or puts its `Visitor` in `scope["visitor"]`.

    A library with no tokens answers only callers on this machine. With any token, everyone needs
    one. That holds however the server was started and whatever address it listens on.
    """

    def __init__(self, app: ASGIApp, tokens: Callable[[], list[Token]]) -> None:
        self._app, self._read_tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS]
            await send(message)

        # Routes match the path as it was sent, so that an id may hold an escaped slash.
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        try:
            if path not in HEALTH_CHECKS and not is_public(path):
                scope["visitor"] = self._admit(scope)
        except CbirError as error:
            return await problem_response(error)(scope, receive, send_marked)
        return await self._app(scope, receive, send_marked)

    def _admit(self, scope: Scope) -> Visitor:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        origin = headers.get("origin", f"//{host}").partition("//")[2]
        if origin != host or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise ForbiddenError("A page from another origin may not use this server.")
        if not (tokens := {token.digest: token for token in self._read_tokens()}):
            # A name that is not loopback's is how a page gets here by rebinding its DNS.
            if is_loopback((scope.get("client") or [None])[0]) and is_loopback(_name_of(host)):
                return Visitor(None, admin=True)
            raise ForbiddenError(
                "This library has no tokens, so it answers only on localhost. "
                "Make one with `cbir-ray tokens add NAME`."
            )
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorisedError("This server needs a token, sent as `Authorization: Bearer`.")
        if not (token := tokens.get(digest(secret.strip()))):
            raise UnauthorisedError("This server does not know that token.")
        if token.role == "peer" and not scope["path"].startswith(SHARED):
            raise ForbiddenError(f"A peer's token opens only the routes under {SHARED}.")
        return Visitor(token.name, token.role == "admin")


def _name_of(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
