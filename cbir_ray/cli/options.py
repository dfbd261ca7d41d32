"""The options that several commands share, and opening what they name."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cbir_ray.cli.progress import progress_bar_if_needed
from cbir_ray.errors import NotFoundError

if TYPE_CHECKING:
    from cbir_ray.client import Client
    from cbir_ray.library import Library
    from cbir_ray.models.filters import Within

DEFAULT_LIBRARY = Path("cbir-library")

_TESTS = {"=": "equals", "!=": "not_equals", "~": "contains", "!~": "not_contains"}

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
        help="A name, a model's folder or an ONNX file. A library with another changes over.",
    ),
]
WithinOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="Only slides with this slide, case or tag. KEY!=VALUE leaves a value out, and "
        "KEY~PART and KEY!~PART match part of one. Repeatable.",
    ),
]
SessionArgument = Annotated[str, typer.Argument(help="A session's id or name.")]
TopOption = Annotated[int, typer.Option(min=1, help="The number of hits.")]


def connect(library: Path, server: str | None, *, create: bool = False) -> "Library | Client":
    """Open the server if one is given, and otherwise the library's folder."""
    if server:
        from cbir_ray.client import Client

        return Client(server)
    return open_library(library, create=create)


def open_library(library: Path, *, create: bool = False) -> "Library":
    from cbir_ray.library import Library

    with progress_bar_if_needed("Upgrading the library") as progress:
        return Library(library if create else existing(library), upgrading=progress)


def existing(library: Path) -> Path:
    """Check that a folder holds a library, so that a mistyped path does not make an empty one."""
    from cbir_ray.catalog.catalog import FILE

    if not (library.expanduser() / FILE).exists():
        raise NotFoundError(f"There is no library in {library}: run `cbir-ray index` first.")
    return library.expanduser()


def parse_within(conditions: Sequence[str] | None) -> "Within":
    """Turn the repeated `--within` options into a filter."""
    if not conditions:
        return {}
    from cbir_ray.calls.endpoint import parse
    from cbir_ray.models.filters import Match

    tests: dict[str, dict[str, list[str]]] = {}
    for condition in conditions:
        # A tag's own name may hold a tilde, so an equals sign is looked for first.
        found = re.fullmatch(r"([^=]+?)(!?=)(.+)", condition) or re.fullmatch(
            r"([^=~]+?)(!?~)(.+)", condition
        )
        if not found:
            raise typer.BadParameter(
                f"{condition!r} is not KEY=VALUE, KEY!=VALUE, KEY~PART or KEY!~PART.",
                param_hint="--within",
            )
        key, sign, value = found.groups()
        tests.setdefault(key.lower(), {}).setdefault(_TESTS[sign], []).append(value)
    return {
        key: given["equals"] if list(given) == ["equals"] else parse(Match, **given)
        for key, given in tests.items()
    }
