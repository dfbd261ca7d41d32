"""Query expansion: what a query is after before any label, judged with the places most like it."""

from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Doubles, Floats
from cbir_ray.index.space import similarities, unit_views, weighted
from cbir_ray.index.tuning import Tuning
from cbir_ray.search import graph

_LEAST_DEVIATION = 0.05
"""In a library of a few windows, the spread of random similarities can be next to nothing."""


class Expanded(NamedTuple):
    """A query, and the neighbours that were found to be of its kind."""

    examples: Floats
    """The examples' own vectors."""
    appearance: float
    """The weight of the appearance view, against that of the shape view."""
    places: Floats
    """The vectors of the examples and their neighbours."""
    belonging: Floats
    """How surely each of those is of the query's kind. About 1 for the tenth likeliest."""

    @property
    def vector(self) -> Floats:
        """What is typical of the query's kind."""
        return unit_views(self.belonging.clip(0, 1) @ self.places)

    @property
    def probe(self) -> Floats:
        return weighted(self.vector, self.appearance)

    @property
    def unexpanded_probe(self) -> Floats:
        return weighted(self.examples.mean(axis=0), self.appearance)

    def surprise(self, vectors: Floats, apart: Floats, chance: Doubles) -> Floats:
        """Each vector's similarity to the examples, in deviations of that of two random windows.

        Similarity is an angle, and something foreign can point the same way as a place that is far
        from it. So the figure fades as the unwhitened distance, `apart`, nears that of two random
        windows, which is 1.
        """
        mix = np.array([1 - self.appearance, self.appearance])
        deviation = max(float(np.sqrt(mix @ chance @ mix)), _LEAST_DEVIATION)
        fading = np.exp(-(apart**4))
        return np.asarray(vectors @ self.unexpanded_probe / deviation * fading, np.float32)


def expand(examples: Floats, appearance: float, neighbours: Floats, tuning: Tuning) -> Expanded:
    """Let a random walk from the examples tell which of their neighbours are of their kind."""
    places = np.vstack([examples, neighbours])
    alike = similarities(places, places, appearance)
    seeds = graph.strongest(alike[: len(examples)], tuning.seeds).sum(axis=0)
    reached = graph.diffused(graph.edges(alike, tuning.degree), seeds, tuning.persistence)
    typical = np.sort(reached)[::-1][: tuning.trusted][-1]
    return Expanded(examples, appearance, places, reached / max(typical, reached.max() / 100, 1e-6))
