import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.encoders.geometry import CHANNELS, CONTEXT, RINGS, STRIDE
from cbir_ray.index.description import rings_of, with_context
from cbir_ray.index.maps import MapsWriter, read_maps
from cbir_ray.index.pooling import BLENDED
from cbir_ray.index.rings import ring_map
from cbir_ray.models.base import Region
from cbir_ray.slides import Mask

ROWS, COLUMNS = 21, 27
VALUES = np.random.default_rng(0).integers(16, size=(ROWS, COLUMNS, CHANNELS), dtype=np.uint8)


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """One level of one pixel to a cell, with its last tile not stored."""
    file, keep = io.BytesIO(), np.ones((3, 4), bool)
    keep[-1, -1] = False
    writer = MapsWriter(file, COLUMNS, ROWS, [1 / STRIDE])
    writer.add(0, 0, 0, VALUES[..., :64] | VALUES[..., 64:] << 4, keep)
    writer.finish(Mask(np.ones((1, 1), bool), 32.0))
    path = tmp_path_factory.mktemp("maps") / "maps"
    path.write_bytes(file.getvalue())
    return read_maps(path)


@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 14), st.integers(1, 10))
def test_ring_means_agree_with_counting_fine_samples(maps, x, y, width, height):
    fine = 2 * RINGS
    enlarged = VALUES[..., ::37].repeat(fine, axis=0).repeat(fine, axis=1) - 7.5
    window = enlarged[2 * y :, 2 * x :][: height * fine, : width * fine]
    rings = ring_map(width * fine, height * fine, RINGS)
    box = np.array([[2 * x / fine, 2 * y / fine, width, height]])
    (means,) = maps.pool(with_context(box, 1 / CONTEXT), np.zeros(1, np.int64))
    plain = [window[rings == ring].mean(axis=0) for ring in range(RINGS)]
    np.testing.assert_allclose(means[:, ::37], plain, atol=1e-3)


def test_cells_that_are_not_stored_or_off_the_slide_do_not_count(maps):
    windows = np.array([(20, 12, 8, 8), (90, 90, 4, 4)], np.float64)
    means = maps.pool(with_context(windows, 1 / CONTEXT), np.zeros(2, np.int64))
    centre = [VALUES[15, 23], VALUES[15, 24], VALUES[16, 23]]
    np.testing.assert_allclose(means[0, 0], np.mean(centre, axis=0) - 7.5, atol=1e-3)
    assert not means[1].any()
    assert maps.parts(Region.of(23, 16, 4, 4)) is None


def test_a_hit_is_measured_as_it_would_be_described(kidneys):
    archive, region = kidneys.backend.archive, Region.of(300, 280, 210, 170)
    maps = read_maps(archive.files.path(archive.snapshot().slide("k0").maps))
    box = np.array([region.box], np.float64)
    blended, finest, next_up = maps.pool(box.repeat(3, axis=0), np.array([BLENDED, 0, 1]))
    np.testing.assert_allclose(blended, rings_of(maps.parts(region)), atol=1e-2)
    assert min(np.abs(blended - level).max() for level in (finest, next_up)) > 0.2
