"""Indexes and searches with every default, in one of three ways, and then waits for stragglers.

python -m tests.offline.uses python|cli|server MANIFEST X,Y,W,H FOLDER
"""

import contextlib
import io
import json
import runpy
import sys
import time
from pathlib import Path

# Telemetry tends to start some seconds after its library has loaded.
SECONDS_IN_ALL, SECONDS_AFTER_LAST_CALL = 30, 15


def search(source, manifest, box):
    assert len(source.index(manifest).indexed) == 4
    first = source.query("k0", box)
    upload = source.query(image=source.crop("k0", box).data, mpp=1)
    again = source.feedback(first.session, {first.hits[0].id: True})
    return [answer.model_dump(mode="json") for answer in (first, upload, again)]


@contextlib.contextmanager
def python(manifest, box, library):
    from cbir_ray import Library

    with Library(library) as source:
        yield search(source, manifest, box)


@contextlib.contextmanager
def server(manifest, box, library):
    from cbir_ray import Client
    from load_tests.servers import SERVE, started

    command = [*SERVE, "--library", library, "--slide-folder", manifest.parent]
    with started(command) as running, Client(running.url) as client:
        yield search(client, manifest, box)


@contextlib.contextmanager
def cli(manifest, box, library):
    def run(*words):
        """Run a command in this process, so that any thread that it starts lives on."""
        sys.argv = ["cbir-ray", *map(str, words), "--library", str(library)]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                runpy.run_module("cbir_ray.cli", run_name="__main__")
            except SystemExit as end:
                if end.code:
                    raise
        return printed.getvalue()

    run("index", manifest)
    first = run("search", "--slide", "k0", "--region", ",".join(map(str, box)), "--json")

    from PIL import Image

    x, y, width, height = box
    with Image.open(manifest.with_name("k0.png")) as slide:
        slide.crop((x, y, x + width, y + height)).save(image := library.with_name("query.png"))
    yield [json.loads(first), json.loads(run("search", "--image", image, "--mpp", 1, "--json"))]


def main(way, manifest, region, folder):
    began, box = time.monotonic(), tuple(map(int, region.split(",")))
    use = {"python": python, "cli": cli, "server": server}[way]
    with use(Path(manifest), box, Path(folder, "library")) as answers:
        Path(folder, "answers.json").write_text(json.dumps(answers))
        time.sleep(max(SECONDS_AFTER_LAST_CALL, began + SECONDS_IN_ALL - time.monotonic()))


if __name__ == "__main__":
    main(*sys.argv[1:])
