"""`cbir-ray search`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cbir_ray import limits
from cbir_ray.cli.annotations import of_classes
from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    JsonOption,
    LibraryOption,
    ServerOption,
    TopOption,
    WithinOption,
    connect,
    parse_within,
)
from cbir_ray.cli.output import HIT_FORMATS, format_of, print_missing, print_table, write
from cbir_ray.errors import InvalidError

if TYPE_CHECKING:
    from cbir_ray.models.annotations import ImportedRegion
    from cbir_ray.models.hits import Hit
    from cbir_ray.models.search import Answer
    from cbir_ray.models.sessions import SlideCount
    from cbir_ray.models.similar import SimilarSlide

_PIXELS = "For hah, gabor and cooc: "
# The valid combinations of --slide, --region, --image and --regions, with 1 for each that is given.
_WAYS_TO_ASK = ((1, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1), (1, 0, 0, 1))


def search(
    slide: Annotated[str | None, typer.Option(metavar="ID", help="The query's slide.")] = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="In level-0 pixels.")
    ] = None,
    image: Annotated[Path | None, typer.Option(help="A picture to search for instead.")] = None,
    mpp: Annotated[float | None, typer.Option(metavar="UM", help="The picture's scale.")] = None,
    regions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Search for the shapes in GeoJSON, XML or CSV instead."),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", help="With --regions: only shapes of this class. Repeatable."),
    ] = None,
    top: TopOption = 20,
    kind: Annotated[
        Literal["object", "texture"] | None,
        typer.Option(help="Whether it is one object or a kind of tissue. [default: judged]"),
    ] = None,
    method: Annotated[
        Literal["dense", "hah", "gabor", "cooc"], typer.Option(help="All but dense read pixels.")
    ] = "dense",
    feedback: Annotated[
        Literal["adaboost", "paper"], typer.Option(help="How the session will learn from labels.")
    ] = "adaboost",
    exclude: Annotated[
        Literal["none", "region", "slide", "case"],
        typer.Option(help="Leave out the query's own region, slide or case."),
    ] = "region",
    within: WithinOption = None,
    per_slide: Annotated[int | None, typer.Option(min=1, help="The most hits on a slide.")] = None,
    per_case: Annotated[int | None, typer.Option(min=1, help="The most hits in a case.")] = None,
    rings: Annotated[int | None, typer.Option(help=f"{_PIXELS}2 to 15.")] = None,
    overlap: Annotated[float | None, typer.Option(help=f"{_PIXELS}0.5 to 0.9.")] = None,
    scales: Annotated[str | None, typer.Option(help=f"{_PIXELS}sizes such as 0.5,1,2.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write .geojson, .xml, .csv or a .png sheet."),
    ] = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Find the places most like a region or a picture."""
    given = tuple(each is not None for each in (slide, region, image, regions))
    if given not in _WAYS_TO_ASK or (classes and not regions):
        raise typer.BadParameter("Give --slide and --region, or --image, or --regions.")
    file_format = output and format_of(output, HIT_FORMATS)
    box = _numbers(region, "--region")
    if box is not None and (len(box) != 4 or min(box[2:]) < 1):
        raise typer.BadParameter("It is X,Y,W,H, with W and H above 0.", param_hint="--region")
    filters, sizes = parse_within(within), _numbers(scales, "--scales")
    with connect(library, server) as source:
        example: dict[str, Any] = {"slide": slide, "region": box, "image": image}
        if regions:
            example = _examples(source.import_regions(regions, slide), classes, regions)
        answer = source.query(
            **example,
            mpp=mpp,
            top=top,
            kind=kind,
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
        if output and file_format:
            write(source.export(answer, file_format), output)


def _examples(
    regions: "list[ImportedRegion]", classes: list[str] | None, file: Path
) -> dict[str, Any]:
    """The fields of a query for a file's shapes, which all have to show the same thing."""
    labels = sorted({each.label for each in regions if each.label})
    if not classes and len(labels) > 1:
        raise InvalidError(f"{file.name} has several classes: choose --class from {labels}.")
    wanted = of_classes(regions, classes, file) if classes else regions
    if not 1 <= len(wanted) <= limits.MAX_EXAMPLES + 1:
        raise InvalidError(
            f"{file.name} gives {len(wanted)} regions, and a query takes 1 to "
            f"{limits.MAX_EXAMPLES + 1}. `cbir-ray sessions import` takes more, as labels."
        )
    first, *others = ({"slide": each.slide, "region": each.region} for each in wanted)
    return {**first, "examples": others}


def print_answer(answer: "Answer", *, as_json: bool) -> None:
    if as_json:
        print(answer.model_dump_json())
        return
    names, facts = case_and_tags(answer.hits)
    rows = [
        (
            rank,
            f"{hit.slide} at {hit.peer}" if hit.peer else hit.slide,
            ",".join(map(str, hit.region.box)),
            f"{hit.score:.3f}",
            hit.surprise,
            hit.id,
            *about,
        )
        for rank, (hit, about) in enumerate(zip(answer.hits, facts, strict=True), start=1)
    ]
    print_table(("#", "slide", "region", "score", "surprise", "hit", *names), rows)
    print(f"Session {answer.session}")
    for hit in (hit for hit in answer.hits if hit.source):
        print(f"The query was cut from {hit.slide}, at {','.join(map(str, hit.region.box))}.")
    if answer.uncertain:
        print("Least sure of, and so most worth a label:", *(hit.id for hit in answer.uncertain))
    if answer.scale:
        print(f"The picture fitted best at {answer.scale} slide pixels to each of its own.")
    print_missing(answer.missing)


def case_and_tags(
    rows: "Sequence[Hit | SlideCount | SimilarSlide]",
) -> tuple[list[str], list[list[str | None]]]:
    """The headings and cells of a table's last columns: the case and each tag that any row has."""
    facts = [{"case": row.case, **row.tags} for row in rows]
    present = {name for each in facts for name, value in each.items() if value}
    names = sorted(present, key=lambda name: (name != "case", name))
    return names, [[each.get(name) for name in names] for each in facts]


def _numbers(text: str | None, option: str) -> list[float] | None:
    try:
        numbers = None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        numbers = [float("nan")]
    if not all(abs(number) < 2**31 for number in numbers or ()):
        raise typer.BadParameter(f"{text!r} is not numbers with commas between.", param_hint=option)
    return numbers
