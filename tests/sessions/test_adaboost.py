import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.sessions import adaboost


def plain_adaboost(features, relevant, weights, rounds):
    truth, stumps = np.where(relevant, 1, -1), []
    for _ in range(rounds):
        weights = weights / weights.sum()
        error, feature, threshold, sign = min(
            (round(weights[np.where(column > cut, sign, -sign) != truth].sum(), 11), f, cut, sign)
            for f, column in enumerate(features.T)
            for cut in np.convolve(np.unique(column), [0.5, 0.5])[1:-1]
            for sign in (1, -1)
        )
        vote = sign * np.log((1 - max(error, 1e-9)) / max(error, 1e-9)) / 2
        stumps.append((feature, threshold, vote))
        if error == 0:
            break
        weights = weights * np.exp(-vote * truth * np.sign(features[:, feature] - threshold))
    return np.array(stumps)


@given(st.integers(0, 999), st.integers(6, 30), st.sampled_from([0, 6]))
def test_boosting_agrees_with_the_textbook(seed, count, decimals):
    random = np.random.default_rng(seed)
    features = random.normal(0, 3, (count, 4)).round(decimals)
    relevant, weights = random.permutation(count) % 3 == 0, random.uniform(0.3, 1, count)
    found = np.column_stack(adaboost.fit(features, relevant, weights, 6))
    assert np.allclose(found, plain_adaboost(features, relevant, weights, 6), atol=1e-6)


@pytest.mark.parametrize("relevant", [[], [True], [True] * 4, [False] * 4])
def test_labels_of_one_class_give_no_opinion(relevant):
    features = np.random.default_rng(0).random((4, 3))
    count = len(relevant)
    model = adaboost.fit(features[:count], np.array(relevant, bool), np.ones(count))
    assert model.margin(features).tolist() == [0, 0, 0, 0]


def test_a_perfect_stump_ends_the_boosting():
    features = np.array([[5.0, 1], [5, 2], [5, 8], [5, 9]])
    model = adaboost.fit(features, np.array([True, True, False, False]), np.ones(4))
    assert (model.feature.tolist(), model.threshold.tolist()) == ([1], [5])
    assert model.margin(features).tolist() == [1, 1, -1, -1]


def test_a_rising_feature_never_votes_against_high_values():
    features = np.random.default_rng(0).random((40, 5))
    model = adaboost.fit(features, features[:, 0] < 0.5, np.ones(40), rising=True)
    assert len(model.vote)
    assert (model.vote > 0).all()


def test_identical_rows_with_opposite_labels_give_no_opinion():
    model = adaboost.fit(np.ones((2, 3)), np.array([True, False]), np.ones(2))
    assert not len(model.vote)
