"""`cbir-ray jobs`."""

from typing import Annotated

import typer

from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    JsonOption,
    MppOption,
    ProfileOption,
    SmallestOption,
    connect,
)
from cbir_ray.cli.output import print_table

app = typer.Typer(help="Start, follow and cancel a server's jobs.", no_args_is_help=True)

Server = Annotated[str, typer.Option("--server", metavar="URL", help="With CBIR_TOKEN if set.")]


@app.command()
def index(
    paths: Annotated[list[str], typer.Argument(help="Inside the server's slide folders.")],
    server: Server,
    urgent: Annotated[bool, typer.Option("--urgent", help="Go before other indexing.")] = False,
    profile: ProfileOption = None,
    mpp: MppOption = None,
    smallest: SmallestOption = None,
) -> None:
    """Start indexing, print the job's id, and leave it running."""
    with connect(DEFAULT_LIBRARY, server) as source:
        job = source.submit_index(
            *paths, urgent=urgent, profile=profile, mpp=mpp, smallest=smallest
        )
    print(job.id)


@app.command("list")
def listing(server: Server, as_json: JsonOption = False) -> None:
    """List the open and the recent jobs."""
    from cbir_ray.models.jobs import JobList

    with connect(DEFAULT_LIBRARY, server) as source:
        jobs = source.jobs()
    if as_json:
        print(JobList(jobs=jobs).model_dump_json())
        return
    rows = [
        (
            *(job.id, job.kind, job.author, job.state, f"{job.progress:.0%}"),
            job.seconds_left and f"{job.seconds_left:.0f} s",
            job.error.detail if job.error else job.slide,
        )
        for job in jobs
    ]
    print_table(("job", "kind", "by", "state", "done", "left", ""), rows)


@app.command()
def show(job: str, server: Server) -> None:
    """Print a job, with its result, as JSON."""
    with connect(DEFAULT_LIBRARY, server) as source:
        print(source.job(job).model_dump_json())


@app.command()
def cancel(job: str, server: Server) -> None:
    """Stop a job. Slides that it has finished stay in the library."""
    with connect(DEFAULT_LIBRARY, server) as source:
        print(source.cancel_job(job).state)
