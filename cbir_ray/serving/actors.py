"""The actors that a deployment has one of, and the backend that reaches them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

import ray

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.status import Cluster
from cbir_ray.serving.peers import with_peers
from cbir_ray.serving.remote import Proxy, Shell, reaching, singleton
from cbir_ray.serving.sessions import RemoteSessions
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.router import Router
from cbir_ray.serving.supervisor import Supervisor
from cbir_ray.serving.timings import Tally, Timings
from cbir_ray.serving.workers.dispatch import RayWorkers

_THREADS = 16
_QUEUE = 2000
"""The calls that one process may have waiting at an actor."""


class CatalogActor(Shell):
    """Writes labels, slides and jobs, in the order in which it is asked to."""

    def __init__(self, settings: Settings) -> None:
        self.inner = Catalog(settings.library)
        self.inner.forget_idle_sessions()


class FeedbackActor(Shell):
    """Keeps the models of the sessions in use. Any of them can be refitted from the catalog."""

    def __init__(self, settings: Settings) -> None:
        from cbir_ray.sessions.models import SessionModels

        # Or the first label would wait for it.
        import_module("cbir_ray.sessions.searches")
        self.inner = SessionModels(Connection(settings, "feedback").archive)


class JobsActor(Shell):
    """Directs jobs. When it is restarted, indexing goes on from where it was."""

    def __init__(self, settings: Settings) -> None:
        from cbir_ray.jobs.queue import Jobs

        self.inner = Jobs(
            Connection(settings, "jobs").backend(), settings.slide_folders, durable=True
        )


def start_actors(settings: Settings) -> dict[str, Any]:
    """Find or start each of them, without waiting for any."""
    return {
        "supervisor": singleton(Supervisor, settings, max_concurrency=100_000),
        "catalog": singleton(CatalogActor, settings, max_pending_calls=_QUEUE),
        "feedback": singleton(
            FeedbackActor, settings, max_concurrency=_THREADS, max_pending_calls=_QUEUE
        ),
        "jobs": singleton(JobsActor, settings, max_concurrency=_THREADS),
    }


class _CatalogProxy(Proxy):
    """Reads the slides and tokens from the disk, and sends all else to the actor.

    That keeps the actor off a query's path, and shows at once what another process has indexed.
    """

    def __init__(self, actor: Any, settings: Settings, timings: Timings) -> None:
        super().__init__(actor, "catalog", settings, timings)
        reader = Catalog(settings.library)
        self.revision, self.snapshot = reader.revision, reader.snapshot
        self.documents = reader.documents


class Connection:
    """One process's way to the rest of the deployment."""

    def __init__(self, settings: Settings, role: str) -> None:
        self._settings, self._actors = settings, start_actors(settings)
        self.timings = Timings()
        supervisor = self._actors["supervisor"]
        self.router = Router(supervisor, role, settings, self.timings)
        catalog = cast(Catalog, _CatalogProxy(self._actors["catalog"], settings, self.timings))
        files = IndexFiles.of_library(settings.library)
        workers = RayWorkers(supervisor, settings, files)
        archive = Archive(catalog, files, catalog.snapshot, self.router, workers)
        self.archive = with_peers(archive, settings.peers, self.timings)

    def backend(self) -> Backend:
        feedback, jobs = (
            Proxy(self._actors[role], role, self._settings, self.timings)
            for role in ("feedback", "jobs")
        )
        sessions: Any = RemoteSessions(feedback, Catalog(self._settings.library))
        return Backend(self.archive, sessions, jobs=cast(Any, jobs), cluster=self._cluster)

    def await_actors(self) -> None:
        """Wait until each actor has started, and raise the error of one that cannot."""
        ray.get([actor.__ray_ready__.remote() for actor in self._actors.values()])

    def tally_of_others(self) -> Tally:
        return cast(Tally, self._ask(lambda s: s.tally_of_others.remote(self.router.follower)))

    def _cluster(self) -> Cluster:
        return cast(Cluster, self._ask(lambda supervisor: supervisor.describe.remote()))

    def _ask(self, call: Callable[[Any], Any]) -> Any:
        with reaching("supervisor"):
            return ray.get(call(self._actors["supervisor"]), timeout=self._settings.silence_seconds)
