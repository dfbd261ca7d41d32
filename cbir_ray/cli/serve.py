"""`cbir-ray serve`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cbir_ray.cli.index import index_with_progress
from cbir_ray.cli.options import (
    DEFAULT_LIBRARY,
    EncoderOption,
    LibraryOption,
    MppOption,
    ProfileOption,
    SmallestOption,
    connect,
)


def serve(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Slides, folders or manifests to index first.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    tls: Annotated[
        Path | None, typer.Option(metavar="PEM", help="Serve HTTPS, with this certificate and key.")
    ] = None,
    slide_folder: Annotated[
        list[str] | None,
        typer.Option(help="Let jobs index from this folder, as from those in PATHS. Repeatable."),
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="YAML", help="Shards, scaling, storage and peers.")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, not on this machine alone."),
    ] = None,
    profile: ProfileOption = None,
    mpp: MppOption = None,
    smallest: SmallestOption = None,
    encoder: EncoderOption = None,
    library: LibraryOption = DEFAULT_LIBRARY,
) -> None:
    """Serve the library and its viewer over HTTP, until Ctrl-C or SIGTERM."""
    from cbir_ray.serving import runtime, server
    from cbir_ray.serving.settings import Settings

    chosen = Settings.read(settings, **({} if library == DEFAULT_LIBRARY else {"library": library}))
    folders = [*chosen.slide_folders, *(paths or ()), *(slide_folder or ())]
    chosen = Settings.read(None, **dict(chosen, slide_folders=folders))
    with connect(chosen.library, None, create=True) as source:
        listener = server.Listener(host, port, tls).checked(chosen.library)
        if paths:
            options = {"profile": profile, "mpp": mpp, "smallest": smallest, "encoder": encoder}
            if index_with_progress(source, paths, **options).failures and not source.slides():
                raise typer.Exit(1)
        count = len(source.slides())
    print(f"Starting Ray, for {chosen.library} (slides: {count}).", file=sys.stderr)
    server.serve(
        chosen,
        listener,
        cluster=runtime.joined_ray(cluster) if cluster else None,
        ready=lambda url: print(f"Serving on {url}", flush=True),
    )
