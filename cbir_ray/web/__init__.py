"""The viewer and the API's docs: static files that need no internet."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_ASSETS = Path(__file__).parent / "assets"
_PAGES = {"/": "index.html", "/docs": "docs.html"}
_POLICY = (
    "default-src 'self'",
    "img-src 'self' data: blob:",
    # OpenSeadragon adds one fixed style element, and decodes images in a worker.
    "style-src 'self' 'sha256-9xTiqzfwFaL2SGb1rmr8gysEwVVjIvqWAgmZgqFqpEE='",
    "worker-src blob:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Browsers check each file's ETag, so an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}


def add_viewer(app: FastAPI) -> None:
    """Serve `/`, `/docs` and `/assets`. The app must have been made with `docs_url=None`."""
    for path, name in _PAGES.items():
        app.add_route(path, _page(name), include_in_schema=False)
    app.mount("/assets/swagger-ui", _Assets(directory=str(files("fastapi_swagger.resources"))))
    app.mount("/assets", _Assets(directory=_ASSETS))


def is_public(path: str) -> bool:
    """Whether a path is needed before signing in. These are the same for every library."""
    return path in (*_PAGES, "/openapi.json") or path.startswith("/assets/")


def _page(name: str) -> Callable[[Request], Response]:
    return lambda _request: FileResponse(_ASSETS / name, headers=_HEADERS)


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response
