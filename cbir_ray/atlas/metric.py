"""A metric for dense signatures that discounts what says nothing about a patch's type.

This is relevant component analysis: directions shrink by how much patches of one type differ along
them, and by how far a change of stain moves a patch along them.
"""

from dataclasses import dataclass

import numpy as np

from cbir_ray.arrays import Floats, Ints

_STAIN_WEIGHT, _TYPE_WEIGHT = 3.0, 0.3
_MOST_PATCHES = 10_000


@dataclass(frozen=True, eq=False)
class Metric:
    mean: Floats
    """Of a signature's last values, which are all that the metric reads."""
    matrix: Floats

    def apply(self, signatures: Floats) -> Floats:
        """Vectors of unit length, whose Euclidean distances are the metric."""
        vectors = (signatures[:, -len(self.mean) :] - self.mean) @ self.matrix
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
        return vectors


def learn_metric(signatures: Floats, types: Ints, stain_shifts: Floats) -> Metric:
    """`stain_shifts` has a row for each restained patch: how its signature changed."""
    from scipy.linalg import solve_triangular

    sample = np.random.default_rng(0).permutation(len(types))[:_MOST_PATCHES]
    values, types = signatures[sample].astype(np.float64), types[sample]
    mean, spread = values.mean(axis=0), values.std(axis=0)
    # The floor keeps channels that hardly fire from being blown up into noise.
    spread += 0.3 * spread.mean() + 1e-6
    for number in np.unique(types):
        values[types == number] -= values[types == number].mean(axis=0)
    scatter = np.eye(len(mean))
    for weight, changes in ((_TYPE_WEIGHT, values), (_STAIN_WEIGHT, stain_shifts)):
        scaled = changes / spread
        scatter += weight / max(len(changes), 1) * (scaled.T @ scaled)
    matrix = solve_triangular(np.linalg.cholesky(scatter), np.diag(1 / spread), lower=True).T
    return Metric(mean.astype(np.float32), np.ascontiguousarray(matrix, np.float32))
