"""Each feature's time through Python, HTTP and the command line.

    python -m load_tests.interfaces LIBRARY

LIBRARY is any library of tissue, and is left as it was. The command line's figures include starting
Python and opening the library. A cell is the median of several calls, each on another place.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cbir_ray import Client, Library
from load_tests.latency import random_queries, scratch_copy
from load_tests.servers import CLI, SERVE, started
from load_tests.table import median_seconds, row

CALLS, COMMANDS = 7, 3


def features(source, folder, queries):
    """For each feature: what makes its input, its call, and its command."""

    def session(query):
        answer = source.query(**query)
        source.label(answer.session, {h.id: n % 3 < 2 for n, h in enumerate(answer.hits)})
        return answer.session, query["slide"], answer

    def image(query):
        (folder / "query.png").write_bytes(source.crop(**query).data)
        return folder / "query.png"

    def where(query):
        region = ",".join(map(str, query["region"].values()))
        return ["--slide", query["slide"], "--region", region]

    points = folder / "points.csv"
    rows = [
        f"{q['slide']},{q['region']['x']},{q['region']['y']},{n % 3}" for n, q in enumerate(queries)
    ]
    points.write_text("\n".join(["slide,x,y,label", *rows]))
    return {
        "Query": (dict, lambda q: source.query(**q), lambda q: ["search", *where(q)]),
        "Query by image": (
            image,
            lambda path: source.query(image=path.read_bytes()),
            lambda path: ["search", "--image", path],
        ),
        "Feedback, 20 labels": (
            session,
            lambda s: source.feedback(s[0]),
            lambda s: ["sessions", "refine", s[0]],
        ),
        "Find all on a slide": (
            session,
            lambda s: source.find_all(s[0], within={"slide": [s[1]]}),
            lambda s: ["sessions", "count", s[0], "--within", f"slide={s[1]}"],
        ),
        "Heat map": (
            session,
            lambda s: source.heat_map(s[0], s[1]),
            lambda s: ["sessions", "heat-map", s[0], "--slide", s[1], "--output", folder / "h.png"],
        ),
        "Contact sheet": (session, lambda s: source.export(s[2], "png"), None),
        "List the slides": (dict, lambda _: source.slides(), lambda _: ["slides", "list"]),
        f"Atlas of {len(queries)} points": (
            dict,
            lambda _: source.build_atlas(points),
            lambda _: ["atlas", "build", points],
        ),
        "Types of 20 hits": (session, lambda s: source.nearest_types(s[2].hits), None),
    }


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path)
    queries = random_queries(original := parser.parse_args().library, 60)
    times = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path, turns = scratch_copy(original, folder), itertools.cycle(queries)

        def measure(name, prepare, work, count):
            work(prepare(next(turns)))
            each = sorted(median_seconds(work, [prepare(next(turns))]) for _ in range(count))
            times.setdefault(name, []).append(each[count // 2])

        with Library(path) as library:
            for name, (prepare, call, _) in features(library, folder, queries).items():
                measure(name, prepare, call, CALLS)
        began = time.perf_counter()
        with started([*SERVE, "--library", path]) as server, Client(server.url) as client:
            start_up = time.perf_counter() - began
            for name, (prepare, call, _) in features(client, folder, queries).items():
                measure(name, prepare, call, CALLS)
        with Library(path) as library:
            for name, (prepare, _, words) in features(library, folder, queries).items():
                if words:
                    command = lambda given, w=words: run(*CLI, *w(given), "--library", path)  # noqa: E731
                    measure(name, prepare, command, COMMANDS)

    for name, figures in times.items():
        ways = zip(("Python", "HTTP", "command line"), figures, strict=False)
        row(name, "; ".join(f"{way} {1e3 * seconds:,.0f} ms" for way, seconds in ways))
    share = times["Query"][2] / start_up
    row(
        "A search from the command line",
        f"{share:.2f} of a server's start, {start_up:.1f} s",
        "0.1",
    )
    numpy = median_seconds(lambda _: run(sys.executable, "-c", "import numpy"), range(9))
    usage = median_seconds(lambda _: run(*CLI, "--help"), range(9))
    row("`cbir-ray --help`", f"{usage:.2f} s, {usage / numpy:.1f} times importing NumPy", "5")


if __name__ == "__main__":
    main()
