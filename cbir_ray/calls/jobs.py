"""Starting long calls in the background, and following them."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cbir_ray import jobs
from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.calls.search import RegionLike, build_query
from cbir_ray.errors import UnavailableError
from cbir_ray.models.base import Nothing
from cbir_ray.models.jobs import Job, JobList, JobRequest
from cbir_ray.models.slides import in_full, outline_in_full

SUBMIT = Endpoint("POST", "/v1/jobs", JobRequest, Job, lambda: jobs.handlers.submit)
JOBS = Endpoint("GET", "/v1/jobs", Nothing, JobList, lambda: jobs.handlers.listing)
JOB = Endpoint("GET", "/v1/jobs/{job}", Nothing, Job, lambda: jobs.handlers.show)
CANCEL_JOB = Endpoint("DELETE", "/v1/jobs/{job}", Nothing, Job, lambda: jobs.handlers.cancel)

_MOST_REFUSALS = 120
"""How often in a row `wait` retries a server that is unavailable, which takes about a minute."""


class JobCalls(Caller):
    def submit_index(self, *paths: str | Path, urgent: bool = False, **options: Any) -> Job:
        """Start indexing. `options` are the other fields of `Indexing`."""
        outline = outline_in_full(options.pop("outline", None))
        index = {"paths": list(map(in_full, paths)), "outline": outline, **options}
        return self.call(SUBMIT, parse(JobRequest, index=index, urgent=urgent))

    def submit_query(
        self, slide: str | None = None, region: RegionLike | None = None, **options: Any
    ) -> Job:
        """Start a query with the arguments of `query`. A scan shows its best hits as it goes."""
        query = build_query(slide=slide, region=region, **options)
        return self.call(SUBMIT, parse(JobRequest, query=query))

    def job(self, job: str) -> Job:
        """Look up a job's progress, or its result."""
        return self.call(JOB, Nothing(), job=job)

    def jobs(self) -> list[Job]:
        """List the open and the recent jobs, newest first."""
        return self.call(JOBS, Nothing()).jobs

    def cancel_job(self, job: str) -> Job:
        """Stop a job. Slides that it has finished stay in the library."""
        return self.call(CANCEL_JOB, Nothing(), job=job)

    def wait(self, job: Job, watch: Callable[[Job], None] = lambda _: None) -> Job:
        """Follow a job to its end, through a restart of the server. Raise its error if it fails."""
        pause, refusals = 0.01, 0
        while job.open:
            watch(job)
            time.sleep(pause := min(pause * 2, 0.5))
            try:
                job, refusals = self.job(job.id), 0
            except UnavailableError:
                if (refusals := refusals + 1) > _MOST_REFUSALS:
                    raise
        if job.error:
            raise job.error.as_error()
        return job
