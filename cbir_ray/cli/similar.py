"""`cbir-ray similar`."""

from typing import Annotated, Literal

import typer

from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    JsonOption,
    LibraryOption,
    ServerOption,
    WithinOption,
    connect,
    parse_within,
)
from cbir_ray.cli.output import print_missing, print_table
from cbir_ray.cli.search import case_and_tags


def similar(
    slide: Annotated[str, typer.Argument(help="A slide's id.")],
    top: Annotated[int, typer.Option(min=1, help="The number of slides.")] = 10,
    exclude: Annotated[
        Literal["slide", "case"],
        typer.Option(help="Leave out the slide itself, or its whole case."),
    ] = "slide",
    within: WithinOption = None,
    vote: Annotated[
        str | None, typer.Option(metavar="TAG", help="Count the cases with each value of this tag.")
    ] = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Find the slides most like a slide."""
    filters = parse_within(within)
    with connect(library, server) as source:
        answer = source.similar(slide, top=top, exclude=exclude, within=filters, vote=vote)
    if as_json:
        print(answer.model_dump_json())
        return
    names, facts = case_and_tags(answer.slides)
    rows = [
        (rank, found.slide, f"{found.score:.3f}", *about)
        for rank, (found, about) in enumerate(zip(answer.slides, facts, strict=True), start=1)
    ]
    print_table(("#", "slide", "score", *names), rows)
    if vote:
        print()
        print_table((vote, "cases"), list(answer.votes.items()))
    print_missing(answer.missing)
