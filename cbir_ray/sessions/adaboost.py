"""Discrete AdaBoost on decision stumps."""

from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats, Ints

_LEAST_ERROR = 1e-9


class Stumps(NamedTuple):
    """A boosted model as plain arrays, with one entry for each stump."""

    feature: Ints
    threshold: Doubles
    vote: Doubles
    """Added to the margin where the feature is above the threshold, and taken away elsewhere."""

    def margin(self, features: Floats | Doubles) -> Doubles:
        """Score each row from −1 (wrong) to 1 (right). A model without stumps gives zeros."""
        sides = np.where(features[:, self.feature] > self.threshold, 1.0, -1.0)
        # A sum along rows, unlike a matrix product, gives equal rows exactly equal margins.
        return np.asarray((sides * self.vote).sum(axis=1) / (np.abs(self.vote).sum() or 1))


def fit(
    features: Floats | Doubles,
    relevant: Bools,
    weights: Floats | Doubles,
    rounds: int = 30,
    *,
    rising: bool | Bools = False,
) -> Stumps:
    """Boost stumps over the columns of `features`, starting from any positive `weights`.

    `rising` marks the columns, such as similarities, where only a higher value may vote for
    relevance. Labels of one class give no stumps. A stump that makes no mistake ends the
    boosting, and among equally good stumps the one in the first column wins.
    """
    chosen: list[tuple[int, float, float]] = []
    if relevant.any() and not relevant.all() and features.size:
        chosen = _boost(features.T.astype(np.float64), relevant, weights, rounds, rising)
    feature, threshold, vote = np.array(chosen, np.float64).reshape(-1, 3).T
    return Stumps(feature.astype(np.int64), threshold, vote)


def _boost(
    columns: Doubles, relevant: Bools, start: Floats | Doubles, rounds: int, rising: bool | Bools
) -> list[tuple[int, float, float]]:
    truth = np.where(relevant, 1.0, -1.0)
    order = np.argsort(columns, axis=1, kind="stable")
    values = np.take_along_axis(columns, order, axis=1)
    distinct = values[:, 1:] > values[:, :-1]
    # The best cut always has differing labels on its two sides, unless a tie hides one of them.
    tied = ~distinct.all(axis=1, keepdims=True)
    useful = distinct & (tied | (relevant[order[:, 1:]] != relevant[order[:, :-1]]))
    useful[:, [0, -1]] = distinct[:, [0, -1]]
    feature, place = np.nonzero(useful)
    if not len(feature):
        return []
    thresholds = (values[feature, place] + values[feature, place + 1]) / 2
    cuts = feature * len(truth) + place
    may_fall = np.where(np.broadcast_to(rising, len(columns))[feature], 0.0, -1.0)

    weights = start.astype(np.float64)
    chosen = []
    for _ in range(rounds):
        weights /= weights.sum()
        signed = weights * truth
        # A stump's edge is the weight that it gets right less the weight that it gets wrong.
        edges = signed.sum() - 2 * signed.take(order).cumsum(axis=1).take(cuts)
        strengths = np.maximum(edges, edges * may_fall)
        best = int(np.argmax(strengths >= strengths.max() - _LEAST_ERROR))
        error = max((1 - strengths[best]) / 2, _LEAST_ERROR)
        if error >= 0.5 - _LEAST_ERROR:
            break
        vote = float(np.copysign(np.log((1 - error) / error) / 2, edges[best]))
        chosen.append((int(feature[best]), float(thresholds[best]), vote))
        if error == _LEAST_ERROR:
            break
        weights *= np.exp(np.where(columns[feature[best]] > thresholds[best], -vote, vote) * truth)
    return chosen
