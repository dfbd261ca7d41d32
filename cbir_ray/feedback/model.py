"""A session's model: AdaBoost over similarities to the query and to the labelled places.

Stumps on single values, as in the paper, need far more than twenty labels. Here each weak learner
is a stump on a kernel similarity to the labelled places, and the learners differ in how they weigh
shape against look. Boosting sees each label only through what the other labels say of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats
from cbir_ray.features.recipe import DIMENSIONS, LOOK, SHAPE
from cbir_ray.features.space import unit
from cbir_ray.feedback import adaboost
from cbir_ray.feedback.aim import Aim
from cbir_ray.models.base import Profile

MOST_TAUGHT = 500
"""A model learns from this many of the latest labels."""

_LOOKS = np.array([0.1, 0.35, 0.85], np.float32)
_LEAST_LOOK = 0.3
_SHARPNESS, _RIDGE = 2.5, 0.3
_ORDINARY, _ORDINARY_WEIGHT = 80, 0.3
"""Random windows stand in as weak negatives, so that labels of one class are enough."""

_ROUNDS = 10
_PRIOR = 0.5


class Model(Protocol):
    @property
    def probe(self) -> Floats:
        """A linear stand-in for `scores`, with which the coarse stage finds candidates."""

    def scores(self, vectors: Floats) -> Doubles: ...


Learner = Callable[[Aim, Floats, Bools, Floats], Model]
"""Makes a model from the aim, the labelled vectors, their verdicts, and ordinary vectors."""


@dataclass(frozen=True)
class Linear:
    probe: Floats

    def scores(self, vectors: Floats) -> Doubles:
        return (vectors @ self.probe).astype(np.float64)


@dataclass(frozen=True)
class Unlabelled:
    """The aim's own scores, but led by the places that are nearest to the examples themselves.

    Otherwise the source of a crop would be crowded out by more typical places of its kind.
    """

    aim: Aim
    upload: bool = False
    """An image may well have its source in the library, and shape tells that better than look."""

    @property
    def probe(self) -> Floats:
        return self.aim.probe

    def scores(self, vectors: Floats) -> Doubles:
        count, least, look = (3, 0.4, 0.15) if self.upload else (2, 0.55, self.aim.look)
        scores = (vectors @ self.probe).astype(np.float64)
        plain = vectors @ self.aim._replace(look=look).plain_probe
        closest = np.argsort(-plain, kind="stable")[:count]
        closest = closest[plain[closest] > least]
        best = scores.max(initial=0)
        scores[closest] = best + (1 - best) * (plain[closest] - least) / (1 - least)
        return scores


@dataclass(frozen=True)
class Boosted:
    """Scores near 1 for places like those labelled right, and near 0 for any others."""

    probe: Floats
    anchors: Floats
    pulls: Floats
    """For each learner, each anchor's coefficient, times the learner's share of the votes."""
    held_out: Doubles
    """The score of each label, had it not been given."""
    relevant: Bools

    def threshold(self, profile: Profile) -> float:
        """The score at which matches end: a share of what places labelled right typically get.

        Labelled hits are the best that there are, so their own scores are too high a bar. The more
        of them were wrong, the closer the bar moves up. In blood every window shows a leukocyte,
        and wrong ones are always close.
        """
        typical = np.median(self.held_out[self.relevant]) if self.relevant.any() else 1
        doubt = 1 if profile == "blood" else min(1, 5 * (1 - self.relevant.mean()))
        return float(max(typical, 0.5) * (0.46 + 0.24 * doubt))

    def scores(self, vectors: Floats) -> Doubles:
        return np.asarray(np.einsum("lva,la->v", _kernels(vectors, self.anchors), self.pulls), "f8")


def learn(aim: Aim, vectors: Floats, relevant: Bools, ordinary: Floats) -> Boosted:
    vectors, relevant = vectors[-MOST_TAUGHT:], relevant[-MOST_TAUGHT:]
    wanted, ordinary = np.vstack([aim.examples, aim.vector]), ordinary[:_ORDINARY]
    anchors = np.vstack([vectors, wanted, ordinary])
    truth = np.r_[relevant, np.ones(len(wanted)), np.zeros(len(ordinary))].astype(np.float32)
    ridge = np.full(len(anchors), _RIDGE, np.float32)
    ridge[len(vectors) + len(wanted) :] /= _ORDINARY_WEIGHT

    kernels = _kernels(anchors, anchors)
    inverses = np.linalg.inv(kernels + np.diag(ridge))
    pulls = inverses @ truth
    # Ridge regression gives every leave-one-out prediction without fitting again.
    held_out = (truth - pulls / inverses.diagonal(axis1=1, axis2=2))[:, : len(vectors)].T

    distances = 1 - vectors @ aim.plain_probe
    start = np.exp((distances.min() - distances) / (np.ptp(distances) or 1))
    # The learner that suits the aim wins ties, and keeps a share of the votes.
    order = np.argsort(np.abs(_LOOKS - max(aim.look, _LEAST_LOOK)))
    stumps = adaboost.fit(held_out[:, order], relevant, start, _ROUNDS, rising=True)
    votes = np.bincount(order[stumps.feature], stumps.vote, len(_LOOKS))
    shares = (1 - _PRIOR) * votes / (votes.sum() or 1)
    shares[order[0]] += _PRIOR
    shares /= shares.sum()
    pulls = (pulls * shares[:, None]).astype(np.float32)

    # The probe is the slope of the score, averaged over the places that are known to be right.
    slopes = (kernels[:, truth > 0].mean(axis=1) * pulls) @ anchors
    probe = np.empty(DIMENSIONS, np.float32)
    probe[SHAPE], probe[LOOK] = (1 - _LOOKS) @ slopes[:, SHAPE], _LOOKS @ slopes[:, LOOK]
    return Boosted(unit(probe), anchors, pulls, held_out @ shares, relevant)


def _kernels(vectors: Floats, anchors: Floats) -> Floats:
    """Each learner's similarity between each vector and each anchor."""
    shape, look = (vectors[:, view] @ anchors[:, view].T for view in (SHAPE, LOOK))
    likeness = shape + _LOOKS[:, None, None] * (look - shape)
    return np.asarray(np.exp(np.float32(_SHARPNESS) * (likeness - 1)))
