"""Scores two peers that hold half of a suite each, beside one library that holds all of it.

    python -m load_tests.federation SUITE_DIR... [--keep FOLDER]

Cases are dealt to the two in turn, and each query goes to the one that has its slide. The figures
are precision at 10 on the first page, and after 20 and 40 labels. Each slide is encoded once: the
whole library takes the halves' maps, and fits its own space and codes to them.
"""

import argparse
import contextlib
import csv
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from cbir_ray import Library
from cbir_ray.evaluation.curves import class_mean
from cbir_ray.evaluation.judge import Judge
from cbir_ray.evaluation.learners import marked, request
from cbir_ray.evaluation.suite import Marked, Suite
from cbir_ray.serving.http.app import create_app
from cbir_ray.serving.peers import with_peers
from cbir_ray.serving.settings import Peer
from cbir_ray.serving.timings import Timings
from cbir_ray.sessions.models import SessionModels
from cbir_ray.slides import Source, find_sources
from load_tests.servers import in_thread


def indexed(folder: Path, sources: list[Source], suite: Suite, parts=()) -> Library:
    """Bring a library up to date, starting from the maps of `parts` if it is new."""
    library = Library(folder)
    archive = library.backend.archive
    for part in parts if not library.slides() else ():
        shutil.copytree(part.backend.archive.files.folder, archive.files.folder, dirs_exist_ok=True)
        snapshot = part.backend.archive.snapshot()
        uncoded = [slide.model_copy(update={"space": None}) for slide in snapshot.slides.values()]
        archive.catalog.publish(uncoded, snapshot.spec)
    with (folder / "slides.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(s.path, s.id, s.case, s.mpp) for s in sources]
        csv.writer(file).writerows([("path", "slide", "case", "mpp"), *rows])
    report = library.index(folder / "slides.csv", profile=suite.profile)
    assert not report.failures, report.failures
    return library


def review(library: Library, suite: Suite, query: Marked) -> list[float]:
    judge, precisions = Judge(suite, query), []
    answer = library.query(**request(suite, query))
    while True:
        assert answer.complete, answer.missing
        right, precision = judge.precision_at_10(marked(answer.hits))
        precisions.append(precision)
        if len(precisions) == 3:
            return precisions
        labels = {hit.id: bool(mark) for hit, mark in zip(answer.hits, right, strict=True)}
        answer = library.feedback(answer.session, labels)


def compare(suite: Suite, scratch: Path, per_class: int) -> np.ndarray:
    sources, _ = find_sources([suite.root / "slides.csv"])
    queries = suite.sample(per_class)
    cases = sorted({source.case or source.id for source in sources})
    side = {source.id: cases.index(source.case or source.id) % 2 for source in sources}
    with contextlib.ExitStack() as stack:
        shares = [[source for source in sources if side[source.id] == n] for n in (0, 1)]
        halves = [stack.enter_context(indexed(scratch / str(n), shares[n], suite)) for n in (0, 1)]
        whole = stack.enter_context(indexed(scratch / "whole", sources, suite, halves))
        urls = [stack.enter_context(in_thread(create_app(half.backend))) for half in halves]
        for half, url in zip(halves, reversed(urls), strict=True):
            peer = Peer(name="other", url=url, private_queries=True, deadline_seconds=120)
            archive = with_peers(half.backend.archive, [peer], Timings())
            half.backend = replace(half.backend, archive=archive, sessions=SessionModels(archive))
        # Searches are too small to share among threads, and two libraries take turns.
        stack.enter_context(threadpool_limits(1))
        pages = [
            [review(library, suite, query) for library in (whole, halves[side[query.slide]])]
            for query in queries
        ]
    return class_mean([query.label for query in queries], np.array(pages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("--queries", type=int, default=1000, help="the most for each class")
    parser.add_argument("--keep", type=Path, help="keep the libraries here, for the next run")
    args = parser.parse_args()
    for root in args.suites:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(args.keep or scratch, root.resolve().name)
            one, two = compare(Suite.read(root.resolve()), folder, args.queries)
        print(
            f"{root.name}: one library {one.round(3)}, two peers {two.round(3)}, "
            f"worst loss {max(one - two):.3f} (target: 0.02)",
            flush=True,
        )


if __name__ == "__main__":
    main()
