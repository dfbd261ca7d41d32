"""`cbir-ray backup` and `cbir-ray restore`."""

import sys
from typing import Annotated

import typer

from cbir_ray.cli.options import DEFAULT_LIBRARY, LibraryOption, open_library
from cbir_ray.cli.output import print_table, printable
from cbir_ray.cli.progress import progress_bar

PlaceArgument = Annotated[str, typer.Argument(help="The backups' folder, or an s3:// URL.")]


def backup(
    place: PlaceArgument,
    keep: Annotated[
        int | None, typer.Option(min=1, help="Then delete all but this many of the newest.")
    ] = None,
    library: LibraryOption = DEFAULT_LIBRARY,
) -> None:
    """Copy the library, without its slides, to a folder or S3. A server may be running."""
    from cbir_ray.backup.destination import Destination
    from cbir_ray.backup.saving import back_up

    to = Destination(place)
    with open_library(library) as source, progress_bar("Backing up") as progress:
        made = back_up(source.backend.archive, to, keep, progress)
    print(made.name)
    print(printable(f"Backed up the library (slides: {made.slides}) to {to.url}."), file=sys.stderr)


def restore(
    place: PlaceArgument,
    name: Annotated[
        str | None, typer.Option("--backup", metavar="NAME", help="This one, not the newest.")
    ] = None,
    listing: Annotated[
        bool, typer.Option("--list", help="List the backups, and restore nothing.")
    ] = False,
    library: LibraryOption = DEFAULT_LIBRARY,
) -> None:
    """Make a library from a backup. An existing library is never overwritten."""
    from cbir_ray.backup import restoring
    from cbir_ray.backup.destination import Destination

    source = Destination(place)
    if listing:
        found = map(source.backup, restoring.finished_backups(source))
        print_table(("backup", "slides", "library"), [(b.name, b.slides, b.library) for b in found])
        return
    with progress_bar("Restoring") as progress:
        made, absent, lost = restoring.restore(source, library, name, progress)
    lines = [f"Restored the backup {made.name} (slides: {made.slides}) into {library}."]
    if absent:
        lines.append(
            f"Slides that are not on this machine: {len(absent)}, such as {absent[0]}. Run "
            "`cbir-ray index` on the folder, manifest or bucket where they now are."
        )
    if lost:
        lines.append(f"Index files that the backup has lost: {len(lost)}. Run `cbir-ray check`.")
    print(*map(printable, lines), sep="\n", file=sys.stderr)
    raise typer.Exit(1 if lost else 0)
