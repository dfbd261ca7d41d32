import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.index.rings import ring_map
from cbir_ray.paper import hah, integral_histogram

sides = st.integers(3, 30)


def image(seed, width, height, levels=256):
    return np.random.default_rng(seed).integers(256 - levels, 256, (height, width, 3), np.uint8)


def plain_hah(pixels, rings):
    ring = ring_map(pixels.shape[1], pixels.shape[0], rings)
    return np.array(
        [
            np.bincount(pixels[ring == k, channel], minlength=256) / max((ring == k).sum(), 1)
            for k in range(rings)
            for channel in range(3)
        ]
    ).reshape(rings, -1)


def check_both_routes(pixels, query, width, height, rings, xs, ys):
    shape, counts = hah.layout(width, height, rings), hah.count_segments(query, rings).sum(axis=1)
    corners = np.array([(x, y) for y in ys for x in xs])
    wanted = np.ones((len(ys), len(xs)), bool)
    swept = integral_histogram.ring_distances(pixels, xs, ys, wanted, shape, counts, np.inf)
    plain = [
        np.square(plain_hah(pixels[y : y + height, x : x + width], rings) - plain_hah(query, rings))
        for x, y in corners
    ]
    assert np.allclose(swept.reshape(-1, rings), np.sum(plain, axis=2).cumsum(axis=1))
    direct = hah.part_distances(pixels, corners, shape.rings, 0, counts)
    assert np.array_equal(swept[..., -1].ravel(), direct)


@given(sides, sides, st.integers(2, 15))
def test_the_vector_is_768_bins_for_each_ring(width, height, rings):
    pixels = image(0, width, height)
    assert np.allclose(hah.describe(pixels, rings), plain_hah(pixels, rings).ravel())


@given(st.integers(0, 99), sides, sides, st.integers(2, 15))
def test_the_sweep_and_direct_counting_give_the_plain_distance(seed, width, height, rings):
    random = np.random.default_rng(seed)
    xs, ys = (np.unique([0, *random.integers(0, 12, 2), 11]) for _ in "xy")
    pixels, query = image(seed, width + 11, height + 11, 9), image(seed + 1, 17, 12, 9)
    check_both_routes(pixels, query, width, height, rings, xs, ys)


def test_counts_at_and_past_sixteen_bits_do_not_overflow():
    corners = np.array([0, 150, 300])
    for side in (208, 210, 420):
        white = np.full((side + 300, side + 300, 3), 255, np.uint8)
        check_both_routes(white, image(0, side, side, 2), side, side, 2, corners, corners)
        check_both_routes(white, white[:side, :side], side, side, 2, corners[:1], corners[:1])


def test_rings_tell_apart_patches_with_the_same_histogram():
    dark_inside = np.repeat(np.where(ring_map(40, 40, 2) == 0, 0, 200)[..., None], 3, 2)
    dark_corner = np.roll(dark_inside, (10, 10), (0, 1))
    one, other = (hah.describe(p.astype(np.uint8), 2) for p in (dark_inside, dark_corner))
    assert np.linalg.norm(one - other) > 1
