"""Precision at 10 on the first page and after 20 and 40 labels, with all of a suite's queries.

    python -m load_tests.precision SUITE_DIR LIBRARY [--encoder NAME] [--smallest N] [--exact]
                                   [--learner rocchio|svm] [--count]

LIBRARY is indexed from the suite if need be. With --exact, the coarse stage scores every window
from the maps and not from its code, which shows what the codes cost. With --count, find all is
scored as `cbir-ray evaluate` scores it.
"""

import argparse
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cbir_ray import Library
from cbir_ray.evaluation import learners
from cbir_ray.evaluation.curves import class_mean
from cbir_ray.evaluation.suite import Suite
from cbir_ray.index.ladder import level_and_side, rungs, step_number
from cbir_ray.index.reader import IndexReader
from cbir_ray.index.windows import WindowIndex, Windows
from cbir_ray.models.search import Query
from cbir_ray.sessions.dense import DenseSearch
from cbir_ray.sessions.model import learn
from cbir_ray.sessions.searches import new_session

LEARNERS = {"adaboost": learn, "rocchio": learners.rocchio, "svm": learners.svm}


def search_exactly(archive):
    reader, snapshot = IndexReader(archive.files), archive.snapshot()

    @cache
    def ladder(index):
        """Every window of an index: its slide, step, box and vector."""
        parts = []
        for number, slide in enumerate(index.slides):
            maps, how = reader.maps(slide.maps), snapshot.recipe(slide.profile)
            for rung in rungs(maps):
                step = step_number(rung.level, rung.side)
                where = np.full((len(rung.corners), 2), (number, step))
                parts.append((*where.T, rung.boxes(maps), reader.rung_vectors(how, slide, rung)))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def best(index, probe, wanted, share, depth):
        slides, steps, boxes, vectors = ladder(index)
        scores, allowed = vectors @ probe, np.flatnonzero(wanted[slides, steps])
        top = allowed[np.argpartition(-scores[allowed], min(depth, len(allowed)) - 1)[:depth]]
        return Windows(slides[top], level_and_side(steps[top])[0], boxes[top], scores[top])

    WindowIndex.best = best


def precisions(library, suite, learner):
    pages = []
    for query in suite.queries:
        session = new_session(library.backend, Query(**learners.request(suite, query)))
        library.backend.sessions.open(session, DenseSearch(session, learner))
        pages.append(learners.review(library, suite, query, library.feedback(session.id), 2))
    return class_mean([query.label for query in suite.queries], pages)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--exact", action="store_true")
    parser.add_argument("--smallest", type=float)
    parser.add_argument("--learner", choices=LEARNERS, default="adaboost")
    parser.add_argument("--count", action="store_true")
    args = parser.parse_args()
    suite = Suite.read(args.suite)
    with Library(args.library) as library:
        settings = {"profile": suite.profile, "encoder": args.encoder, "smallest": args.smallest}
        library.index(suite.root / "slides.csv", **settings)
        if args.exact:
            search_exactly(library.backend.archive)
        if args.count:
            queries = suite.sample(20)
            corpus = SimpleNamespace(
                suite=suite, queries=queries, labels=[q.label for q in queries]
            )
            (table,) = learners.counting(library, corpus).tables
            for cells in (table.columns, *table.rows):
                print(*(c if isinstance(c, str) else f"{c:.2f}" for c in cells), sep=" | ")
        else:
            pages = precisions(library, suite, LEARNERS[args.learner])
            print(suite.root.name, " / ".join(f"{value:.3f}" for value in pages))


if __name__ == "__main__":
    main()
