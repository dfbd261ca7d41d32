"""How a deployment is doing."""

from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from cbir_ray.backend.context import Backend, JobQueue
from cbir_ray.errors import UnavailableError
from cbir_ray.models.base import Nothing
from cbir_ray.models.status import Status

_JOBS_SECONDS = 5
"""Half of the time that Prometheus waits for `/metrics` by default."""


def show(backend: Backend, request: Nothing) -> Status:
    """Describe the library, the caller's rights, and the nodes and actors."""
    archive = backend.archive
    snapshot = archive.snapshot()
    return Status(
        version=version("cbir-ray"),
        user=backend.user,
        admin=backend.admin,
        slides=len(snapshot.slides),
        encoder=snapshot.encoder,
        open_jobs=_open_jobs(backend.jobs) if backend.jobs else 0,
        peers=list(archive.peers.names) if archive.peers else [],
        cluster=backend.cluster() if backend.cluster else None,
    )


def _open_jobs(jobs: JobQueue) -> int | None:
    """The status is needed most when something is down, so it does not depend on the jobs."""
    thread = ThreadPoolExecutor(1)
    try:
        return sum(job.open for job in thread.submit(jobs.listing).result(_JOBS_SECONDS))
    except (UnavailableError, TimeoutError):
        return None
    finally:
        thread.shutdown(wait=False)
