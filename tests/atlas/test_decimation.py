import numpy as np
import pytest

from cbir_ray.atlas.decimation import decimate


def test_picks_along_a_curve_are_evenly_spaced():
    order = np.random.default_rng(0).permutation(500)
    arc = np.column_stack([np.cos(order / 500), np.sin(order / 500)]).astype("f4")
    picks = np.sort(order[decimate(arc, "euclidean", 5)])
    np.testing.assert_allclose(picks, [50, 150, 250, 350, 450], atol=25)


def test_picks_cover_a_cloud_better_than_random_ones():
    rng = np.random.default_rng(0)
    cloud = rng.uniform(size=(600, 2)).astype("f4")

    def gap(picks):
        return np.linalg.norm(cloud[:, None] - cloud[picks], axis=2).min(axis=1).mean()

    chances = [gap(rng.choice(600, 20, replace=False)) for _ in range(20)]
    assert gap(decimate(cloud, "euclidean", 20)) < min(chances)


@pytest.mark.parametrize(("count", "keep"), [(3, 10), (11, 10), (30, 7), (5, 1)])
def test_picks_are_distinct_even_among_identical_patches(count, keep):
    picks = decimate(np.ones((count, 4), "f4"), "euclidean", keep)
    assert len(set(picks)) == len(picks) == min(count, keep)
