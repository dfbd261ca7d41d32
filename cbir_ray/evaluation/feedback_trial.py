"""The paper's tests of its feedback, on one query's first 100 hits."""

from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats, Ints
from cbir_ray.evaluation import curves
from cbir_ray.sessions import paper_model as paper

LABELS = (20, 50, 90)
FEWEST = 5
_FOLDS = 10
_DRAWS = 10


class FeedbackTrial(NamedTuple):
    roc: Doubles
    """Before feedback, and under ten-fold cross-validation."""

    roc_areas: Doubles
    recall: Doubles
    """Before feedback and after each of `LABELS`, over all the hits, the labelled included."""

    unlabelled: Doubles
    """For each of `LABELS`, the ROC area over the other hits alone, before and after."""


def trial(histograms: Floats, distances: Doubles, right: Bools) -> FeedbackTrial | None:
    """Test feedback on hits given nearest first. None if too few are right, or too few wrong."""
    # A fold whose model saw one class only would stand out from the others, and pass for skill.
    if min(right.sum(), (~right).sum()) < FEWEST:
        return None
    components, random = paper.Components.of(histograms)(histograms), np.random.default_rng(0)

    def margins(labelled: Ints | Bools) -> Doubles:
        return paper.train(components[labelled], distances[labelled], right[labelled]).margin(
            components
        )

    def standing(margin: Doubles) -> Doubles:
        return -np.argsort(paper.rank(margin, distances)).astype(np.float64)

    folds = np.argsort(np.lexsort((random.random(len(right)), right))) % _FOLDS
    held_out = np.zeros(len(right))
    for fold in range(_FOLDS):
        held_out[folds == fold] = margins(folds != fold)[folds == fold]
    scores = (-distances, standing(held_out))

    recall, unlabelled = [curves.recall_by_rank(right)], []
    for count in LABELS:
        recalls, areas = [], []
        for _ in range(_DRAWS):
            labelled, others = np.split(random.permutation(len(right)), [count])
            after = standing(margins(labelled))
            recalls.append(curves.recall_by_rank(right[np.argsort(-after)]))
            areas.append([curves.roc_area(right[others], s[others]) for s in (-distances, after)])
        recall.append(np.mean(recalls, axis=0))
        unlabelled.append(curves.class_mean([""] * _DRAWS, areas))
    return FeedbackTrial(
        np.array([curves.roc(right, each) for each in scores]),
        np.array([curves.roc_area(right, each) for each in scores]),
        np.array(recall),
        np.array(unlabelled),
    )
