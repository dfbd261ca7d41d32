import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.features.recipe import CELL, CHANNELS, RINGS
from cbir_ray.features.rings import ring_map
from cbir_ray.slides import Mask
from cbir_ray.store.maps import Maps, MapsWriter

ROWS, COLUMNS = 21, 27
VALUES = np.random.default_rng(0).integers(16, size=(ROWS, COLUMNS, CHANNELS), dtype=np.uint8)


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """One level of one pixel to a cell, with its last tile not stored."""
    file, keep = io.BytesIO(), np.ones((3, 4), bool)
    keep[-1, -1] = False
    writer = MapsWriter(file, COLUMNS, ROWS, [1 / CELL])
    writer.add(0, 0, 0, VALUES[..., :64] | VALUES[..., 64:] << 4, keep)
    writer.finish(Mask(np.ones((1, 1), bool), 32.0))
    path = tmp_path_factory.mktemp("maps") / "maps"
    path.write_bytes(file.getvalue())
    return Maps(path)


@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 14), st.integers(1, 10))
def test_ring_means_agree_with_counting_fine_samples(maps, x, y, width, height):
    fine = 2 * RINGS
    enlarged = VALUES[..., ::37].repeat(fine, axis=0).repeat(fine, axis=1) - 7.5
    window = enlarged[2 * y :, 2 * x :][: height * fine, : width * fine]
    rings = ring_map(width * fine, height * fine, RINGS)
    box = np.array([[2 * x / fine, 2 * y / fine, width, height]])
    (means,), (stored,) = maps.pool(box, np.zeros(1, np.int64))
    plain = [window[rings == ring].mean(axis=0) for ring in range(RINGS)]
    np.testing.assert_allclose(means[:, ::37], plain, atol=1e-3)
    assert stored == pytest.approx(1, abs=1e-4)


def test_cells_that_are_not_stored_or_off_the_slide_do_not_count(maps):
    boxes = np.array([(22, 16, 4, 4), (-4, 0, 8, 8), (90, 90, 4, 4)], np.float64)
    means, stored = maps.pool(boxes, np.zeros(3, np.int64), rings=1)
    np.testing.assert_allclose(stored, [0.5, 0.5, 0])
    np.testing.assert_allclose(means[0, 0], VALUES[16:20, 22:24].mean((0, 1)) - 7.5, atol=1e-4)
    assert not means[2].any()
