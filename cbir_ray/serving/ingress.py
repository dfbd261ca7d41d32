"""The Serve application: stateless replicas of the web application, on the library's node."""

import asyncio
from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.serve import Application

from cbir_ray.serving import sites
from cbir_ray.serving.remote import retire_singletons
from cbir_ray.serving.settings import Settings

_REQUESTS_PER_REPLICA = 8
_CORES_PER_REPLICA = 4


@serve.ingress()
class Ingress:
    async def __init__(self, settings: Settings) -> None:  # type: ignore[misc]
        self._app = await asyncio.to_thread(_warm_app, settings)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._app


def build(args: dict[str, Any]) -> Application:
    """The `import_path` of a Serve config, whose `args` are the settings."""
    return application(Settings.read(None, **args))


def application(settings: Settings) -> Application:
    node = sites.library_node()
    most = settings.max_ingress or max(1, int(node.cpus) // _CORES_PER_REPLICA)
    autoscaling = {
        "min_replicas": 1,
        "max_replicas": most,
        "target_ongoing_requests": _REQUESTS_PER_REPLICA,
        "upscale_delay_s": settings.scale_up_seconds,
        "downscale_delay_s": settings.scale_down_seconds,
        "look_back_period_s": max(2 * settings.scale_up_seconds, 11),
    }
    deployment = serve.deployment(
        Ingress,
        ray_actor_options=sites.BY_LIBRARY,
        autoscaling_config=autoscaling if most > 1 else None,
        # The ingress refuses calls itself, and keeps room for health checks and static files.
        max_ongoing_requests=2 * settings.max_requests,
        max_queued_requests=settings.max_requests,
        graceful_shutdown_wait_loop_s=0.2,
        graceful_shutdown_timeout_s=10,
        logging_config={"enable_access_log": False, "log_level": "WARNING"},
    )
    return deployment.bind(settings)


def _warm_app(settings: Settings) -> FastAPI:
    from cbir_ray.serving.actors import Connection
    from cbir_ray.serving.http.app import create_app
    from cbir_ray.serving.http.audit import Audit
    from cbir_ray.serving.overflow import Overflow

    connection = Connection(settings, "ingress")
    connection.await_actors()
    retire_singletons(settings, keep_current=True)
    return create_app(
        connection.backend(),
        audit=Audit(settings.library),
        max_requests=settings.max_requests,
        timings=connection.timings,
        handlers=Overflow(settings.peers, settings.max_searches, connection.timings).handlers,
        check_ready=connection.router.check_ready,
        others=connection.tally_of_others,
    )
