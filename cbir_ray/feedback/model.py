"""A session's model: AdaBoost over similarities to the query and to the labelled places."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats
from cbir_ray.feedback.aim import Aim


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


def learn(aim: Aim, vectors: Floats, relevant: Bools, ordinary: Floats) -> Model:
    from cbir_ray.features.space import weighted

    good = np.vstack([aim.vector, vectors[relevant]]).mean(axis=0)
    bad = vectors[~relevant].mean(axis=0) if (~relevant).any() else 0
    return Linear(weighted(good - 0.5 * bad, aim.look))
