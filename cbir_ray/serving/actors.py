"""The actors that a deployment has one of, and the backend that reaches them."""

import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import ray

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.migration import NEEDS_CODES
from cbir_ray.index.files import IndexFiles
from cbir_ray.jobs.queue import Jobs
from cbir_ray.models.status import Cluster
from cbir_ray.serving.peers import with_peers
from cbir_ray.serving.remote import Host, Remote, forwarded, reaching, singleton
from cbir_ray.serving.sessions import RemoteSessions
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.router import Router
from cbir_ray.serving.supervisor import Supervisor
from cbir_ray.serving.timings import Tally, Timings
from cbir_ray.serving.workers.dispatch import RayWorkers
from cbir_ray.sessions.models import SessionModels

_THREADS = 16
_QUEUE = 2000
"""The calls that one process may have waiting at an actor."""


class CatalogActor(Host[Catalog]):
    """Writes labels, slides and jobs, in the order in which it is asked to."""

    def __init__(self, settings: Settings) -> None:
        self.hosted = Catalog(settings.library)


class FeedbackActor(Host[SessionModels]):
    """Keeps the models of the sessions in use. Any of them can be refitted from the catalog."""

    def __init__(self, settings: Settings) -> None:
        # Importing the search code takes seconds, which the first label should not wait for.
        import_module("cbir_ray.sessions.searches")
        self.hosted = SessionModels(Connection(settings, "feedback").archive)


class JobsActor(Host[Jobs]):
    """Directs jobs. When it is restarted, indexing goes on from where it was."""

    def __init__(self, settings: Settings) -> None:
        backend = Connection(settings, "jobs").backend()
        self.hosted = Jobs(backend, settings.slide_folders, durable=True)
        # `cbir-ray serve` has upgraded the library already, but a Serve config has not.
        if backend.archive.catalog.documents(NEEDS_CODES[0]):
            from cbir_ray.ingest.indexer import finish_upgrade

            threading.Thread(target=finish_upgrade, args=[backend.archive], daemon=True).start()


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


class RemoteCatalog(Catalog):
    """Reads the catalog's file itself, and has the catalog actor make the writes listed here.

    That keeps the actor off a query's path, and shows at once what another process has indexed.
    """

    def __init__(self, library: Path, remote: Remote[Catalog]) -> None:
        super().__init__(library)
        self.remote = remote

    publish = forwarded(Catalog.publish)
    remove_slide = forwarded(Catalog.remove_slide)
    set_labels = forwarded(Catalog.set_labels)
    name_session = forwarded(Catalog.name_session)
    remove_session = forwarded(Catalog.remove_session)
    put_document = forwarded(Catalog.put_document)


class RemoteJobs:
    """The `JobQueue` of a server, which is in the jobs actor."""

    def __init__(self, remote: Remote[Jobs]) -> None:
        self.remote = remote

    submit = forwarded(Jobs.submit)
    get = forwarded(Jobs.get)
    listing = forwarded(Jobs.listing)
    cancel = forwarded(Jobs.cancel)
    close = forwarded(Jobs.close)


class Connection:
    """One process's way to the rest of the deployment."""

    def __init__(self, settings: Settings, role: str) -> None:
        self._settings, self._actors = settings, start_actors(settings)
        self.timings = Timings()
        supervisor = self._actors["supervisor"]
        self.router = Router(supervisor, role, settings, self.timings)
        catalog = RemoteCatalog(settings.library, self._remote("catalog"))
        files = IndexFiles.of_library(settings.library)
        workers = RayWorkers(supervisor, settings, files)
        archive = Archive(catalog, files, catalog.snapshot, self.router, workers)
        self.archive = with_peers(archive, settings.peers, self.timings)

    def backend(self) -> Backend:
        sessions = RemoteSessions(self._remote("feedback"), Catalog(self._settings.library))
        jobs = RemoteJobs(self._remote("jobs"))
        return Backend(self.archive, sessions, jobs=jobs, cluster=self._cluster)

    def await_actors(self) -> None:
        """Wait until each actor has started, and raise the error of one that cannot."""
        ray.get([actor.__ray_ready__.remote() for actor in self._actors.values()])

    def tally_of_others(self) -> Tally:
        return cast(Tally, self._ask(lambda s: s.tally_of_others.remote(self.router.follower)))

    def _remote(self, role: str) -> Remote[Any]:
        return Remote(self._actors[role], role, self._settings, self.timings)

    def _cluster(self) -> Cluster:
        return cast(Cluster, self._ask(lambda supervisor: supervisor.describe.remote()))

    def _ask(self, call: Callable[[Any], Any]) -> Any:
        with reaching("supervisor"):
            return ray.get(call(self._actors["supervisor"]), timeout=self._settings.silence_seconds)
