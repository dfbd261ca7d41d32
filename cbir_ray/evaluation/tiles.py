"""The plain baseline: one embedding for each tile, cosine similarity, and an SVM for feedback."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.svm import SVC

from cbir_ray.arrays import Doubles, Floats, Pixels
from cbir_ray.evaluation import curves
from cbir_ray.evaluation.corpus import Corpus
from cbir_ray.evaluation.judge import Judge
from cbir_ray.evaluation.suite import Marked
from cbir_ray.index.space import unit
from cbir_ray.models.base import Region

Embed = Callable[[Sequence[Pixels]], Floats]

_SIDE, _BATCH = 224, 8


def precisions(corpus: Corpus, embed: Embed, page: int, rounds: int) -> Doubles:
    """Precision at 10 on the first page, and after each round of labelling a whole page."""
    tiles = list(_tiles(corpus))
    vectors = _embedded(corpus, embed, tiles)
    mean = vectors.mean(axis=0)
    vectors, queries = unit(vectors - mean), unit(_embedded(corpus, embed, corpus.queries) - mean)
    pages = [
        list(_review(corpus, query, vector, tiles, vectors, page, rounds))
        for query, vector in zip(corpus.queries, queries, strict=True)
    ]
    return curves.class_mean(corpus.labels, pages)


def _tiles(corpus: Corpus) -> Iterator[Marked]:
    """Tiles of the median query's size, on a grid in the middle of each image.

    They overlap by half where the truth lists objects, which a plain grid would cut in pieces.
    """
    side = round(float(np.median([query.region.side for query in corpus.queries])))
    step = max(1, side // 2) if corpus.suite.countable else side
    for slide in corpus.records.values():
        room = (max(0, length - side) for length in (slide.width, slide.height))
        columns, rows = (range(spare % step // 2, spare + 1, step) for spare in room)
        yield from (Marked(slide.id, Region.of(x, y, side, side)) for y in rows for x in columns)


def _embedded(corpus: Corpus, embed: Embed, places: Sequence[Marked]) -> Floats:
    def read(place: Marked) -> Pixels:
        return corpus.open(corpus.records[place.slide]).read(place.region, (_SIDE, _SIDE))

    starts = range(0, len(places), _BATCH)
    return np.vstack([embed(list(map(read, places[at : at + _BATCH]))) for at in starts])


def _review(
    corpus: Corpus,
    query: Marked,
    vector: Floats,
    tiles: Sequence[Marked],
    vectors: Floats,
    page: int,
    rounds: int,
) -> Iterator[float]:
    judge, known, verdicts = Judge(corpus.suite, query), [vector], [True]
    left = np.flatnonzero(np.isin([tile.slide for tile in tiles], corpus.suite.others(query.slide)))
    for _ in range(rounds + 1):
        if all(verdicts) or not len(left):
            scores = vectors[left] @ np.mean(known, axis=0)
        else:
            scores = SVC(C=10, gamma=1).fit(known, verdicts).decision_function(vectors[left])
        shown, left = np.split(left[np.argsort(-scores, kind="stable")], [page])
        right, precision = judge.precision_at_10([tiles[at] for at in shown])
        known, verdicts = [*known, *vectors[shown]], [*verdicts, *right]
        yield precision
