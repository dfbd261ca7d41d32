"""The textbook learners that our feedback is compared with."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from cbir_ray.arrays import Bools, Doubles, Floats
from cbir_ray.features.space import weighted
from cbir_ray.feedback.aim import Aim
from cbir_ray.feedback.model import Linear, Model

_PENALTY = 10


def rocchio(aim: Aim, vectors: Floats, relevant: Bools, ordinary: Floats) -> Model:
    """Move the query towards the right places and away from the wrong, by the textbook weights."""
    moved = aim.vector.copy()
    for weight, chosen in ((0.75, vectors[relevant]), (-0.15, vectors[~relevant])):
        moved += weight * chosen.sum(axis=0) / max(len(chosen), 1)
    return Linear(weighted(moved, aim.look))


def svm(aim: Aim, vectors: Floats, relevant: Bools, ordinary: Floats) -> Model:
    """An RBF SVM, with the examples among the right places. Until one is wrong, it is Rocchio."""
    if relevant.all():
        return rocchio(aim, vectors, relevant, ordinary)
    known = np.vstack([aim.examples, vectors])
    right = np.append(np.ones(len(aim.examples), bool), relevant)
    scale = np.sqrt(weighted(np.ones_like(aim.vector), aim.look))
    weights, offset = fit_svm(known * scale, right)
    # The coarse stage needs a direction: the support vectors' weighted sum is the machine's own.
    direction = (weights @ known).astype(np.float32)
    direction *= np.linalg.norm(aim.vector) / (np.linalg.norm(direction) or 1)
    probe = weighted(direction + aim.vector, aim.look)
    return _Machine(probe, scale, known * scale, weights, offset)


def fit_svm(known: Floats, right: Bools) -> tuple[Doubles, float]:
    """Each known vector's signed weight, and the offset, with both classes weighing the same.

    scikit-learn gives the same, but would take the installation past its 1.5 GB.
    """
    signs, similarity = np.where(right, 1, -1), kernel(known, known)
    extremes = _PENALTY * signs / (2 * np.where(right, right.mean(), 1 - right.mean()))
    solution = minimize(
        lambda weights: weights @ similarity @ weights / 2 - signs @ weights,
        np.zeros(len(known)),
        jac=lambda weights: similarity @ weights - signs,
        method="SLSQP",
        bounds=np.sort(np.column_stack([0 * extremes, extremes])),
        constraints={"type": "eq", "fun": np.sum, "jac": np.ones_like},
        options={"maxiter": 1000, "ftol": 1e-10},
    )
    return solution.x, -float(solution.multipliers[0])


def kernel(vectors: Floats, known: Floats) -> Doubles:
    """The RBF kernel, as wide as the known vectors are spread."""
    width = known.shape[1] * float(known.var()) or 1
    return np.asarray(np.exp(-cdist(vectors, known, "sqeuclidean") / width))


@dataclass(frozen=True)
class _Machine:
    probe: Floats
    scale: Floats
    known: Floats
    weights: Doubles
    offset: float

    def scores(self, vectors: Floats) -> Doubles:
        return kernel(vectors * self.scale, self.known) @ self.weights + self.offset
