"""Times queries and feedback through the server, against a Serve application that does nothing.

    python -m load_tests.latency LIBRARY [--side PIXELS]

The two servers take turns, a block of requests at a time, so both meet the same machine. The
catalog is copied, since every query leaves a session.
"""

import argparse
import http.client
import itertools
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np

from cbir_ray import Library
from load_tests.servers import SERVE, started, under_load
from load_tests.table import row

BLOCKS, BLOCK, CLIENTS, SECONDS = 6, 50, 16, 8


class Poster(threading.local):
    """One kept-alive connection for each thread, so that the client costs little."""

    def __init__(self, url: str) -> None:
        self._line = http.client.HTTPConnection(url.removeprefix("http://"), timeout=120)

    def __call__(self, path: str, body: dict) -> tuple[float, dict]:
        started = time.perf_counter()
        self._line.request("POST", path, json.dumps(body).encode())
        response = self._line.getresponse()
        data = response.read()
        seconds = time.perf_counter() - started
        answer = json.loads(data)
        if response.status != 200 or not answer.get("complete", True):
            raise RuntimeError(f"{path} gave {response.status}: {data[:300]!r}")
        return seconds, answer


def random_queries(path: Path, count: int, side: int | None = None) -> list[dict]:
    """Squares on tissue, two to four times the smallest window unless `side` is given."""
    random, queries = np.random.default_rng(0), []
    with Library(path) as library:
        slides = [slide for slide in library.slides() if slide.state == "ready"]
        for at in random.permutation(len(slides))[:20]:
            slide, picture = slides[at], library.mask(slides[at].id).data
            mask = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_GRAYSCALE)
            for y, x in random.choice(np.argwhere(mask > 127), -(-count // min(len(slides), 20))):
                size = side or int(slide.smallest * random.uniform(2, 4))
                size, scale = min(size, slide.width, slide.height), slide.width / mask.shape[1]
                left = int(np.clip(x * scale - size / 2, 0, slide.width - size))
                top = int(np.clip(y * scale - size / 2, 0, slide.height - size))
                region = {"x": left, "y": top, "width": size, "height": size}
                queries.append({"slide": slide.id, "region": region})
    return [queries[at] for at in random.permutation(len(queries))[:count]]


def scratch_copy(library: Path, folder: Path) -> Path:
    """A library to leave sessions in. Its index files, which never change, are links."""
    copy = shutil.copytree(library, folder / "library", ignore=shutil.ignore_patterns("index"))
    shutil.copytree(library.resolve() / "index", copy / "index", copy_function=os.symlink)
    return copy


def round_of(post: Poster, query: dict) -> tuple[float, float]:
    """A query, and then feedback with 20 labels of both kinds."""
    query_seconds, answer = post("/v1/query", query)
    labels = [{"hit": hit["id"], "relevant": n % 3 < 2} for n, hit in enumerate(answer["hits"])]
    return query_seconds, post(f"/v1/sessions/{answer['session']}/feedback", {"labels": labels})[0]


def per_second(post: Poster, queries: list[dict]) -> float:
    turns = itertools.cycle(queries)
    with under_load(lambda: post("/v1/query", next(turns)), CLIENTS) as outcomes:
        time.sleep(SECONDS)
    for outcome in outcomes:
        if isinstance(outcome.result, Exception):
            raise outcome.result
    return len(outcomes) / (outcomes[-1].ended - outcomes[0].started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path)
    parser.add_argument("--side", type=int, help="of each query, in level-0 pixels")
    args = parser.parse_args()
    queries = random_queries(args.library, (BLOCKS + 1) * BLOCK, args.side)
    with tempfile.TemporaryDirectory() as scratch:
        copy = scratch_copy(args.library, Path(scratch))
        with (
            started([sys.executable, "-m", "load_tests.bare_serve"]) as yardstick,
            started([*SERVE, "--library", copy]) as server,
        ):
            bare, ours = Poster(yardstick.url), Poster(server.url)
            times = []
            for at in range(0, len(queries), BLOCK):
                block = queries[at : at + BLOCK]
                trips = [bare("/", query)[0] for query in block]
                times += [(trip, *round_of(ours, q)) for trip, q in zip(trips, block, strict=True)]
            rates = per_second(bare, queries), per_second(ours, queries)

    # The first block warms both up.
    trip, query, feedback = np.array(times[BLOCK:]).T * 1e3
    unit = np.median(trip)
    row("A bare Serve application", f"{unit:.1f} ms, {rates[0]:.0f} a second")
    for name, ms, most in (
        ("A query, median", np.median(query), 6),
        ("A query, 99th percentile", np.percentile(query, 99), 20),
        ("A feedback round, median", np.median(feedback), 12),
    ):
        row(name, f"{ms:.1f} ms, {ms / unit:.1f} times the bare round trip", f"{most} times")
    share = f"{rates[1]:.0f} a second, {rates[1] / rates[0]:.2f} of the bare rate"
    row(f"Queries from {CLIENTS} clients", share, "0.2")


if __name__ == "__main__":
    main()
