import numpy as np

from cbir_ray.encoders.geometry import APPEARANCE, DIMENSIONS, SHAPE
from cbir_ray.index.space import unit_views
from cbir_ray.index.tuning import Tuning
from cbir_ray.search.expand import Expanded
from cbir_ray.sessions.model import learn


def around(random, centre, count, noise=1.5):
    return unit_views((centre + noise * random.standard_normal((count, DIMENSIONS))).astype("f4"))


def trained(view, seed=0):
    """Right and wrong places differ in one view only."""
    random = np.random.default_rng(seed)
    right = random.standard_normal(DIMENSIONS)
    wrong = right.copy()
    wrong[view] += random.standard_normal(DIMENSIONS)[view] * 1.2
    example = around(random, right, 1)
    vectors = np.vstack([around(random, right, 15), around(random, wrong, 15)])
    query = Expanded(example, 0.3, example, np.ones(1, "f4"))
    model = learn(query, vectors, np.arange(30) < 15, around(random, 0, 99), Tuning())
    return model, around(random, right, 200), around(random, wrong, 200)


def test_it_learns_whichever_view_tells_right_from_wrong():
    for view in (SHAPE, APPEARANCE):
        model, right, wrong = trained(view)
        assert np.greater.outer(model.scores(right), model.scores(wrong)).mean() > 0.95
        assert np.greater.outer(right @ model.probe, wrong @ model.probe).mean() > 0.85


def test_held_out_scores_are_like_those_of_new_places():
    model, right, _ = trained(SHAPE)
    assert abs(model.held_out[:15].mean() - model.scores(right).mean()) < 0.06
