"""Naming a patch's type from the reference patches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.atlas.diffusion_map import LANDMARKS, kernel_rows, median_distance
from cbir_ray.atlas.distances import Distances, Measure

_RIDGE = 1.0


@dataclass(frozen=True, eq=False)
class Classifier:
    """Kernel ridge regression with the diffusion map's kernel, each type weighing the same."""

    voters: Floats
    measure: Measure
    epsilon: float
    votes: Doubles
    """A row for each voter and a column for each of `types`."""
    types: Ints

    def likeliest(self, signatures: Floats) -> Ints:
        rows = kernel_rows(self._distances, signatures, self.epsilon)
        return self.types.take(np.concatenate([(row @ self.votes).argmax(axis=1) for row in rows]))

    @cached_property
    def _distances(self) -> Distances:
        return Distances(self.voters, self.measure)


def choose_voters(types: Ints) -> Ints:
    """All the references, or an even share of each type where there are too many to solve for."""
    if len(types) <= LANDMARKS:
        return np.arange(len(types))
    members = [np.flatnonzero(types == number) for number in np.unique(types)]
    return np.concatenate([m[:: -(-len(m) * len(members) // LANDMARKS)] for m in members])


def fit_classifier(voters: Floats, types: Ints, measure: Measure) -> Classifier:
    present, columns, counts = np.unique(types, return_inverse=True, return_counts=True)
    distances = Distances(voters, measure).within()
    epsilon = median_distance(distances)
    kernel = np.exp(-distances / epsilon)
    kernel[np.diag_indices_from(kernel)] += _RIDGE * (counts / counts.mean())[columns]
    votes = np.linalg.solve(kernel, np.eye(len(present))[columns])
    return Classifier(voters, measure, epsilon, votes, present)
