import numpy as np

from cbir_ray.encoders.geometry import DIMENSIONS
from cbir_ray.index.space import unit_views
from cbir_ray.index.tuning import Tuning
from cbir_ray.search import graph
from cbir_ray.search.expand import expand
from cbir_ray.sessions.model import Unlabelled


def test_the_graph_is_symmetric_and_joins_each_place_to_its_nearest_others():
    angles = np.array([0, 0.1, 0.3, 1.2], np.float32)
    joined = graph.edges(np.cos(angles[:, None] - angles), degree=1)
    assert np.array_equal(joined, joined.T)
    assert np.argwhere(np.triu(joined)).tolist() == [[0, 1], [1, 2], [2, 3]]


def arc(random, start, end, angles):
    """Noisy places on the way from one direction to another."""
    points = np.outer(np.cos(angles), start) + np.outer(np.sin(angles), end)
    return unit_views((points + 0.15 * random.standard_normal(points.shape)).astype(np.float32))


def test_expansion_follows_a_chain_of_neighbours_past_a_nearer_cluster():
    random = np.random.default_rng(0)
    query, along, aside = random.standard_normal((3, DIMENSIONS))
    chain = arc(random, query, along, np.linspace(0, 1, 60))
    cluster = arc(random, query, aside, np.full(60, 0.7))
    expanded = expand(chain[:1], 0.5, np.vstack([chain[1:], cluster]), Tuning())
    far, other = arc(random, query, along, [0.8]), arc(random, query, aside, [0.7])
    assert far @ expanded.unexpanded_probe < other @ expanded.unexpanded_probe
    scores = Unlabelled(expanded, Tuning()).scores
    assert scores(far) > scores(other)


def test_a_query_with_no_neighbours_stays_itself():
    example = unit_views(np.random.default_rng(0).standard_normal((1, DIMENSIONS), np.float32))
    expanded = expand(example, 0.5, example[:0], Tuning())
    np.testing.assert_allclose(expanded.vector, example[0], atol=1e-6)
