"""`cbir-ray atlas`: looking into the atlases and grids that a library has."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cbir_ray.cli.options import DEFAULT_LIBRARY, JsonOption, LibraryOption, ServerOption, connect
from cbir_ray.cli.output import format_of, print_table, printable, write

if TYPE_CHECKING:
    from cbir_ray.models.atlases import AtlasInfo, AtlasReport
    from cbir_ray.models.grids import AreaFraction, GridSummary

app = typer.Typer()

AtlasOption = Annotated[
    str | None, typer.Option("--name", "--atlas", help="The atlas, if there are several.")
]
TypeOption = Annotated[str | None, typer.Option("--type", help="Only patches of this type.")]
SlideOption = Annotated[str | None, typer.Option(metavar="ID", help="Only this slide's patches.")]
AtOption = Annotated[
    str | None, typer.Option(metavar="X,Y[,W,H]", help="Only patches at this point or box.")
]


@app.command()
def plot(
    output: Annotated[Path, typer.Option(help="A .png, .svg or .pdf file.")],
    dimensions: Annotated[int, typer.Option(min=2, max=3, help="The number of axes.")] = 2,
    atlas: AtlasOption = None,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Draw an atlas's diffusion map."""
    kind = format_of(output, {".png": "png", ".svg": "svg", ".pdf": "pdf"})
    with connect(library, server) as source:
        write(source.plot_atlas(atlas, dimensions=dimensions, format=kind), output)


@app.command()
def report(
    atlas: AtlasOption = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Show the accuracy and the confusion matrix with whole cases held out."""
    with connect(library, server) as source:
        found = source.atlas_report(atlas)
    if as_json:
        print(found.model_dump_json())
        return
    print(_accuracy(found), end="\n\n")
    numbers = [str(number + 1) for number in range(len(found.types))]
    rows = zip(numbers, found.types, found.confusion, strict=True)
    print_table(("", "label \\ given", *numbers), [(n, name, *counts) for n, name, counts in rows])


@app.command()
def patches(
    label: TypeOption = None,
    slide: SlideOption = None,
    at: AtOption = None,
    atlas: AtlasOption = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """List an atlas's patches by type, slide and position."""
    from cbir_ray.models.atlases import PatchList

    position = _position(at)
    with connect(library, server) as source:
        found = source.atlas_patches(atlas, label=label, slide=slide, **position)
    if as_json:
        print(PatchList(patches=found).model_dump_json())
        return
    rows = [(each.label, each.slide, ",".join(map(str, each.region.box))) for each in found]
    print_table(("type", "slide", "region"), rows)


@app.command()
def export(
    output: Annotated[Path, typer.Option(help="A folder, or a .zip file.")],
    label: TypeOption = None,
    slide: SlideOption = None,
    at: AtOption = None,
    atlas: AtlasOption = None,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Write an atlas's patches as uncompressed TIFF files, named by type, slide and position."""
    position = _position(at)
    with connect(library, server) as source:
        write(source.export_atlas(atlas, label=label, slide=slide, **position), output)


@app.command("list")
def listing(
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """List the library's atlases."""
    from cbir_ray.models.atlases import AtlasList

    with connect(library, server) as source:
        atlases = source.atlases()
    if as_json:
        print(AtlasList(atlases=atlases).model_dump_json())
        return
    rows = [
        (a.name, f"{a.created:%Y-%m-%d}", a.signature, len(a.types), sum(t.kept for t in a.types))
        for a in atlases
    ]
    print_table(("atlas", "built", "signature", "types", "patches"), rows)


@app.command()
def grids(
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """List the grids, with the area fractions that the viewer's labels give."""
    from cbir_ray.models.grids import GridList

    with connect(library, server) as source:
        found = source.grids()
    if as_json:
        print(GridList(grids=found).model_dump_json())
    else:
        print_grids(found)


@app.command()
def remove(
    name: str, library: LibraryOption = DEFAULT_LIBRARY, server: ServerOption = None
) -> None:
    """Delete an atlas."""
    with connect(library, server) as source:
        source.remove_atlas(name)


def print_grids(found: Sequence["GridSummary"]) -> None:
    rows = [
        (g.id, g.slide, g.size, f"{g.step:g}", g.patch, g.seed, _shares(g.fractions)) for g in found
    ]
    print_table(("grid", "slide", "points", "step", "patch", "seed", "area fractions"), rows)


def print_atlas(atlas: "AtlasInfo") -> None:
    print(printable(f"Atlas {atlas.name}: {atlas.signature} signatures, {atlas.patch} px patches"))
    print_table(("type", "labelled", "kept"), [(t.label, t.labelled, t.kept) for t in atlas.types])
    if atlas.slides:
        print()
        rows = [(each.slide, _shares(each.fractions)) for each in atlas.slides]
        print_table(("slide", "area fractions"), rows)
    print(f"\n{_accuracy(atlas.report) if atlas.report else printable(str(atlas.why_no_report))}")


def format_share(label: str, fraction: float, error: float) -> str:
    return f"{label} {fraction:.0%} ± {error:.0%}"


def _shares(fractions: Sequence["AreaFraction"]) -> str:
    return ", ".join(format_share(each.label, each.fraction, each.error) for each in fractions)


def _accuracy(found: "AtlasReport") -> str:
    text = (
        f"Accuracy {found.accuracy:.3f} (balanced {found.balanced_accuracy:.3f}) on {found.patches}"
        f" patches, with whole {found.held_out}s held out. {found.unlike:.0%} were unlike any type."
    )
    rare = f" Too rare to test: {', '.join(found.untestable)}." if found.untestable else ""
    return printable(text + rare)


def _position(text: str | None) -> dict[str, Any]:
    parts = text.replace(" ", "").split(",") if text else []
    if len(parts) not in (0, 2, 4) or not all(part.isdecimal() for part in parts):
        raise typer.BadParameter("It is X,Y or X,Y,W,H, in whole pixels.", param_hint="--at")
    return dict(zip(("x", "y", "width", "height"), map(int, parts), strict=False))
