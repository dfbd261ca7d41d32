"""The command line. Its modules import what a command needs only when that command runs."""

import sys

import typer

from cbir_ray.cli import (
    annotations,
    atlas,
    backup,
    check,
    demo,
    evaluate,
    index,
    jobs,
    search,
    serve,
    sessions,
    similar,
    slides,
    status,
    tokens,
)
from cbir_ray.cli.output import printable
from cbir_ray.errors import CbirError

app = typer.Typer(
    help="Search a slide archive by example. For research, not diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(index.index)
app.command()(check.check)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(search.search)
app.command()(similar.similar)
app.command()(serve.serve)
app.command()(status.status)
app.command()(evaluate.evaluate)
app.add_typer(slides.app, name="slides")
sessions.app.command("export")(annotations.export)
sessions.app.command("import")(annotations.import_labels)
app.add_typer(sessions.app, name="sessions")
app.add_typer(jobs.app, name="jobs")
app.add_typer(tokens.app, name="tokens")
app.add_typer(atlas.app, name="atlas")


def main() -> None:
    try:
        app(prog_name="cbir-ray")
    except CbirError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(1)
