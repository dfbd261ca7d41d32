"""The curves that the paper draws, and averages that weigh every class alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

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
    false, true, _ = roc_curve(right, scores)
    return np.asarray(np.interp(STEPS, false, true))


def roc_area(right: Bools, scores: Doubles) -> float:
    """The chance that a right hit outscores a wrong one; not a number without one of each."""
    return float(roc_auc_score(right, scores)) if 0 < right.sum() < len(right) else np.nan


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
