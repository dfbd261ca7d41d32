"""How a deployment is doing."""

from importlib.metadata import version

from cbir_ray.backend.context import Backend
from cbir_ray.models.base import Nothing
from cbir_ray.models.status import Status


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
        open_jobs=sum(job.open for job in backend.jobs.listing()) if backend.jobs else 0,
        peers=list(archive.peers.names) if archive.peers else [],
        cluster=backend.cluster() if backend.cluster else None,
    )
