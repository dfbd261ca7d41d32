"""`cbir-ray sessions export` and `cbir-ray sessions import`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    LibraryOption,
    ServerOption,
    SessionArgument,
    connect,
)
from cbir_ray.cli.output import HIT_FORMATS, format_of, print_missing, write
from cbir_ray.errors import NotFoundError

if TYPE_CHECKING:
    from cbir_ray.models.annotations import ExportFormat, ImportedRegion
    from cbir_ray.models.search import Answer
    from cbir_ray.models.sessions import Counts


def export(
    session: SessionArgument,
    output: Annotated[
        Path,
        typer.Option(help="A .geojson, .xml, .csv or .png file, or a .zip for a training set."),
    ],
    top: Annotated[int, typer.Option(min=0, help="Also the best hits that have no label.")] = 0,
    matches: Annotated[bool, typer.Option("--matches", help="Also every match.")] = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Write a session's labels for QuPath, ImageScope, a spreadsheet, a talk or training."""
    formats: dict[str, ExportFormat] = {**HIT_FORMATS, ".zip": "training"}
    kind = format_of(output, formats)
    if matches and top:
        raise typer.BadParameter("Give --top or --matches, not both.")
    with connect(library, server) as source:
        found: Answer | Counts | None = None
        if matches or top:
            found = source.find_all(session) if matches else source.feedback(session, top=top)
            print_missing(found.missing)
        write(source.export(found or session, kind), output)


def import_labels(
    session: SessionArgument,
    file: Annotated[Path, typer.Argument(help="QuPath GeoJSON, ImageScope XML or a CSV table.")],
    right: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class to mark right. Repeatable.")
    ] = None,
    wrong: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A class to mark wrong. Repeatable.")
    ] = None,
    slide: Annotated[
        str | None, typer.Option(metavar="ID", help="The slide, if the file does not say.")
    ] = None,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Label a session with a file's regions: by default, those of the classes right and wrong."""
    with connect(library, server) as source:
        regions = source.import_regions(file, slide)
        if not right and not wrong:
            present = {(each.label or "").casefold() for each in regions}
            right = ["right"] if "right" in present or "wrong" not in present else []
            wrong = ["wrong"] if "wrong" in present else []
        labels = [
            {"slide": each.slide, "region": each.region, "relevant": relevant}
            for classes, relevant in ((right, True), (wrong, False))
            for each in of_classes(regions, classes or (), file)
        ]
        source.label(session, labels)
    print(f"{len(labels)} regions labelled.")


def of_classes(
    regions: Sequence["ImportedRegion"], classes: Collection[str], file: Path
) -> list["ImportedRegion"]:
    """The regions of some classes, each of which has to occur."""
    present = {each.label.casefold(): each.label for each in regions if each.label}
    for name in classes:
        if name.casefold() not in present:
            others = ", ".join(map(repr, present.values())) or "none"
            raise NotFoundError(f"{file.name} has no class {name!r}. It has {others}.")
    wanted = {name.casefold() for name in classes}
    return [each for each in regions if each.label and each.label.casefold() in wanted]
