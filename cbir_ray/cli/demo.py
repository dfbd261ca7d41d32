"""`cbir-ray demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from cbir_ray.cli.index import index_with_progress
from cbir_ray.cli.options import EncoderOption, open_library
from cbir_ray.cli.serve import serve


def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    encoder: EncoderOption = None,
    library: Annotated[
        Path | None, typer.Option(help="Keep the demo in this folder, and not a temporary one.")
    ] = None,
) -> None:
    """Build a small library from a real sample and generated slides, and serve it."""
    from cbir_ray.demo import write_demo

    with tempfile.TemporaryDirectory(prefix="cbir-demo-") as scratch:
        folder = library or Path(scratch)
        with open_library(folder, create=True) as source:
            for profile, manifest in write_demo(folder / "demo-slides").items():
                index_with_progress(source, [manifest], profile=profile, encoder=encoder)
        serve(port=port, library=folder)
