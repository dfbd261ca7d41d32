import tracemalloc

import numpy as np
import openslide
import pytest
import tifffile

from cbir_ray.errors import DamagedError, UnsupportedError
from cbir_ray.models.base import Region
from cbir_ray.slides import TileCache, encode_image, open_slide
from tests.slides.files import (
    APERIO,
    LABEL,
    difference,
    empty_tile,
    reduced,
    spoil_tile,
    tissue,
    whole,
    write_svs,
)

PIXELS = tissue()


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
    [
        ("0.2498", 0.2498),
        ("0,5", 0.5),
        ("2.5e-01", 0.25),
        (".25", 0.25),
        ("1000", None),
        ("0.005", None),
        ("", None),
    ],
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
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "micrometer"}}, 0.5),
        ({"resolution": (2000, 2000), "imagej": True, "metadata": {"unit": "Millimetres"}}, 0.5),
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "pixel"}}, None),
        ({"description": "Aperio Image Library\n|MPP=0.25|AppMag=40", "metadata": None}, 0.25),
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
    empty_tile(path, 0)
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


@pytest.mark.parametrize(("has_thumbnail", "subfiletype"), [(True, 1), (False, 0), (False, 1)])
def test_an_svs_has_all_of_openslides_levels(tmp_path, has_thumbnail, subfiletype):
    path, options = tmp_path / "a.svs", {"description": APERIO, "metadata": None}
    marked = {factor: np.full_like(reduced(PIXELS, factor), 10 * factor) for factor in (2, 4, 8)}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(PIXELS, tile=(128, 128), **options)
        if has_thumbnail:
            tiff.write(reduced(PIXELS, 16), **options)
        for level in marked.values():
            tiff.write(level, tile=(128, 128), subfiletype=subfiletype, **options)
    slide = open_slide(path)
    assert openslide.OpenSlide(path).level_downsamples == (1, *marked)
    for level in marked.values():
        assert np.array_equal(slide.read(slide.bounds, level.shape[1::-1]), level)


@pytest.mark.parametrize("spoil", [empty_tile, spoil_tile])
def test_a_damaged_tile_of_a_reduced_level_is_drawn_from_a_finer_one(tmp_path, spoil):
    pixels = tissue(1100, 1100)
    path = write_svs(tmp_path / "a.svs", pixels, factors=(2, 4))
    sound = open_slide(path)
    expected = [sound.read(sound.bounds, (side, side)) for side in (275, 110)]
    spoil(path, 0, page=2)
    spoil(path, 0, page=3)
    slide = open_slide(path)
    for view in expected:
        assert difference(slide.read(slide.bounds, view.shape[:2]), view) < 2
    assert slide.damaged_tiles == 2


def test_one_empty_edge_tile_makes_an_svs_levels_whole_edge_suspect(tmp_path):
    pixels = tissue(600, 600)
    level = reduced(pixels, 2)
    wrong = level.copy()
    wrong[256:] = wrong[:, 256:] = 0
    options = {"tile": (128, 128), "compression": "zlib", "description": APERIO, "metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        tiff.write(pixels, **options)
        tiff.write(wrong, **options)
    empty_tile(tmp_path / "a.svs", 2, page=1)
    slide = open_slide(tmp_path / "a.svs")
    assert np.array_equal(slide.read(slide.bounds, (300, 300)), level)


def test_probing_finds_damage_on_a_level_that_was_not_read(tmp_path):
    path = write_svs(tmp_path / "a.svs", PIXELS)
    spoil_tile(path, 19)
    slide = open_slide(path)
    slide.read(slide.bounds, (160, 128))
    assert slide.damaged_tiles == 0
    slide.probe_tiles()
    assert slide.damaged_tiles == 1
