import numpy as np
import pytest

from cbir_ray.encoders.geometry import APPEARANCE, CHANNELS, RINGS, SHAPE
from cbir_ray.encoders.spec import Group, Recipe
from cbir_ray.index.basis import MIDDLE, Basis, packed
from cbir_ray.index.space import Space, similarities
from cbir_ray.index.tuning import Tuning

FIXED = Recipe(
    "tissue", (Group("layout", 48, 1, 0, (2.0,) * 48), Group("tissue", 80, 0, 1, (5.0,) * 80))
)


@pytest.fixture(scope="module")
def fitted():
    stored = np.random.default_rng(0).standard_normal((2000, RINGS, CHANNELS), np.float32)
    basis = Basis.fixed(FIXED)
    return *Space.fit(FIXED, Tuning(), [(basis, stored)]), basis.restore(stored)


def test_a_description_is_embedded_where_its_stored_window_is(fitted):
    space, vectors, rings = fitted
    np.testing.assert_allclose(space.embed(rings[:50]), vectors[:50], atol=1e-3)
    for view in (SHAPE, APPEARANCE):
        np.testing.assert_allclose(np.linalg.norm(vectors[:, view], axis=1), 1, atol=1e-5)


def test_each_view_sees_only_its_own_maps(fitted):
    space, _, rings = fitted
    mixed = np.concatenate([rings[:1, :, :48], rings[1:2, :, 48:]], axis=2)
    vectors, both = space.embed(rings[:2]), space.embed(mixed)
    assert similarities(both, vectors, 0)[0] == pytest.approx([1, 0], abs=0.35)
    assert similarities(both, vectors, 1)[0] == pytest.approx([0, 1], abs=0.35)


def test_random_windows_are_about_one_apart(fitted):
    space, _, rings = fitted
    points = space.unwhitened(rings)
    assert np.linalg.norm(points[1:] - points[:-1], axis=1).mean() == pytest.approx(1, rel=0.05)


def test_a_fitted_basis_keeps_what_varies_and_drops_what_disturbances_move():
    random, recipe = np.random.default_rng(0), Recipe("tissue", (Group("network", 2, 1, 1),))
    spread = np.array([4, 3, 2, 0.1], np.float32)
    samples = [{"network": spread * random.standard_normal((8, 8, 4), "f4")} for _ in range(20)]
    moves = [{"network": np.float32([9, 0.1, 0.1, 0.1]) * random.standard_normal((99, 4), "f4")}]
    basis = Basis.fit(recipe, samples, moves)
    values = samples[0]["network"].reshape(-1, 4)
    errors = (basis.restore(basis.reduce(values)) - values).std(axis=0) / spread
    assert errors[1] < 0.2
    assert errors[2] < 0.3 < 0.8 < errors[0]


def test_packing_rounds_to_the_nearest_of_sixteen_levels():
    values = np.linspace(-9, 9, CHANNELS, dtype=np.float32)
    pairs = packed(values)
    levels = np.r_[pairs & 15, pairs >> 4] - MIDDLE
    assert np.abs(levels - values.clip(-MIDDLE, MIDDLE)).max() <= 0.5
