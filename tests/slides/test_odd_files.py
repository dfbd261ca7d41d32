"""Files made from real slides, in the layouts that other tools were reported to misread."""

import numpy as np
import openslide
import pytest

from cbir_ray.models.base import Region
from cbir_ray.slides import open_slide
from tests.slides.files import difference, reduced, whole


@pytest.fixture(scope="module")
def odd(real_data):
    return real_data / "odd-files"


def test_aperios_subsampled_jpeg_2000_gives_openslides_pixels(odd):
    path = odd / "aperio-33003-subsampled.svs"
    expected = np.asarray(openslide.OpenSlide(path).read_region((0, 0), 0, (512, 512)))[..., :3]
    assert difference(whole(path), expected) < 1
    assert whole(path)[10, 10].tolist() == [242, 242, 242]


@pytest.mark.parametrize(
    ("name", "mean", "mpp"),
    [
        ("bioformats-33003-rgb.ome.tif", (192, 157, 182), 0.5),
        ("dicom-rgb-holding-ycbcr", (172, 136, 165), 0.499),
        ("dicom-ybr-ict-no-mct", (172, 136, 165), 0.499),
        ("dicom-no-imagetype", (172, 136, 165), 0.499),
        ("imagej-micrometer.tif", (207, 177, 196), 0.5),
        ("case1.ome.zarr", (229, 213, 221), 0.5),
    ],
)
def test_colours_and_scale(odd, name, mean, mpp):
    assert whole(odd / name).mean(axis=(0, 1)) == pytest.approx(mean, abs=1.5)
    assert open_slide(odd / name).mpp == pytest.approx(mpp)


@pytest.mark.parametrize("name", ["dicom-padded-level", "dicom-level-of-a-third"])
@pytest.mark.parametrize("factor", [1, 3, 4, 10])
def test_the_dark_spot_is_in_its_place_on_every_level(odd, name, factor):
    pixels = open_slide(odd / name).read(
        Region.of(0, 0, 2100, 1980), (2100 // factor, 1980 // factor)
    )
    spot = (np.argwhere(pixels[..., 0] < 128).mean(axis=0) + 0.5) * factor
    assert spot == pytest.approx((1800, 1800), abs=factor + 1)


def test_bad_edge_tiles_are_drawn_from_the_finer_level(odd):
    slide = open_slide(odd / "aperio-bad-edge-tiles.svs")
    assert (
        difference(slide.read(slide.bounds, (325, 600)), reduced(slide.read(slide.bounds), 4)) < 4
    )
