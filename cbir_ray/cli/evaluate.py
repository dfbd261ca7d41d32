"""`cbir-ray evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cbir_ray.cli.options import EncoderOption, SmallestOption
from cbir_ray.cli.output import print_table
from cbir_ray.errors import InvalidError


def evaluate(
    suite: Annotated[
        Path,
        typer.Argument(
            metavar="SUITE_DIR", help="Holds suite.json, slides.csv, truth.csv and queries.csv."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The report. [default: SUITE-report.html]")
    ] = None,
    queries: Annotated[int, typer.Option(min=1, help="The most queries of each class.")] = 5,
    encoder: EncoderOption = None,
    smallest: SmallestOption = None,
) -> None:
    """Repeat the retrieval paper's experiments on labelled images, and write one HTML report."""
    output = output or Path(f"{suite.resolve().name}-report.html")
    if output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir():
        raise typer.BadParameter(
            "It is an .html file in a folder that exists.", param_hint="--output"
        )

    from cbir_ray.evaluation import run

    report = run.evaluate(
        suite,
        per_class=queries,
        encoder=encoder,
        smallest=smallest,
        announce=lambda step: print(f"{step}…", file=sys.stderr),
    )
    for section in report.sections:
        for table in section.tables[:1]:
            print(section.title)
            print_table(table.columns, table.as_text())
            print()
    try:
        output.write_text(report.html(), encoding="utf-8")
    except OSError as error:
        raise InvalidError(f"{output} cannot be written: {error.strerror}.") from None
    print(f"The report is in {output}")
