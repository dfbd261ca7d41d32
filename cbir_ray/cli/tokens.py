"""`cbir-ray tokens`. They are managed on the server's own machine, never over HTTP."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cbir_ray.cli.options import DEFAULT_LIBRARY, LibraryOption, existing
from cbir_ray.cli.output import print_table

if TYPE_CHECKING:
    from cbir_ray.catalog.catalog import Catalog

app = typer.Typer(help="Say who may use the server.", no_args_is_help=True)


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="Whose it is. Labels and the audit log carry it.")],
    admin: Annotated[bool, typer.Option("--admin", help="May also index, tag and remove.")] = False,
    peer: Annotated[
        bool, typer.Option("--peer", help="For another deployment: only slides tagged cloud=yes.")
    ] = False,
    library: LibraryOption = DEFAULT_LIBRARY,
) -> None:
    """Make a token, a reader's by default, and print it. From then on, every caller needs one."""
    from cbir_ray.catalog.catalog import Catalog
    from cbir_ray.catalog.tokens import add_token

    if admin and peer:
        raise typer.BadParameter("A token is an admin's or a peer's, not both.")
    with closing(Catalog(library.expanduser())) as catalog:
        print(add_token(catalog, name, admin=admin, peer=peer))
    print(f"Keep it now: only its hash is stored, in {library.absolute()}.", file=sys.stderr)


@app.command("list")
def listing(library: LibraryOption = DEFAULT_LIBRARY) -> None:
    """List the tokens' names and rights."""
    from cbir_ray.catalog.tokens import list_tokens

    with _catalog(library) as catalog:
        tokens = list_tokens(catalog)
    print_table(("name", "rights", "made"), [(t.name, t.role, t.created.date()) for t in tokens])


@app.command()
def remove(name: str, library: LibraryOption = DEFAULT_LIBRARY) -> None:
    """Withdraw a token. A running server refuses it at once."""
    from cbir_ray.catalog.tokens import remove_token

    with _catalog(library) as catalog:
        remove_token(catalog, name)


def _catalog(library: Path) -> "closing[Catalog]":
    from cbir_ray.catalog.catalog import Catalog

    return closing(Catalog(existing(library)))
