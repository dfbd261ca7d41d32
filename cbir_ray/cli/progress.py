"""A progress bar on standard error."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from cbir_ray.cli.output import printable

if TYPE_CHECKING:
    from cbir_ray.backend.batch import Progress


@contextmanager
def progress_bar(title: str) -> "Iterator[Progress]":
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn(title),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, slide: bar.update(task, completed=done, description=printable(slide))


@contextmanager
def progress_bar_if_needed(title: str) -> "Iterator[Progress]":
    """A bar that appears only if there turns out to be progress to show."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar(title)))
        yield lambda done, slide: bar()(done, slide)
