"""The options that several commands share, and opening what they name."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cbir_ray.errors import NotFoundError

if TYPE_CHECKING:
    from cbir_ray.client import Client
    from cbir_ray.library import Library

DEFAULT_LIBRARY = Path("cbir-library")

LibraryOption = Annotated[
    Path, typer.Option("--library", envvar="CBIR_LIBRARY", help="The library's folder.")
]
ServerOption = Annotated[
    str | None,
    typer.Option("--server", metavar="URL", help="Ask a running server, with CBIR_TOKEN if set."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print what the HTTP call would return.")]
ProfileOption = Annotated[
    Literal["tissue", "blood"] | None,
    typer.Option(help="What the slides are. New slides are tissue unless this is given."),
]
MppOption = Annotated[
    float | None, typer.Option(metavar="UM", help="Microns per pixel, in place of the files' own.")
]
SmallestOption = Annotated[
    float | None,
    typer.Option(help="The smallest window to index: in µm, or in pixels where there is no scale."),
]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="For a new library: colour-texture, a model's name or folder, or an ONNX file.",
    ),
]
WithinOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Only slides with this slide, case or tag. Repeatable."),
]
SessionArgument = Annotated[str, typer.Argument(help="A session's id or name.")]
TopOption = Annotated[int, typer.Option(min=1, help="The number of hits.")]


def connect(library: Path, server: str | None, *, create: bool = False) -> "Library | Client":
    if server:
        from cbir_ray.client import Client

        return Client(server)
    return open_library(library, create=create)


def open_library(library: Path, *, create: bool = False) -> "Library":
    from cbir_ray.catalog.catalog import FILE
    from cbir_ray.library import Library

    if not create and not (library.expanduser() / FILE).exists():
        raise NotFoundError(f"There is no library in {library}: run `cbir-ray index` first.")
    return Library(library)


def parse_within(pairs: Sequence[str] | None) -> dict[str, list[str]]:
    within: dict[str, list[str]] = {}
    for pair in pairs or ():
        key, _, value = pair.partition("=")
        if not key or not value:
            raise typer.BadParameter(f"{pair!r} is not KEY=VALUE.", param_hint="--within")
        within.setdefault(key, []).append(value)
    return within
