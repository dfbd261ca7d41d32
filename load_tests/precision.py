"""Precision at 10 on the first page and after 20 and 40 labels, with all of a suite's queries.

    python -m load_tests.precision SUITE_DIR LIBRARY [--encoder NAME] [--exact]

LIBRARY is indexed from the suite if need be. With --exact, the coarse stage scores every window
from the maps and not from its code, which shows what the codes cost.
"""

import argparse
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from cbir_ray import Library
from cbir_ray.evaluation.judge import Judge
from cbir_ray.evaluation.suite import Marked, Suite
from cbir_ray.features.recipe import recipe
from cbir_ray.search.coarse import CoarseIndex
from cbir_ray.store.ladder import rungs
from cbir_ray.store.reader import IndexReader


def search_exactly(archive):
    reader, encoder = IndexReader(archive.files), archive.snapshot().encoder

    @cache
    def vectors(index):
        return [
            reader.rung_vectors(recipe(encoder, slide.profile), slide, rung)
            for slide in index.slides
            for rung in rungs(reader.maps(slide.maps), slide.profile)
        ]

    def best(index, probe, wanted, depth):
        parts = [(index._start[at], vectors(index)[at]) for at in np.flatnonzero(wanted)]
        numbers = np.concatenate([start + np.arange(len(part)) for start, part in parts])
        scores = np.concatenate([part @ probe.vector for _, part in parts])
        top = np.argpartition(-scores, min(depth, len(scores) - 1))[:depth]
        return index._windows(numbers[top], scores[top]), depth >= len(scores)

    CoarseIndex._best = best


def precisions(library, suite):
    by_class = defaultdict(list)
    for query in suite.queries:
        judge, pages = Judge(suite, query), []
        answer = library.query(query.slide, query.region, exclude="case")
        for last in (False, False, True):
            right, precision = judge.precision_at_10(
                [Marked(h.slide, h.region) for h in answer.hits]
            )
            pages.append(precision)
            if not last:
                labels = {hit.id: bool(mark) for hit, mark in zip(answer.hits, right, strict=True)}
                answer = library.feedback(answer.session, labels)
        by_class[query.label].append(pages)
    return np.mean([np.nanmean(pages, axis=0) for pages in by_class.values()], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--exact", action="store_true")
    args = parser.parse_args()
    suite = Suite.read(args.suite)
    with Library(args.library) as library:
        library.index(suite.root / "slides.csv", profile=suite.profile, encoder=args.encoder)
        if args.exact:
            search_exactly(library.backend.archive)
        print(suite.root.name, " / ".join(f"{value:.3f}" for value in precisions(library, suite)))


if __name__ == "__main__":
    main()
