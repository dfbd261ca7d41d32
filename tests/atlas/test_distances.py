import numpy as np
from scipy.spatial.distance import cdist

from cbir_ray.atlas.distances import Distances, positive
from cbir_ray.atlas.signature import signature


def signatures(count):
    rng = np.random.default_rng(0)
    patches = [rng.beta(*rng.uniform(0.5, 6, (2, 3)), (20, 20, 3)) * 255 for _ in range(count)]
    flat = [np.full((20, 20, 3), level) for level in (0, 255)]
    return np.array([signature(patch.astype(np.uint8)) for patch in patches + flat])


def sixty_five_distances(first, second):
    distances = []
    for p, q in zip(first.reshape(5, 202), second.reshape(5, 202), strict=True):
        terms = (p - q) * np.log(p / q)
        distances += [*terms[:192].reshape(3, 64).mean(axis=1), *terms[192:]]
    assert len(distances) == 65
    return distances


def test_distance_is_the_sum_of_65_symmetric_kullback_leibler_distances():
    found = signatures(8)
    values = positive(found).astype(float)
    plain = [[sum(sixty_five_distances(p, q)) for q in values] for p in values]
    distances = Distances(found, "kullback-leibler")
    np.testing.assert_allclose(distances.within(), plain, rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(next(distances.to(found[:3])), plain[:3], rtol=1e-4, atol=1e-3)


def test_every_value_gets_a_logarithm():
    speck = np.full((100, 100, 3), 255, np.uint8)
    speck[0, 0] = 0
    assert (positive(np.vstack([signatures(2), signature(speck)])) > 0).all()


def test_euclidean_distances_are_squared_and_come_in_bounded_blocks():
    points = np.random.default_rng(0).normal(100, 1, (5000, 4)).astype(np.float32)
    blocks = list(Distances(points[:9], "euclidean").to(points))
    assert len(blocks) > 1
    plain = cdist(points, points[:9], "sqeuclidean")
    np.testing.assert_allclose(np.vstack(blocks), plain, atol=1e-3)
