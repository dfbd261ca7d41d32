import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from cbir_ray.evaluation import curves, feedback_trial


@given(st.lists(st.booleans(), min_size=1).filter(any))
def test_the_area_is_scikit_learns_when_everything_is_found(marks):
    new = np.array(marks)
    expected = average_precision_score(new, -np.arange(len(new)))
    assert curves.average_precision(new, new.sum()) == pytest.approx(expected)


def test_what_is_never_found_has_precision_zero():
    new = np.array([True, False, False, True])
    assert curves.average_precision(new, 4) == (1 + 0.5) / 4
    assert curves.precision_by_recall(new, 4)[[0, 25, 26, 50, 51]].tolist() == [1, 1, 0.5, 0.5, 0]
    assert not curves.precision_by_recall(new[:0], 4).any()


def test_classes_weigh_alike_and_gaps_are_left_out():
    assert curves.class_mean(list("aaabbc"), [1, 1, 1, 0, np.nan, np.nan]) == 0.5
    assert np.isnan(curves.class_mean(["a"], [np.nan]))


def test_a_lone_right_hit_is_too_little_to_cross_validate():
    assert (
        feedback_trial.trial(np.eye(30, dtype=np.float32), np.arange(30.0), np.arange(30) == 7)
        is None
    )


@pytest.mark.parametrize(("signal", "low", "high"), [(3, 0.95, 1), (0, 0.3, 0.7)])
def test_cross_validation_credits_only_what_can_be_learned(signal, low, high):
    random = np.random.default_rng(0)
    right = random.random(100) < 0.5
    histograms = (random.normal(size=(100, 20)) + signal * right[:, None]).astype(np.float32)
    trial = feedback_trial.trial(histograms, np.arange(100.0), right)
    assert low <= trial.roc_areas[1] <= high
    assert low <= trial.unlabelled[1, 1] <= high
    assert trial.recall[3].mean() > trial.recall[0].mean() + 0.15
