"""Learning a metric for dense signatures that discounts what says nothing about a patch's type.

This is relevant component analysis. It whitens the signatures by the covariance of two kinds of
variation that should not matter: how patches of one type differ from each other, and how a patch
changes when it is restained.
"""

from dataclasses import dataclass

import numpy as np

from cbir_ray.arrays import Floats, Ints

_STAIN_WEIGHT, _TYPE_WEIGHT = 3.0, 0.3
"""The weights of the two covariances, beside an identity matrix that regularises them."""

_MOST_PATCHES = 10_000


@dataclass(frozen=True, eq=False)
class Metric:
    mean: Floats
    """The mean of the values that the metric reads, which are the last ones of a signature."""
    matrix: Floats

    def apply(self, signatures: Floats) -> Floats:
        """Vectors of unit length, whose Euclidean distances are the metric."""
        vectors = (signatures[:, -len(self.mean) :] - self.mean) @ self.matrix
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
        return vectors


def learn_metric(signatures: Floats, types: Ints, stain_shifts: Floats) -> Metric:
    """Fit the metric. Each row of `stain_shifts` is how restaining changed one signature."""
    from scipy.linalg import solve_triangular

    sample = np.random.default_rng(0).permutation(len(types))[:_MOST_PATCHES]
    values, types = signatures[sample].astype(np.float64), types[sample]
    mean, spread = values.mean(axis=0), values.std(axis=0)
    # Dividing by a tiny spread would amplify the noise in channels that are nearly constant.
    spread += 0.3 * spread.mean() + 1e-6
    for number in np.unique(types):
        values[types == number] -= values[types == number].mean(axis=0)
    scatter = np.eye(len(mean))
    for weight, changes in ((_TYPE_WEIGHT, values), (_STAIN_WEIGHT, stain_shifts)):
        scaled = changes / spread
        scatter += weight / max(len(changes), 1) * (scaled.T @ scaled)
    matrix = solve_triangular(np.linalg.cholesky(scatter), np.diag(1 / spread), lower=True).T
    return Metric(mean.astype(np.float32), np.ascontiguousarray(matrix, np.float32))
