"""The curves that the paper draws, and averages that weigh every class alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cbir_ray.arrays import Bools, Doubles

STEPS: Doubles = np.linspace(0, 1, 101)
"""Where every curve is sampled."""


def precision_by_recall(new: Bools, relevant: int) -> Doubles:
    """The best precision at each recall in `STEPS` or beyond; 0 where the hits do not reach it."""
    found = np.cumsum(new)
    precision = np.append(found / np.arange(1, len(new) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return np.asarray(envelope[np.searchsorted(found, np.maximum(STEPS * relevant - 1e-9, 1))])


def average_precision(new: Bools, relevant: int) -> float:
    """The area under the precision-recall curve. What was never found counts as precision 0."""
    precision = np.cumsum(new) / np.arange(1, len(new) + 1)
    return float(precision[new][:relevant].sum() / relevant)


def roc(right: Bools, scores: Doubles) -> Doubles:
    """The true-positive rate at each false-positive rate in `STEPS`. Needs both kinds of hit."""
    return np.asarray(np.interp(STEPS, *_rates(right, scores)))


def roc_area(right: Bools, scores: Doubles) -> float:
    """The chance that a right hit outscores a wrong one; not a number without one of each."""
    if not 0 < right.sum() < len(right):
        return np.nan
    false, true = _rates(right, scores)
    return float(np.trapezoid(true, false))


def _rates(right: Bools, scores: Doubles) -> tuple[Doubles, Doubles]:
    """The shares of the wrong and of the right hits that pass each threshold, highest first."""
    passing = scores >= np.append(np.inf, np.unique(scores)[::-1])[:, None]
    return passing[:, ~right].mean(axis=1), passing[:, right].mean(axis=1)


def recall_by_rank(right: Bools) -> Doubles:
    """The share of a list's right hits that lie within each share of it in `STEPS`."""
    found = np.append(0, np.cumsum(right)) / right.sum()
    return np.asarray(np.interp(STEPS, np.linspace(0, 1, len(found)), found))


def class_mean(labels: Sequence[str], values: Sequence[Any] | Doubles) -> Doubles:
    """Average one value or array per query within each class, then over the classes.

    Values that are not numbers are left out.
    """
    table, classes = np.ma.masked_invalid(np.array(values, np.float64)), np.array(labels)
    means = np.ma.stack([table[classes == name].mean(axis=0) for name in dict.fromkeys(labels)])
    return np.asarray(np.ma.filled(means.mean(axis=0), np.nan))
