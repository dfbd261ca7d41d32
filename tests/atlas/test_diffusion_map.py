import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from cbir_ray.atlas.diffusion_map import embed
from cbir_ray.atlas.signature import signature


def cloud(count):
    return (np.random.default_rng(0).normal(size=(count, 4)) * [4, 2.5, 1, 0.2]).astype("f4")


@pytest.mark.parametrize("count", [40, 300])
def test_map_holds_the_eigenvectors_of_the_row_normalised_kernel(count):
    distances = pdist(cloud(count), "sqeuclidean")
    kernel = np.exp(-squareform(distances) / np.median(distances))
    values, vectors = np.linalg.eig(kernel / kernel.sum(axis=1, keepdims=True))
    wanted = np.argsort(-values.real)[1:4]

    fitted, places = embed(cloud(count), "euclidean")

    assert fitted.epsilon == pytest.approx(np.median(distances), rel=1e-4)
    np.testing.assert_allclose(fitted.eigenvalues, values.real[wanted], rtol=1e-4)
    cosines = (vectors.real[:, wanted] * places).sum(axis=0) / np.linalg.norm(places, axis=0)
    np.testing.assert_allclose(np.abs(cosines), 1, atol=1e-4)


def test_patches_that_darken_steadily_are_recovered_in_order():
    rng = np.random.default_rng(0)
    levels = rng.permutation(np.linspace(70, 190, 40))
    noise = rng.normal(0, 15, (64, 64, 3))
    patches = [(noise + np.array([20, -10, 5]) + level).clip(0, 255) for level in levels]
    _, places = embed(np.array([signature(p.astype("u1")) for p in patches]), "kullback-leibler")
    assert abs(spearmanr(levels, places[:, 0]).statistic) > 0.99


@pytest.mark.parametrize("landmarks", [1000, 100])
def test_a_helix_is_recovered_in_order_with_or_without_nystrom(landmarks):
    turn = np.random.default_rng(0).uniform(0, 12, 1000)
    helix = np.column_stack([np.cos(turn), np.sin(turn), 1.5 * turn]).astype("f4")
    fitted, places = embed(helix, "euclidean", landmarks=landmarks)
    assert len(fitted.landmarks) == landmarks
    assert abs(spearmanr(turn, places[:, 0]).statistic) > 0.999


def test_a_known_patch_is_placed_where_it_already_lies():
    fitted, places = embed(cloud(60), "euclidean")
    np.testing.assert_allclose(fitted.place(cloud(60)), places, atol=1e-3)


def test_a_very_distant_patch_is_placed_too():
    fitted, _ = embed(cloud(60), "euclidean")
    assert np.isfinite(fitted.place(np.full((1, 4), 1e4, "f4"))).all()


@pytest.mark.parametrize(("white", "black"), [(1, 0), (2, 0), (300, 0), (1, 1), (299, 1)])
def test_blank_patches_never_give_nan(white, black):
    blanks = [signature(np.full((4, 4, 3), level, np.uint8)) for level in (255, 0)]
    signatures = np.repeat(blanks, [white, black], axis=0)
    fitted, places = embed(signatures, "kullback-leibler")
    assert places.shape == (white + black, 3)
    assert np.isfinite(places).all()
    assert np.isfinite(fitted.place(np.array(blanks))).all()
    assert np.ptp(places[:white], axis=0).max() < 1e-2
