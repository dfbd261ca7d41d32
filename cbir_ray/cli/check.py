"""`cbir-ray check`."""

import sys

import typer

from cbir_ray.cli.index import failure_lines
from cbir_ray.cli.options import DEFAULT_LIBRARY, JsonOption, LibraryOption, open_library
from cbir_ray.cli.output import printable
from cbir_ray.cli.progress import progress_bar


def check(as_json: JsonOption = False, library: LibraryOption = DEFAULT_LIBRARY) -> None:
    """Find damaged index files and changed slides, and rebuild them. A server may be running."""
    with open_library(library) as source, progress_bar("Checking") as progress:
        report = source.check(progress)
    lines = [f"The index file {name} was damaged." for name in report.damaged]
    lines += failure_lines(report.failures)
    if any(failure.cause == "missing" for failure in report.failures):
        lines.append("Index a moved slide where it now is, or use `cbir-ray slides remove`.")
    counts = f"{len(report.rebuilt)} rebuilt, {len(report.failures)} failed."
    lines.append(counts if lines or report.rebuilt else "The library is sound.")
    print(*map(printable, lines), sep="\n", file=sys.stderr)
    if as_json:
        print(report.model_dump_json())
    raise typer.Exit(1 if report.failures else 0)
