"""The diffusion map of a set of patches.

The kernel exp(−D / ε), with each row divided by its sum, gives the steps of a random walk between
similar patches. Its leading eigenvectors φ1, φ2, … are the map's coordinates. Patches lie close
together on the map if the walk passes easily from one to the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cbir_ray.arrays import Doubles, Floats
from cbir_ray.atlas.distances import Distances, Measure

LANDMARKS = 4000
"""The most patches whose whole kernel matrix is held in memory.

With more, the map is solved for a sample of them, and the rest are placed by Nyström extension.
"""

_NYSTROM_SAMPLE = 1500
_DENSE_SOLVER_BELOW = 200
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class DiffusionMap:
    landmarks: Floats
    """The signatures that the map was solved for."""
    measure: Measure
    epsilon: float
    eigenvalues: Doubles
    """λ1, λ2, … of the kernel whose rows sum to 1. λ0 = 1 is dropped."""
    eigenvectors: Doubles
    """φ1, φ2, … at each landmark, as columns."""

    def place(self, signatures: Floats) -> Doubles:
        """Nyström extension: φ(x) = Σ p(x, y) φ(y) / λ. A landmark lands on its own place."""
        scaled = np.divide(
            self.eigenvectors,
            self.eigenvalues,
            out=np.zeros_like(self.eigenvectors),
            where=self.eigenvalues > 0,
        ).astype(np.float32)
        rows = kernel_rows(self._distances, signatures, self.epsilon)
        return np.concatenate([block @ scaled for block in rows], dtype=np.float64)

    @cached_property
    def _distances(self) -> Distances:
        return Distances(self.landmarks, self.measure)


def embed(
    signatures: Floats, measure: Measure, dimensions: int = 3, landmarks: int = LANDMARKS
) -> tuple[DiffusionMap, Doubles]:
    """Return the map of the signatures, and the place of each on it."""
    if len(signatures) <= landmarks:
        fitted = _fit(signatures, measure, dimensions)
        return fitted, fitted.eigenvectors
    chosen = np.random.default_rng(0).permutation(len(signatures))[
        : min(landmarks, _NYSTROM_SAMPLE)
    ]
    fitted = _fit(signatures[np.sort(chosen)], measure, dimensions)
    return fitted, fitted.place(signatures)


def kernel_rows(references: Distances, signatures: Floats, epsilon: float) -> Iterator[Floats]:
    """Yield exp(−D / ε) from each signature to the references, each row divided by its sum."""
    for distances in references.to(signatures):
        # Subtracting the least distance cancels out in the division. Without it, every weight of a
        # patch that is far from all the references would round to zero.
        weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / epsilon)
        yield weights / weights.sum(axis=1, keepdims=True)


def _fit(signatures: Floats, measure: Measure, dimensions: int) -> DiffusionMap:
    kernel = Distances(signatures, measure).within()
    epsilon = median_distance(kernel)
    np.exp(np.divide(kernel, -epsilon, out=kernel), out=kernel)
    # The row-normalised kernel has the same eigenvalues as this symmetric matrix, and a symmetric
    # matrix is far easier to solve.
    degrees = kernel.sum(axis=1, dtype=np.float64)
    roots = np.sqrt(degrees).astype(np.float32)
    kernel /= roots
    kernel /= roots[:, None]
    # The constant eigenvector φ0 carries no information. It is subtracted from the matrix, because
    # skipping the first result would fail where separate clusters make λ1 equal to 1 as well.
    stationary = roots / np.linalg.norm(roots)
    kernel -= np.outer(stationary, stationary)
    values, vectors = _largest_eigenpairs(kernel, dimensions)
    vectors = vectors / stationary[:, None] * (values > 0)
    # An eigenvector's sign is arbitrary. Fixing it makes a rebuilt map look the same.
    vectors *= np.where((vectors**3).sum(axis=0) < 0, -1, 1)
    return DiffusionMap(signatures, measure, epsilon, values, vectors)


def median_distance(distances: Floats) -> float:
    """The kernel's scale ε: the median distance between two different patches.

    If most patches are identical that would be zero, so then only the pairs that differ count.
    """
    pairs = np.concatenate([row[:number] for number, row in enumerate(distances)])
    floor = _NEGLIGIBLE * max(float(pairs.max(initial=0)), 1)
    differing = pairs[pairs > floor]
    if not len(differing):
        return 1.0
    return float(np.median(pairs if 2 * len(differing) > len(pairs) else differing))


def _largest_eigenpairs(matrix: Floats, count: int) -> tuple[Doubles, Doubles]:
    """Return `count` eigenvalues and eigenvectors, largest first, padded with zeros if need be."""
    values, vectors = np.zeros(count), np.zeros((len(matrix), count))
    if len(matrix) < _DENSE_SOLVER_BELOW:
        found, directions = np.linalg.eigh(matrix.astype(np.float64))
    elif np.trace(matrix) > _NEGLIGIBLE:
        from scipy.sparse.linalg import eigsh

        found, directions = eigsh(matrix, count, which="LA", rng=np.random.default_rng(0))
    else:
        return values, vectors
    order = np.argsort(-found)[:count]
    order = order[found[order] > _NEGLIGIBLE]
    values[: len(order)], vectors[:, : len(order)] = found[order], directions[:, order]
    return values, vectors
