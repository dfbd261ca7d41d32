"""`cbir-ray sessions`."""

from pathlib import Path
from typing import Annotated

import typer

from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    JsonOption,
    LibraryOption,
    ServerOption,
    SessionArgument,
    TopOption,
    WithinOption,
    connect,
    parse_within,
)
from cbir_ray.cli.output import PNG, format_of, print_missing, print_table, write
from cbir_ray.cli.search import case_and_tags, print_answer

app = typer.Typer(help="Refine, keep and count with searches.", no_args_is_help=True)


@app.command("list")
def listing(
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """List the sessions that have a name or labels."""
    from cbir_ray.models.sessions import SessionList

    with connect(library, server) as source:
        sessions = source.sessions()
    if as_json:
        print(SessionList(sessions=sessions).model_dump_json())
        return
    rows = [(s.id, s.name, f"{s.created:%Y-%m-%d}", s.author, s.label_count) for s in sessions]
    print_table(("session", "name", "created", "author", "labels"), rows)


@app.command()
def refine(
    session: SessionArgument,
    right: Annotated[list[str] | None, typer.Option(metavar="HIT", help="A wanted hit.")] = None,
    wrong: Annotated[list[str] | None, typer.Option(metavar="HIT", help="An unwanted hit.")] = None,
    undo: Annotated[
        list[str] | None, typer.Option(metavar="HIT", help="Take a label back.")
    ] = None,
    top: TopOption = 20,
    within: WithinOption = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Add any labels, and show the best places that have none."""
    verdicts = ((right, True), (wrong, False), (undo, None))
    labels = {hit: verdict for hits, verdict in verdicts for hit in hits or ()}
    filters = parse_within(within) or None
    with connect(library, server) as source:
        print_answer(source.feedback(session, labels, top=top, within=filters), as_json=as_json)


@app.command()
def name(
    session: SessionArgument,
    name: str,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Give a session a name, which then works wherever its id does."""
    with connect(library, server) as source:
        source.name_session(session, name)


@app.command()
def count(
    session: SessionArgument,
    within: WithinOption = None,
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Find every match of a session, and count them slide by slide."""
    filters = parse_within(within)
    with connect(library, server) as source:
        counts = source.find_all(session, within=filters)
    if as_json:
        print(counts.model_dump_json())
        return
    names, facts = case_and_tags(counts.slides)
    rows = [(s.slide, s.count, *about) for s, about in zip(counts.slides, facts, strict=True)]
    print_table(("slide", "count", *names), rows)
    print(f"{counts.total} in all, at a threshold of {counts.threshold:.2f}")
    print_missing(counts.missing)


@app.command("heat-map")
def heat_map(
    session: SessionArgument,
    slide: Annotated[str, typer.Option(metavar="ID", help="The slide to draw.")],
    output: Annotated[Path, typer.Option(help="The PNG file to write.")],
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Draw how well each part of a slide matches a session."""
    format_of(output, PNG)
    with connect(library, server) as source:
        write(source.heat_map(session, slide), output)


@app.command()
def remove(
    session: SessionArgument, library: LibraryOption = DEFAULT_LIBRARY, server: ServerOption = None
) -> None:
    """Delete a session and its labels."""
    with connect(library, server) as source:
        source.remove_session(session)
