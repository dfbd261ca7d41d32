"""The paper's dual-similarity feedback: AdaBoost on the first 100 hits, weighted by distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats, Ints
from cbir_ray.sessions import adaboost

FIRST_HITS = 100
VARIANCE = 0.9
_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Components:
    """The principal components that hold 90% of the variance of the first hits' histograms."""

    mean: Doubles
    axes: Doubles

    @classmethod
    def of(cls, histograms: Floats) -> Self:
        mean = histograms.sum(axis=0, dtype=np.float64) / max(len(histograms), 1)
        centred = histograms - mean
        # With far fewer hits than bins, their products with each other are the smaller matrix.
        variances, mixes = np.linalg.eigh(centred @ centred.T)
        variances, mixes = variances[::-1], mixes[:, ::-1]
        before = np.cumsum(variances) - variances
        kept = (before < VARIANCE * variances.sum()) & (variances > 1e-12)
        return cls(mean, centred.T @ mixes[:, kept] / np.sqrt(variances[kept]))

    def __call__(self, histograms: Floats) -> Doubles:
        return np.asarray((histograms - self.mean) @ self.axes)


def train(components: Doubles, distances: Doubles, relevant: Bools) -> adaboost.Stumps:
    """Boost on the labelled hits, starting with more weight on those nearer the query."""
    scaled = (
        (distances - distances.min()) / (np.ptp(distances) or 1) if len(distances) else distances
    )
    return adaboost.fit(components, relevant, np.exp(-scaled), _ROUNDS)


def rank(margins: Doubles, distances: Doubles) -> Ints:
    """Order hits by margin, and those of equal margin by distance."""
    return np.lexsort((distances, -margins))
