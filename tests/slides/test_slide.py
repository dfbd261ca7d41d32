from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.errors import TooLargeError
from cbir_ray.models.base import Region
from cbir_ray.slides import TileCache, open_slide
from cbir_ray.slides import slide as slide_module
from tests.slides.files import difference, reduced, tissue, write_svs

PIXELS = tissue(1024, 768)
PADDED = np.pad(PIXELS, ((1000, 1000), (1000, 1000), (0, 0)), constant_values=255)
REGIONS = st.builds(Region.of, *[st.integers(-500, 1100)] * 2, *[st.integers(1, 600)] * 2)


def expected(region):
    return PADDED[1000 + region.y :, 1000 + region.x :][: region.height, : region.width]


@pytest.fixture(scope="module")
def lossless(tmp_path_factory):
    return open_slide(write_svs(tmp_path_factory.mktemp("a") / "a.svs", PIXELS, compression="zlib"))


@given(REGIONS)
def test_any_region_is_exact_and_white_outside(lossless, region):
    assert np.array_equal(lossless.read(region), expected(region))


@given(REGIONS, st.tuples(st.integers(1, 300), st.integers(1, 300)))
def test_any_size_can_be_asked_for(lossless, region, size):
    pixels = lossless.read(region, size)
    assert (pixels.shape, pixels.dtype) == ((size[1], size[0], 3), np.uint8)


@pytest.mark.parametrize("factor", [2, 3, 4, 8, 16])
@pytest.mark.parametrize("factors", [(), (4,)])
def test_every_reduction_shows_the_same_place(tmp_path, factor, factors):
    slide = open_slide(write_svs(tmp_path / "a.svs", PIXELS, factors=factors))
    region = Region.of(-96, 48, 768, 576)
    pixels = slide.read(region, (768 // factor, 576 // factor))
    assert difference(pixels, reduced(expected(region), factor)) < 5


def test_20x_and_40x_agree_at_one_micron_per_pixel(tmp_path):
    doubled = cv2.resize(PIXELS, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    views = []
    for pixels, mpp in ((PIXELS, "0.5"), (doubled, "0.25")):
        slide = open_slide(write_svs(tmp_path / f"{mpp}.svs", pixels, mpp, factors=(16,)))
        place = Region.of(*(np.array([100, 50, 300, 200]) / slide.mpp))
        views.append(slide.read(place, (300, 200)))
    assert difference(*views) < 3


def test_a_level_just_past_the_wanted_one_is_used_with_its_exact_factor(tmp_path):
    level = np.zeros((64, 1000, 3), np.uint8)
    level[:, 900:] = 200
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(np.full((260, 4060, 3), 99, np.uint8), tile=(128, 128))
        tiff.write(level, tile=(128, 128))
    edge = round(900 * 4.06)
    row = open_slide(tmp_path / "a.tif").read(Region.of(edge - 40, 0, 80, 80), (20, 20))[0, :, 0]
    assert row.tolist() == [0] * 10 + [200] * 10


def test_reducing_block_by_block_equals_reducing_at_once(lossless, monkeypatch):
    region = Region.of(-90, -30, 1200, 900)
    at_once = lossless.read(region, (400, 300))
    monkeypatch.setattr(slide_module, "_PIXELS_AT_ONCE", 1000)
    monkeypatch.setattr(slide_module, "_BLOCK", 100)
    assert np.array_equal(lossless.read(region, (400, 300)), at_once)


def test_a_vast_region_is_refused_before_memory_is_spent(lossless):
    vast = Region.of(0, 0, 2**31 - 1, 2**31 - 1)
    for size in (None, (1, 1)):
        with pytest.raises(TooLargeError, match="megapixels"):
            lossless.read(vast, size)


def test_threads_read_the_same_pixels(tmp_path):
    slide = open_slide(write_svs(tmp_path / "a.svs", PIXELS, compression="zlib"), TileCache(10**5))
    regions = [Region.of(7 * n, 5 * n, 300, 300) for n in range(60)]
    with ThreadPoolExecutor(6) as threads:
        for region, pixels in zip(regions, threads.map(slide.read, regions), strict=True):
            assert np.array_equal(pixels, expected(region))


def test_changing_what_was_read_does_not_change_the_cache(lossless):
    region = Region.of(0, 0, 128, 128)
    lossless.read(region)[:] = 0
    assert np.array_equal(lossless.read(region), expected(region))
