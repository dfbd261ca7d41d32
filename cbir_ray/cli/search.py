"""`cbir-ray search`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    JsonOption,
    LibraryOption,
    ServerOption,
    TopOption,
    WithinOption,
    connect,
    parse_within,
    print_table,
    printable,
)

if TYPE_CHECKING:
    from cbir_ray.models.search import Answer, Missing

_PIXELS = "For hah, gabor and cooc: "


def search(
    slide: Annotated[str | None, typer.Option(metavar="ID", help="The query's slide.")] = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="In level-0 pixels.")
    ] = None,
    image: Annotated[Path | None, typer.Option(help="A picture to search for instead.")] = None,
    mpp: Annotated[float | None, typer.Option(metavar="UM", help="The picture's scale.")] = None,
    top: TopOption = 20,
    method: Annotated[
        Literal["dense", "hah", "gabor", "cooc"], typer.Option(help="All but dense read pixels.")
    ] = "dense",
    feedback: Annotated[
        Literal["adaboost", "paper"], typer.Option(help="How the session will learn from labels.")
    ] = "adaboost",
    exclude: Annotated[
        Literal["none", "region", "slide", "case"], typer.Option(help="Leave out the query's own.")
    ] = "region",
    within: WithinOption = None,
    per_slide: Annotated[int | None, typer.Option(min=1, help="The most hits on a slide.")] = None,
    per_case: Annotated[int | None, typer.Option(min=1, help="The most hits in a case.")] = None,
    rings: Annotated[int | None, typer.Option(help=f"{_PIXELS}2 to 15.")] = None,
    overlap: Annotated[float | None, typer.Option(help=f"{_PIXELS}0.5 to 0.9.")] = None,
    scales: Annotated[str | None, typer.Option(help=f"{_PIXELS}sizes such as 0.5,1,2.")] = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Find the places most like a region or a picture."""
    if (slide is None) != (region is None) or (slide is None) == (image is None):
        raise typer.BadParameter("Give --slide and --region, or --image.")
    box = _numbers(region, "--region")
    if box is not None and (len(box) != 4 or min(box[2:]) < 1):
        raise typer.BadParameter("It is X,Y,W,H, with W and H above 0.", param_hint="--region")
    filters, sizes = parse_within(within), _numbers(scales, "--scales")
    with connect(library, server) as source:
        answer = source.query(
            slide,
            box,
            image=image,
            mpp=mpp,
            top=top,
            method=method,
            feedback=feedback,
            exclude=exclude,
            within=filters,
            per_slide=per_slide,
            per_case=per_case,
            rings=rings,
            overlap=overlap,
            scales=sizes,
        )
        print_answer(answer, as_json=as_json)


def print_answer(answer: "Answer", *, as_json: bool) -> None:
    if as_json:
        print(answer.model_dump_json())
        return
    rows = [
        (
            rank,
            hit.slide,
            ",".join(map(str, hit.region.box)),
            f"{hit.score:.3f}",
            hit.surprise,
            hit.id,
        )
        for rank, hit in enumerate(answer.hits, start=1)
    ]
    print_table(("#", "slide", "region", "score", "surprise", "hit"), rows)
    print(f"Session {answer.session}")
    if answer.scale:
        print(f"The picture fitted best at {answer.scale} slide pixels to each of its own.")
    print_missing(answer.missing)


def print_missing(missing: "list[Missing]") -> None:
    for gap in missing:
        where = gap.peer or ", ".join(gap.slides)
        print(printable(f"Not searched: {where}. {gap.reason}"), file=sys.stderr)


def _numbers(text: str | None, option: str) -> list[float] | None:
    try:
        numbers = None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        numbers = [float("nan")]
    if not all(abs(number) < 2**31 for number in numbers or ()):
        raise typer.BadParameter(f"{text!r} is not numbers with commas between.", param_hint=option)
    return numbers
