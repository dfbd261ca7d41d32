"""`cbir-ray atlas`: sampling slides, building atlases and classifying with them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cbir_ray.cli import atlas_contents
from cbir_ray.cli.atlas_contents import AtlasOption, format_share, print_atlas
from cbir_ray.cli.index import index_with_progress
from cbir_ray.cli.options import DEFAULT_LIBRARY, JsonOption, LibraryOption, ServerOption, connect
from cbir_ray.cli.output import SHAPE_FORMATS, format_of, outputs, print_table, printable, write
from cbir_ray.errors import CbirError, InvalidError

if TYPE_CHECKING:
    from cbir_ray.client import Client
    from cbir_ray.library import Library

app = typer.Typer(help="Build reference sets of tissue types, and use them.", no_args_is_help=True)

SlidesArgument = Annotated[
    list[str], typer.Argument(metavar="SLIDE...", help="Ids, or paths that are indexed first.")
]
PatchOption = Annotated[
    float | None, typer.Option(metavar="PX", min=4, help="A patch's side.  [default: 400]")
]
UnitOption = Annotated[Literal["px", "um"], typer.Option(help="Sizes in pixels or in microns.")]


@app.command()
def sample(
    slides: SlidesArgument,
    output: Annotated[
        Path | None, typer.Option(help="A .geojson for QuPath, a .xml for ImageScope, or a .csv.")
    ] = None,
    step: Annotated[
        float | None, typer.Option(metavar="PX", min=4, help="Between points.  [default: 1000]")
    ] = None,
    patch: PatchOption = None,
    unit: UnitOption = "px",
    seed: Annotated[int | None, typer.Option(min=0, help="Repeat an earlier random start.")] = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", help="For ImageScope, a layer to draw in. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Lay a stereological grid over each slide's tissue, to label in the viewer or elsewhere."""
    from cbir_ray.models.grids import GridList

    kind = output and format_of(output, SHAPE_FORMATS)
    with connect(library, server, create=_any_path(slides)) as source:
        grids = source.sample(*_ids(source, slides), step=step, patch=patch, unit=unit, seed=seed)
        for grid in grids:
            if not grid.size:
                note = f"No point fell on the tissue of {grid.slide}: try a shorter --step."
                print(printable(note), file=sys.stderr)
        if output and kind:
            file = source.export_grids([grid.id for grid in grids], kind, types=types or ())
            for path, data in outputs(file, output).items():
                _protect_labels(source, path, data)
            write(file, output)
    if as_json:
        print(GridList(grids=grids).model_dump_json())
    else:
        atlas_contents.print_grids(grids)


@app.command()
def build(
    labels: Annotated[
        list[Path] | None,
        typer.Argument(help="GeoJSON, XML or CSV files. With none, the viewer's labelled grids."),
    ] = None,
    name: Annotated[
        str, typer.Option("--name", "--atlas", help="An atlas of this name is replaced.")
    ] = "default",
    patch: PatchOption = None,
    unit: UnitOption = "px",
    keep: Annotated[int, typer.Option(min=1, help="The most patches of each type.")] = 100,
    signature: Annotated[
        Literal["dense", "paper"], typer.Option(help="The library's encoder, or the paper's.")
    ] = "dense",
    hold_out: Annotated[
        Literal["case", "slide"], typer.Option(help="What the report's cross-validation holds out.")
    ] = "case",
    slide: Annotated[
        str | None, typer.Option(metavar="ID", help="The slide, if the files do not say.")
    ] = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Keep the patches that best stand for each labelled type."""
    with connect(library, server) as source:
        atlas = source.build_atlas(
            *labels or (),
            grids=[] if labels else [grid.id for grid in source.grids() if grid.fractions],
            slide=slide,
            name=name,
            patch=patch,
            unit=unit,
            keep=keep,
            signature=signature,
            hold_out=hold_out,
        )
    if as_json:
        print(atlas.model_dump_json())
    else:
        print_atlas(atlas)


@app.command()
def classify(
    slides: SlidesArgument,
    atlas: AtlasOption = None,
    step: Annotated[
        float | None,
        typer.Option(metavar="PX", min=4, help="Between points.  [default: 2.5 patches]"),
    ] = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Sample slides, and give each one's type and type fractions. --json has every point."""
    from cbir_ray.models.atlases import Classification

    with connect(library, server) as source:
        name = source.atlas(atlas).name
        found = source.classify(*_ids(source, slides), atlas=name, step=step)
    if as_json:
        print(Classification(slides=found).model_dump_json())
        return
    rows = []
    for each in found:
        shares = (format_share(k, v, each.errors[k]) for k, v in each.fractions.items())
        rows.append((each.id, each.label or "no tissue", len(each.points), ", ".join(shares)))
    print_table(("slide", "type", "points", "fractions"), rows)


app.add_typer(atlas_contents.app)


def _any_path(names: Sequence[str]) -> bool:
    return any(Path(name).exists() for name in names)


def _ids(source: "Library | Client", names: Sequence[str]) -> list[str]:
    """The slides' ids. A name that is a path and no slide's id is indexed first."""
    known, ids = {slide.id for slide in source.slides()}, []
    for name in names:
        if name in known or not _any_path([name]):
            ids.append(name)
            continue
        report = index_with_progress(source, [Path(name)])
        if report.failures:
            raise typer.Exit(1)
        ids += sorted(report.indexed + report.unchanged)
    return ids


def _protect_labels(source: "Library | Client", path: Path, replacement: bytes) -> None:
    """Refuse to write a grid over a file, unless it is known to hold no labels."""
    if not path.is_file() or path.read_bytes() in (b"", replacement):
        return
    advice = "move it away, or choose another --output."
    try:
        regions = source.import_regions(path)
    except CbirError:
        raise InvalidError(f"{path} may hold labels for other slides: {advice}") from None
    if any(each.label for each in regions):
        raise InvalidError(f"{path} holds labels: {advice}")
