"""A session's model: kernel ridge learners, whose mix AdaBoost sets.

Stumps on single values, as in the paper, need far more than twenty labels. Here each learner is a
kernel ridge regression on the labelled places, and the learners differ in how they weigh shape
against appearance. Boosting sees each label only through what the other labels predict for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats
from cbir_ray.encoders.geometry import APPEARANCE, DIMENSIONS, SHAPE
from cbir_ray.index.space import similarities, unit
from cbir_ray.index.tuning import Tuning
from cbir_ray.search.expand import Expanded
from cbir_ray.sessions import adaboost

MOST_LABELS = 500
"""A model learns from this many of the latest labels, since its cost grows with their cube."""


class Model(Protocol):
    @property
    def probe(self) -> Floats:
        """A linear stand-in for `scores`, with which the coarse stage finds candidates."""

    def scores(self, vectors: Floats) -> Doubles: ...


Learner = Callable[[Expanded, Floats, Bools, Floats, Tuning], Model]
"""Makes a model from the query, the labelled vectors, their verdicts, and random vectors."""


@dataclass(frozen=True)
class Linear:
    probe: Floats

    def scores(self, vectors: Floats) -> Doubles:
        return (vectors @ self.probe).astype(np.float64)


@dataclass(frozen=True)
class Unlabelled:
    """Scores a place by how surely the query's neighbours that are like it belong to the query."""

    query: Expanded
    tuning: Tuning

    @property
    def probe(self) -> Floats:
        return self.query.probe

    def scores(self, vectors: Floats) -> Doubles:
        query, tuning = self.query, self.tuning

        def kernel(rows: Floats) -> Floats:
            return _kernel(similarities(rows, query.places, query.appearance), tuning)

        ridge = np.float32(tuning.expansion_ridge) * np.eye(len(query.places), dtype=np.float32)
        coefficients = np.linalg.solve(kernel(query.places) + ridge, query.belonging)
        belonging = (kernel(vectors) @ coefficients).astype(np.float64)
        squashed, share = belonging.clip(0) / (1 + np.abs(belonging)), tuning.plain_share
        return np.asarray((1 - share) * squashed + share * (vectors @ self.probe))


@dataclass(frozen=True)
class Boosted:
    """Scores near 1 for places like those labelled right, and near 0 for any others."""

    tuning: Tuning
    anchors: Floats
    """The labelled places, then the query, and then random vectors."""
    targets: Floats
    coefficients: Floats
    """For each learner, each anchor's coefficient, times the learner's share of the votes."""
    held_out: Doubles
    """The score that each labelled place would have had without its label."""

    @property
    def probe(self) -> Floats:
        """The slope of the score, averaged over the places that are known to be right."""
        kernels = _kernels(self.anchors[self.targets > 0], self.anchors, self.tuning)
        slopes = (kernels.mean(axis=1) * self.coefficients) @ self.anchors
        weights, probe = np.array(self.tuning.learners), np.empty(DIMENSIONS, np.float32)
        probe[SHAPE] = (1 - weights) @ slopes[:, SHAPE]
        probe[APPEARANCE] = weights @ slopes[:, APPEARANCE]
        return unit(probe)

    @property
    def threshold(self) -> float:
        """The score at which matches end: a share of what places labelled right typically get.

        Labelled hits are the best that there are, so their own scores would be too high a bar.
        """
        relevant = self.targets[: len(self.held_out)] > 0
        right, wrong = self.held_out[relevant], self.held_out[~relevant]
        typical = max(float(np.median(right)), 0.5) if len(right) else 1
        mistaken = min(float(np.median(wrong)), self.tuning.mistake_cap) if len(wrong) else 0
        return max(self.tuning.match_share * typical, mistaken)

    def scores(self, vectors: Floats) -> Doubles:
        kernels = _kernels(vectors, self.anchors, self.tuning)
        return np.asarray(np.einsum("lva,la->v", kernels, self.coefficients), np.float64)


def learn(
    query: Expanded, vectors: Floats, relevant: Bools, random: Floats, tuning: Tuning
) -> Boosted:
    """Fit every learner, and mix them. Random vectors stand in as weak wrong labels."""
    wanted, random = np.vstack([query.examples, query.vector]), random[: tuning.random_negatives]
    anchors = np.vstack([vectors, wanted, random])
    targets = np.r_[relevant, np.ones(len(wanted)), np.zeros(len(random))].astype(np.float32)
    ridge = np.full(len(anchors), tuning.ridge, np.float32)
    ridge[len(vectors) + len(wanted) :] = tuning.random_ridge

    inverses = np.linalg.inv(_kernels(anchors, anchors, tuning) + np.diag(ridge))
    coefficients = inverses @ targets
    # Ridge regression gives every leave-one-out prediction without fitting again.
    held_out = (targets - coefficients / inverses.diagonal(axis1=1, axis2=2))[:, : len(vectors)].T
    shares = _boosted_shares(query, vectors, relevant, held_out, tuning)
    return Boosted(tuning, anchors, targets, coefficients * shares[:, None], held_out @ shares)


def _boosted_shares(
    query: Expanded, vectors: Floats, relevant: Bools, held_out: Floats, tuning: Tuning
) -> Floats:
    """Each learner's share of AdaBoost's votes, with a part kept for the one that suits the
    query."""
    # As in the paper, labels near the query start with more weight.
    distances = 1 - vectors @ query.unexpanded_probe
    start = np.exp((distances.min() - distances) / (np.ptp(distances) or 1))
    order = np.argsort(np.abs(np.array(tuning.learners) - query.appearance), kind="stable")
    stumps = adaboost.fit(held_out[:, order], relevant, start, tuning.boosting_rounds, rising=True)
    votes = np.bincount(order[stumps.feature], stumps.vote, len(order))
    shares = (1 - tuning.prior_share) * votes / (votes.sum() or 1)
    shares[order[0]] += tuning.prior_share
    return np.asarray(shares / shares.sum(), np.float32)


def _kernels(vectors: Floats, anchors: Floats, tuning: Tuning) -> Floats:
    """Each learner's kernel between each vector and each anchor."""
    weights = np.array(tuning.learners, np.float32)[:, None, None]
    return _kernel(similarities(vectors, anchors, weights), tuning)


def _kernel(alike: Floats, tuning: Tuning) -> Floats:
    return np.asarray(np.exp(np.float32(tuning.kernel_sharpness) * (alike - 1)))
