"""The web application: every endpoint, the health checks, the metrics and the viewer."""

from collections.abc import Callable
from functools import cache, partial

from fastapi import FastAPI
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from cbir_ray.backend import status
from cbir_ray.backend.context import Backend
from cbir_ray.backup.history import last_backups
from cbir_ray.calls import ENDPOINTS
from cbir_ray.catalog.tokens import list_tokens
from cbir_ray.errors import CbirError, UnavailableError
from cbir_ray.models.base import Nothing
from cbir_ray.serving.http import openapi
from cbir_ray.serving.http.access import Guard
from cbir_ray.serving.http.audit import Audit
from cbir_ray.serving.http.metrics import Metrics
from cbir_ray.serving.http.problems import problem_response, routing_problem
from cbir_ray.serving.http.routes import Handlers, Routes
from cbir_ray.serving.timings import Tally, Timings
from cbir_ray.web import add_viewer


def create_app(
    backend: Backend,
    *,
    audit: Audit | None = None,
    max_requests: int = 64,
    timings: Timings | None = None,
    handlers: Handlers | None = None,
    check_ready: Callable[[], None] = lambda: None,
    others: Callable[[], Tally] = Tally,
) -> FastAPI:
    """Serve any backend, such as a `Library`'s.

    `handlers` stand in for those of some endpoints. `check_ready` raises while part of the library
    cannot be searched, and `others` gives the timings of the deployment's other processes.
    """
    timings = timings or Timings()
    routes = Routes(backend, timings, audit, max_requests, handlers or {})
    app = FastAPI(
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.openapi = cache(openapi.describe)  # type: ignore[method-assign]
    app.add_middleware(Guard, tokens=partial(list_tokens, backend.archive.catalog))
    app.add_exception_handler(HTTPException, routing_problem)
    app.add_exception_handler(CbirError, lambda _, error: problem_response(error))

    # A fixed word in a path is tried before a name in the same place.
    for endpoint in sorted(ENDPOINTS, key=lambda endpoint: endpoint.path.count("{")):
        app.add_route(endpoint.path, partial(routes.answer, endpoint), [endpoint.method])

    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "alive"})

    async def ready(_: Request) -> Response:
        routes.check_room()
        check_ready()
        await run_in_threadpool(_check_library, backend, audit)
        return JSONResponse({"status": "ready"})

    def metrics(_: Request) -> Response:
        backups = last_backups(backend.archive.catalog).values()
        figures = Metrics(status.show(backend, Nothing()), timings.tally() + others(), backups)
        return Response(generate_latest(figures), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app.add_route("/healthz", alive)
    app.add_route("/readyz", ready)
    app.add_route("/metrics", metrics)
    add_viewer(app)
    return app


def _check_library(backend: Backend, audit: Audit | None) -> None:
    """Every query reads the tokens and the slides, and writes a line of the audit log."""
    try:
        list_tokens(backend.archive.catalog)
        backend.archive.snapshot()
    except CbirError:
        # Anyone may ask, and the catalog's own error names its folder.
        raise UnavailableError("The library's catalog cannot be read.") from None
    if audit:
        audit.check_writable()
