"""The numerical core of an atlas: choosing reference patches, and comparing others with them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats, Ints
from cbir_ray.atlas.decimation import decimate
from cbir_ray.atlas.diffusion_map import DiffusionMap, embed
from cbir_ray.atlas.distances import Distances, Measure
from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.kernel_ridge import Classifier, balanced_subset, fit_classifier
from cbir_ray.atlas.metric import Metric, learn_metric
from cbir_ray.atlas.novelty import novelty_threshold

NEIGHBOURS = 5


class Predictions(NamedTuple):
    """An atlas's results for some new patches, with a row for each."""

    types: Ints
    strangeness: Doubles
    """The distance to the nearest reference, over the novelty threshold. Above 1 is novel."""
    places: Doubles
    """Coordinates on the diffusion map."""
    neighbours: Ints
    """The nearest references, nearest first, at these `distances`."""
    distances: Floats


@dataclass(frozen=True, eq=False)
class References:
    """The patches that an atlas keeps, and all that is fitted to them."""

    signatures: Floats
    types: Ints
    metric: Metric | None
    """None for the paper's signatures, which have the paper's distance."""
    threshold: float
    """The distance from every reference beyond which a patch is unlike any type."""
    map: DiffusionMap
    places: Doubles
    classifier: Classifier

    @classmethod
    def fit(cls, signatures: Floats, types: Ints, metric: Metric | None, threshold: float) -> Self:
        vectors, measure, support = (
            in_metric(signatures, metric),
            measure_of(metric),
            balanced_subset(types),
        )
        classifier = fit_classifier(vectors[support], types[support], measure)
        return cls(signatures, types, metric, threshold, *embed(vectors, measure), classifier)

    def only(self, wanted: Bools) -> Self:
        """Fit the map and the classifier again, to some of the references."""
        return self.fit(self.signatures[wanted], self.types[wanted], self.metric, self.threshold)

    def predict(self, signatures: Floats) -> Predictions:
        """Classify one or more new patches and place them on the map, which stays as it is."""
        vectors = in_metric(signatures, self.metric)
        neighbours, distances = [], []
        for block in self._in_metric.to(vectors):
            neighbours.append(np.argsort(block, axis=1, kind="stable")[:, :NEIGHBOURS].copy())
            distances.append(np.take_along_axis(block, neighbours[-1], axis=1))
        # Novelty is measured without the learned metric. That metric discounts colour, and colour
        # is often the clearest sign that a patch is foreign.
        gaps = np.concatenate([block.min(axis=1) for block in self._without_metric.to(signatures)])
        return Predictions(
            self.classifier.likeliest(vectors),
            gaps.astype(np.float64) / self.threshold,
            self.map.place(vectors),
            np.vstack(neighbours),
            np.vstack(distances),
        )

    @cached_property
    def _in_metric(self) -> Distances:
        return Distances(in_metric(self.signatures, self.metric), measure_of(self.metric))

    @cached_property
    def _without_metric(self) -> Distances:
        return Distances(self.signatures, "euclidean") if self.metric else self._in_metric


def build(examples: Examples, keep: int) -> tuple[References, Ints]:
    """Keep up to `keep` patches of each type. Also return which of the examples those are."""
    signatures, types = examples.signatures, examples.types
    metric, informative = None, slice(examples.leading, None)
    if examples.stain_shifts is not None:
        metric = learn_metric(
            signatures[:, informative], types, examples.stain_shifts[:, informative]
        )
    kept = np.concatenate(
        [
            members[decimate(in_metric(signatures[members], metric), measure_of(metric), keep)]
            for members in (np.flatnonzero(types == number) for number in np.unique(types))
        ]
    )
    threshold = novelty_threshold(examples, kept, measure_of(metric))
    return References.fit(signatures[kept], types[kept], metric, threshold), kept


def in_metric(signatures: Floats, metric: Metric | None) -> Floats:
    return metric.apply(signatures) if metric else signatures


def measure_of(metric: Metric | None) -> Measure:
    return "euclidean" if metric else "kullback-leibler"
