import numpy as np
import pytest
from sklearn.decomposition import PCA

from cbir_ray.sessions import paper_model as paper


def test_components_are_scikit_learns_for_90_percent_of_the_variance():
    histograms = (np.random.default_rng(0).random((100, 300)) / np.arange(1, 301)).astype("f4")
    expected = PCA(0.9, svd_solver="full").fit_transform(histograms.astype(float))
    assert np.allclose(abs(paper.Components.of(histograms)(histograms)), abs(expected))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_hits_that_do_not_vary_stay_in_the_order_of_their_distances(count):
    histograms, distances = np.ones((count, 9), np.float32), np.arange(count, 0, -1.0)
    components = paper.Components.of(histograms)(histograms)
    model = paper.train(components, distances, np.arange(count) % 2 == 0)
    assert paper.rank(model.margin(components), distances).tolist() == list(range(count))[::-1]


def test_of_two_labels_that_disagree_the_one_nearer_the_query_counts():
    components, relevant = np.array([[0.0], [0], [1], [1]]), np.array([True, False, False, True])
    for distances, first in (([1.0, 9, 1, 9], 0), ([9.0, 1, 9, 1], 2)):
        margins = paper.train(components, np.array(distances), relevant).margin(components)
        assert np.argmax(margins) == first


def test_hits_rank_by_margin_and_then_by_distance():
    assert paper.rank(np.array([0.0, 1, 1]), np.array([1.0, 3, 2])).tolist() == [2, 1, 0]
