"""Starting, following and cancelling jobs."""

from cbir_ray.backend.context import Backend, JobQueue
from cbir_ray.errors import ForbiddenError, UnavailableError
from cbir_ray.jobs.kinds import KINDS
from cbir_ray.models.base import Nothing
from cbir_ray.models.jobs import Job, JobList, JobRequest


def submit(backend: Backend, request: JobRequest) -> Job:
    """Start indexing, a scan or another long call in the background."""
    if KINDS[request.kind].needs_admin and not backend.admin:
        raise ForbiddenError(f"A job of the kind {request.kind} needs an admin's token.")
    return _jobs(backend).submit(request, backend.user)


def listing(backend: Backend, request: Nothing) -> JobList:
    """List the open and the recent jobs."""
    return JobList(jobs=_jobs(backend).listing())


def show(backend: Backend, request: Nothing, job: str) -> Job:
    """Look up a job's progress, or its result."""
    return _jobs(backend).get(job)


def cancel(backend: Backend, request: Nothing, job: str) -> Job:
    """Stop a job. A reader can stop only their own."""
    if not backend.admin and _jobs(backend).get(job).author != backend.user:
        raise ForbiddenError("Stopping someone else's job needs an admin's token.")
    return _jobs(backend).cancel(job)


def _jobs(backend: Backend) -> JobQueue:
    if backend.jobs is None:
        raise UnavailableError("This backend was made without a job queue.")
    return backend.jobs
