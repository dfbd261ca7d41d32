"""`cbir-ray slides`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cbir_ray.cli.options import DEFAULT_LIBRARY, JsonOption, LibraryOption, ServerOption, connect
from cbir_ray.cli.output import PNG, format_of, print_table, printable, write
from cbir_ray.errors import NotFoundError

if TYPE_CHECKING:
    from cbir_ray.models.slides import SlideInfo

app = typer.Typer(help="List, inspect, tag and remove slides.", no_args_is_help=True)


@app.command("list")
def listing(
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """List the library's slides."""
    with connect(library, server) as source:
        _print_slides(source.slides(), as_json=as_json)


@app.command()
def tag(
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    given: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a tag, or the case. Repeatable."),
    ] = None,
    removed: Annotated[
        list[str] | None,
        typer.Option("--unset", metavar="KEY", help="Remove a tag, or the case. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Set or remove tags on indexed slides. Their other tags stay as they are."""
    tags: dict[str, str | None] = dict.fromkeys(removed or ())
    for pair in given or ():
        key, _, value = pair.partition("=")
        if not key or not value:
            raise typer.BadParameter(f"{pair!r} is not KEY=VALUE.", param_hint="--set")
        tags[key] = value
    if not tags:
        raise typer.BadParameter("Give --set KEY=VALUE or --unset KEY.")
    with connect(library, server) as source:
        _print_slides(source.tag(ids, tags), as_json=as_json)


def _print_slides(slides: "list[SlideInfo]", *, as_json: bool) -> None:
    from cbir_ray.models.slides import SlideList

    if as_json:
        print(SlideList(slides=slides).model_dump_json())
        return
    rows = [
        (
            slide.id,
            slide.case,
            f"{slide.width} × {slide.height}",
            f"{slide.mpp:.3g}" if slide.mpp else "no scale",
            slide.profile,
            slide.state + (f", {slide.damaged_tiles} damaged tiles" if slide.damaged_tiles else ""),
            " ".join(f"{tag}={value}" for tag, value in slide.tags.items()),
        )
        for slide in slides
    ]
    print_table(("slide", "case", "pixels", "µm/px", "profile", "state", "tags"), rows)


@app.command()
def mask(
    slide: Annotated[str, typer.Argument(metavar="ID")],
    output: Annotated[Path, typer.Option(help="The PNG file to write.")],
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Draw the slide itself, shaded outside the mask.")
    ] = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Draw the part of a slide that was indexed."""
    format_of(output, PNG)
    with connect(library, server) as source:
        write(source.mask(slide, overlay=overlay), output)


@app.command()
def remove(
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Take slides out of the library. Their own files are untouched."""
    failed = False
    with connect(library, server) as source:
        for name in ids:
            try:
                removal = source.remove_slide(name)
            except NotFoundError as error:
                print(error, file=sys.stderr)
                failed = True
                continue
            print(printable(f"Removed {name}."))
            for kind, names in (("Sessions", removal.sessions), ("Atlases", removal.atlases)):
                if names:
                    print(printable(f"  {kind} that lost examples: {', '.join(names)}"))
    raise typer.Exit(int(failed))
