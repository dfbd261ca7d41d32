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
from cbir_ray.encoders.geometry import APPEARANCE, DIMENSIONS, SHAPE
from cbir_ray.index.space import unit
from cbir_ray.models.base import Profile
from cbir_ray.profiles import profile_named
from cbir_ray.search.expand import Aim
from cbir_ray.sessions import adaboost

MOST_TAUGHT = 500
"""A model learns from this many of the latest labels."""

_LOOKS = np.array([0.1, 0.35, 0.85], np.float32)
_LEAST_LOOK = 0.3
_SHARPNESS, _RIDGE = 2.5, 0.3
_ORDINARY, _ORDINARY_WEIGHT = 80, 0.3
"""Random windows stand in as weak negatives, so that labels of one class are enough."""

_LEADERS, _LEADERS_OF_IMAGE = (2, 0.55), (12, 0.35)
"""How many windows may lead a first page, and how like the examples they have to be. Several of an
image's are one place, found at different scales."""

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
    readings: Floats | None = None
    """For an image, a probe for each scale that was tried. Its source may fit any one of them."""

    @property
    def probe(self) -> Floats:
        return self.aim.probe

    def scores(self, vectors: Floats) -> Doubles:
        scores = (vectors @ self.probe).astype(np.float64)
        if self.readings is None:
            (count, least), plain = _LEADERS, vectors @ self.aim.plain_probe
        else:
            (count, least), plain = _LEADERS_OF_IMAGE, (vectors @ self.readings.T).max(axis=1)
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

        Labelled hits are the best that there are, so their own scores are too high a bar. Tissue
        has countless windows, and a kind of mistake that was labelled will come up again and
        again: there the bar rises to what the wrong labels would have scored.
        """
        right, wrong = self.held_out[self.relevant], self.held_out[~self.relevant]
        typical = max(float(np.median(right)), 0.5) if len(right) else 1
        tuning = profile_named(profile).tuning
        mistaken = min(float(np.median(wrong)), tuning.mistake_cap) if len(wrong) else 0
        return max(tuning.match_share * typical, mistaken)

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
    probe[SHAPE], probe[APPEARANCE] = (
        (1 - _LOOKS) @ slopes[:, SHAPE],
        _LOOKS @ slopes[:, APPEARANCE],
    )
    return Boosted(unit(probe), anchors, pulls, held_out @ shares, relevant)


def _kernels(vectors: Floats, anchors: Floats) -> Floats:
    """Each learner's similarity between each vector and each anchor."""
    shape, look = (vectors[:, view] @ anchors[:, view].T for view in (SHAPE, APPEARANCE))
    likeness = shape + _LOOKS[:, None, None] * (look - shape)
    return np.asarray(np.exp(np.float32(_SHARPNESS) * (likeness - 1)))
