"""Distances between signatures, for every pair at once.

Both distances have the form Σ (u1 − u2)(v1 − v2): the symmetric Kullback-Leibler distance has u = p
and v = log p, and the squared Euclidean distance has u = v. Multiplied out, that is two matrix
products, and no logarithm is taken for any pair.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from cbir_ray.arrays import Floats

Measure = Literal["kullback-leibler", "euclidean"]

_BINS = 64
_SMOOTHING = 1e-4
_MOMENT_LIMIT = 8
_ROWS = 2048


def positive(signatures: Floats) -> Floats:
    """Make every value of the paper's signatures positive, so that it has a logarithm.

    Bins gain 0.0001 and the scalars counted in bins gain 1. Both skewnesses are held within ±8 and
    gain 9. Kurtosis is held below 64 and gains 1.
    """
    values = signatures.reshape(len(signatures), 5, -1).astype(np.float32)
    values[..., : 3 * _BINS] += _SMOOTHING
    for skewness in (values[..., -3], values[..., -1]):
        skewness[:] = np.clip(skewness, -_MOMENT_LIMIT, _MOMENT_LIMIT) + _MOMENT_LIMIT
    values[..., -2] = np.minimum(values[..., -2], _MOMENT_LIMIT**2)
    values[..., 3 * _BINS :] += 1
    return values.reshape(signatures.shape)


class Distances:
    """Distances to a fixed set of signatures.

    The paper compares each of a signature's 65 histograms and scalars separately. Its distance
    here is the sum of those 65.
    """

    def __init__(self, references: Floats, measure: Measure) -> None:
        self._measure = measure
        left, right = self._factors(references)
        # Subtracting the mean changes no distance, and avoids cancellation in single precision.
        self._origins = left.mean(axis=0), right.mean(axis=0)
        self._left, self._right = left - self._origins[0], right - self._origins[1]
        self._own = np.einsum("ij,ij->i", self._left, self._right)

    def within(self) -> Floats:
        """The square matrix of distances among the references."""
        products = self._left @ self._right.T
        distances = self._finish(products + products.T, self._own)
        np.fill_diagonal(distances, 0)
        return distances

    def to(self, signatures: Floats) -> Iterator[Floats]:
        """Yield a row of distances for each signature, a bounded block of rows at a time."""
        rows = max(1, min(_ROWS, _ROWS**2 * 2 // len(self._own)))
        for start in range(0, len(signatures), rows):
            left, right = self._factors(signatures[start : start + rows])
            left, right = left - self._origins[0], right - self._origins[1]
            products = left @ self._right.T
            products += products if self._measure == "euclidean" else right @ self._left.T
            yield self._finish(products, np.einsum("ij,ij->i", left, right))

    def _finish(self, products: Floats, own: Floats) -> Floats:
        np.subtract(self._own, products, out=products)
        products += own[:, None]
        return np.maximum(products, 0, out=products)

    def _factors(self, signatures: Floats) -> tuple[Floats, Floats]:
        """The u and v of each signature, as the module's docstring names them."""
        if self._measure == "euclidean":
            vectors = np.asarray(signatures, np.float32)
            return vectors, vectors
        values = positive(signatures)
        logarithms = np.log(values)
        # Dividing by the number of bins makes a whole histogram weigh as much as one scalar.
        values.reshape(len(values), 5, -1)[..., : 3 * _BINS] /= _BINS
        return values, logarithms
