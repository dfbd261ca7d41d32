"""Naming a patch's type from the reference patches, or finding that it is unlike them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.atlas.diffusion_map import LANDMARKS, kernel_rows, median_distance
from cbir_ray.atlas.distances import Distances, Measure

_RIDGE = 1.0
_REACH_SAMPLE = 2000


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
        return self.types[np.concatenate([(row @ self.votes).argmax(axis=1) for row in rows])]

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


def reach(signatures: Floats, types: Ints, slides: Ints, kept: Ints, measure: Measure) -> float:
    """How far from every reference a patch has to be, to be unlike any type.

    That is twice the distance within which 95% of the labelled patches find a reference of their
    type on another slide. Where types are very uniform it is at least half-way to the next type,
    which is a quarter in distances that grow as squares.
    """
    tried = np.random.default_rng(0).permutation(len(types))[:_REACH_SAMPLE]
    kept = kept[choose_voters(types[kept])]
    distances = np.vstack(list(Distances(signatures[kept], measure).to(signatures[tried])))
    same_type = types[tried, None] == types[kept]
    elsewhere = same_type & (slides[tried, None] != slides[kept])
    others = same_type & (tried[:, None] != kept)
    own = distances.min(
        1, initial=np.inf, where=np.where(elsewhere.any(1)[:, None], elsewhere, others)
    )
    rival = distances.min(1, initial=np.inf, where=~same_type)
    own, rival = own[np.isfinite(own)], rival[np.isfinite(rival)]
    by_spread = 2 * float(np.quantile(own, 0.95)) if len(own) else 0
    by_gap = float(np.median(rival)) / 4 if len(rival) else 0
    return max(by_spread, by_gap, 1e-3)
