"""Classifying a patch by kernel ridge regression on the reference patches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.atlas.diffusion_map import LANDMARKS, kernel_rows, median_distance
from cbir_ray.atlas.distances import Distances, Measure

_RIDGE = 1.0


@dataclass(frozen=True, eq=False)
class Classifier:
    """Kernel ridge regression with the diffusion map's kernel, exp(−D / ε).

    Each type has a regression of its own against all the others, and the highest one wins.
    """

    support: Floats
    """The signatures that it was fitted to."""
    measure: Measure
    epsilon: float
    coefficients: Doubles
    """A row for each signature in `support`, and a column for each of `types`."""
    types: Ints

    def likeliest(self, signatures: Floats) -> Ints:
        """The number of the type that scores highest for each signature."""
        rows = kernel_rows(self._distances, signatures, self.epsilon)
        return self.types.take(
            np.concatenate([(row @ self.coefficients).argmax(axis=1) for row in rows])
        )

    @cached_property
    def _distances(self) -> Distances:
        return Distances(self.support, self.measure)


def balanced_subset(types: Ints) -> Ints:
    """The positions of the references to fit to.

    That is all of them, unless their kernel matrix would be too large to solve. Then each type
    gets an equal part of the room.
    """
    if len(types) <= LANDMARKS:
        return np.arange(len(types))
    members = [np.flatnonzero(types == number) for number in np.unique(types)]
    return np.concatenate([m[:: -(-len(m) * len(members) // LANDMARKS)] for m in members])


def fit_classifier(support: Floats, types: Ints, measure: Measure) -> Classifier:
    present, columns, counts = np.unique(types, return_inverse=True, return_counts=True)
    distances = Distances(support, measure).within()
    epsilon = median_distance(distances)
    kernel = np.exp(-distances / epsilon)
    # A common type's patches are regularised more, so that every type weighs the same in all.
    kernel[np.diag_indices_from(kernel)] += _RIDGE * (counts / counts.mean())[columns]
    coefficients = np.linalg.solve(kernel, np.eye(len(present))[columns])
    return Classifier(support, measure, epsilon, coefficients, present)
