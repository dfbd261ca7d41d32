import tracemalloc

import numpy as np
import openslide
import pytest
import tifffile

from cbir_ray.errors import DamagedError, UnsupportedError
from cbir_ray.models.base import Region
from cbir_ray.slides import TileCache, encode_image, open_slide
from tests.slides.files import LABEL, difference, reduced, spoil_tile, tissue, write_svs

PIXELS = tissue()


def whole(path):
    with open_slide(path) as slide:
        return slide.read(slide.bounds)


def by_openslide(path):
    with openslide.OpenSlide(path) as slide:
        return np.asarray(slide.read_region((0, 0), 0, slide.dimensions))[..., :3]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"photometric": "rgb", "compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)},
        {"compression": "lzw"},
        {"compression": 33005},
    ],
)
def test_svs_gives_openslides_pixels(tmp_path, options):
    path = write_svs(tmp_path / "a.svs", tissue(650, 500), **options)
    assert np.array_equal(whole(path), by_openslide(path))


def test_aperios_ycbcr_jpeg_2000_gives_openslides_pixels(tmp_path):
    path = write_svs(tmp_path / "a.svs", PIXELS, compression=33003, compressionargs={"mct": False})
    assert difference(whole(path), by_openslide(path)) < 1


@pytest.mark.parametrize(
    ("name", "mpp", "tolerance"),
    [
        ("cmu_small_region.svs", 0.499, 0),
        ("cmu_dicom", 0.499, 0),
        ("cmu_jpeg2000.tiff", None, 1),
        ("cmu_wrong_scale.tiff", None, 4),
    ],
)
def test_real_files_give_the_svss_pixels(real_data, name, mpp, tolerance):
    path = real_data / "slides" / name
    expected = by_openslide(real_data / "slides/cmu_small_region.svs")
    assert difference(whole(path), expected) <= tolerance
    assert open_slide(path).mpp == pytest.approx(mpp)


@pytest.mark.parametrize(
    ("stated", "mpp"),
    [("0.2498", 0.2498), ("0,5", 0.5), ("1000", None), ("0.005", None), ("", None)],
)
def test_only_a_credible_scale_counts(tmp_path, stated, mpp):
    assert open_slide(write_svs(tmp_path / "a.svs", PIXELS, stated)).mpp == mpp


@pytest.mark.parametrize(
    ("options", "mpp"),
    [
        ({"resolution": (40000, 40000), "resolutionunit": "centimeter"}, 0.25),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (10, 10), "resolutionunit": "centimeter"}, None),
        ({"resolution": (40000, 10000), "resolutionunit": "centimeter"}, None),
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "micron"}}, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}}, 0.25),
        ({}, None),
    ],
)
def test_scale_comes_from_tags(tmp_path, options, mpp):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **options)
    assert open_slide(tmp_path / "a.tif").mpp == pytest.approx(mpp)


@pytest.mark.parametrize("layout", ["samples", "planes", "channels"])
def test_ome_pyramid_is_read_without_its_label(tmp_path, layout):
    def arranged(pixels):
        return pixels if layout == "samples" else pixels.transpose(2, 0, 1)

    options = {
        "samples": {"photometric": "rgb"},
        "planes": {"photometric": "rgb", "planarconfig": "separate"},
        "channels": {"photometric": "minisblack"},
    }[layout] | {"tile": (128, 128), "compression": "zlib"}
    axes = {"samples": "YXS", "planes": "SYX", "channels": "CYX"}[layout]
    marked = 255 - reduced(PIXELS, 4)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(LABEL, metadata={"Name": "label"})
        metadata = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
        tiff.write(arranged(PIXELS), subifds=1, metadata=metadata, **options)
        tiff.write(arranged(marked), subfiletype=1, **options)
    slide = open_slide(tmp_path / "a.ome.tif")
    assert slide.mpp == 0.5
    assert np.array_equal(slide.read(slide.bounds), PIXELS)
    assert np.array_equal(slide.read(slide.bounds, (160, 128)), marked)


def test_levels_stored_as_separate_images_are_found(tmp_path):
    marked = 255 - reduced(PIXELS, 8)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(PIXELS, tile=(128, 128))
        tiff.write(marked, tile=(128, 128))
    slide = open_slide(tmp_path / "a.tif")
    assert np.array_equal(slide.read(slide.bounds, (80, 64)), marked)


def test_fluorescence_is_refused_by_name(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((5, 64, 64), "u2"), metadata={"axes": "CYX"})
    with pytest.raises(UnsupportedError, match="5 channels"):
        open_slide(tmp_path / "a.ome.tif")


def test_label_and_vendor_properties_never_come_out(tmp_path, caplog):
    caplog.set_level("DEBUG")
    slide = open_slide(write_svs(tmp_path / "a.svs", PIXELS))
    assert (slide.width, slide.height) == (640, 512)
    for side in (700, 160, 80, 10):
        assert slide.read(slide.bounds, (side, side))[..., 0].min() > 50
    assert "Secret" not in repr(vars(slide)) + caplog.text


@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_a_corrupt_tile_is_skipped_and_counted_once(tmp_path, compression):
    path = write_svs(tmp_path / "a.svs", PIXELS, compression=compression)
    expected = whole(path)
    expected[128:256, 128:256] = 255
    spoil_tile(path, 6)
    slide = open_slide(path)
    assert np.array_equal(slide.read(slide.bounds), expected)
    slide.read(slide.bounds, (320, 256))
    assert slide.damaged_tiles == 1


def test_a_tile_of_no_length_is_skipped_and_counted(tmp_path):
    path = write_svs(tmp_path / "a.svs", PIXELS)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tag = tiff.pages[0].tags["TileByteCounts"]
        tag.overwrite((0, *tag.value[1:]))
    slide = open_slide(path)
    pixels = slide.read(slide.bounds)
    assert (pixels[:128, :128] == 255).all()
    assert difference(pixels[128:], PIXELS[128:]) < 4
    assert slide.damaged_tiles == 1


@pytest.mark.parametrize("kept", [6, 100, 30_000])
def test_a_file_cut_short_is_damaged(tmp_path, kept):
    path = write_svs(tmp_path / "a.svs", PIXELS)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DamagedError, match=r"a\.svs .*cut short"):
        open_slide(path)


@pytest.mark.parametrize("tiled", [True, False])
def test_one_level_100_000_px_wide_is_reduced_in_bounded_memory(tmp_path, tiled):
    path, shape = tmp_path / "wide.tif", (2560, 100_352, 3)
    if tiled:
        tiles = iter([encode_image(np.zeros((512, 512, 3), np.uint8), "jpeg")] * 980)
        options = {"compression": "jpeg", "photometric": "ycbcr", "subsampling": (1, 1)}
        tifffile.imwrite(path, tiles, shape=shape, dtype="u1", tile=(512, 512), **options)
    else:
        tifffile.imwrite(path, shape=shape, dtype="u1", photometric="rgb")
    slide = open_slide(path, TileCache(2**20))
    tracemalloc.start()
    overview = slide.read(Region.of(0, 0, 100_352, 5120), (1568, 80))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (overview[:40] == 0).all()
    assert (overview[40:] == 255).all()
    assert peak < 50e6
