"""`cbir-ray index`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    EncoderOption,
    JsonOption,
    LibraryOption,
    MppOption,
    ProfileOption,
    ServerOption,
    SmallestOption,
    connect,
)
from cbir_ray.cli.output import printable
from cbir_ray.cli.progress import progress_bar

if TYPE_CHECKING:
    from cbir_ray.client import Client
    from cbir_ray.library import Library
    from cbir_ray.models.slides import Failure, IndexReport


def index(
    paths: Annotated[
        list[str], typer.Argument(help="Slides, folders or CSV manifests, here or at s3://.")
    ],
    profile: ProfileOption = None,
    mpp: MppOption = None,
    smallest: SmallestOption = None,
    outline: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Index these shapes in place of the tissue mask: a slide's QuPath GeoJSON or "
            "ImageScope XML, or a folder of files named after their slides. "
            "'none' restores the mask.",
        ),
    ] = None,
    encoder: EncoderOption = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Add slides to the library, or bring them up to date."""
    with connect(library, server, create=True) as source:
        report = index_with_progress(
            source,
            paths,
            profile=profile,
            mpp=mpp,
            smallest=smallest,
            outline=outline,
            encoder=encoder,
        )
    if as_json:
        print(report.model_dump_json())
    raise typer.Exit(1 if report.failures else 0)


def index_with_progress(
    source: "Library | Client", paths: Sequence[str | Path], **options: Any
) -> "IndexReport":
    """Index behind a progress bar, and say on standard error how it went."""
    with progress_bar("Indexing") as progress:
        report = source.index(*paths, progress=progress, **options)
    lines = [f"{name}: no tissue found." for name in report.no_tissue]
    indexed = set(report.indexed)
    new = [slide for slide in source.slides() if slide.id in indexed] if indexed else []
    lines += [
        f"{name}: {count} damaged {'tile' if count == 1 else 'tiles'} found, so tissue may be "
        "missing. If the file was still being copied, index it again."
        for name, count in report.damaged_tiles.items()
    ]
    if unscaled := sum(slide.mpp is None for slide in new):
        lines.append(f"{unscaled} with no scale, indexed in pixels. --mpp sets one.")
    lines += failure_lines(report.failures)
    lines.append(
        f"{len(report.indexed)} indexed, {len(report.unchanged)} unchanged, "
        f"{len(report.failures)} failed."
    )
    print(*map(printable, lines), sep="\n", file=sys.stderr)
    return report


def failure_lines(failures: "Sequence[Failure]") -> list[str]:
    return [f"{failure.path} ({failure.cause}): {failure.message}" for failure in failures]
