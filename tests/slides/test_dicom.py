import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from imagecodecs import jpeg2k_encode, jpeg8_encode
from pydicom import dcmread, uid

from cbir_ray.errors import DamagedError, UnsupportedError
from cbir_ray.models.base import Region
from cbir_ray.slides import SlidePool, TileCache, find_sources, open_slide, stamp
from tests.slides.files import (
    dicom_instance,
    difference,
    jpeg_2000_422,
    reduced,
    tissue,
    whole,
    write_dicom,
    ycbcr,
)

PIXELS = tissue(600, 400)


@pytest.fixture
def folder(tmp_path):
    return write_dicom(tmp_path / "case [1]", PIXELS)


def test_a_folder_opens_as_its_pyramid(folder):
    slide = open_slide(folder)
    assert slide.mpp == pytest.approx(0.5)
    assert difference(slide.read(slide.bounds), PIXELS) < 3
    assert difference(slide.read(slide.bounds, (300, 200)), reduced(PIXELS, 2)) < 4


def test_a_folder_and_its_files_are_one_slide(folder):
    sources, failures = find_sources([folder.parent, *folder.iterdir()])
    assert ([(source.id, source.path) for source in sources], failures) == (
        [("case [1]", folder)],
        [],
    )


def test_files_with_no_suffix_are_known_by_their_content(folder):
    for file in list(folder.iterdir()):
        file.rename(file.with_suffix(""))
    assert open_slide(find_sources([folder.parent])[0][0].path).width == 600


def test_two_series_in_one_folder_are_two_slides(folder):
    write_dicom(folder, tissue(256, 256), "other")
    widths = {source.id: open_slide(source.path).width for source in find_sources([folder])[0]}
    assert widths == {"slide0": 600, "other0": 256}


def test_the_label_alone_is_not_a_slide(folder):
    with pytest.raises(UnsupportedError, match="no DICOM whole-slide image"):
        open_slide(folder / "slide2.dcm")


@pytest.mark.parametrize("kept", [50, 200, 420, 1000, 20_000])
def test_a_broken_finest_level_is_never_replaced_by_the_next(folder, kept):
    finest = folder / "slide0.dcm"
    finest.write_bytes(finest.read_bytes()[:kept])
    with pytest.raises(DamagedError, match=r"slide0\.dcm"):
        open_slide(folder)


def write_levels(folder, *levels):
    series = uid.generate_uid()
    for number, (pixels, spacing) in enumerate(levels):
        instance = dicom_instance(series, "VOLUME", pixels, spacing)
        instance.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    return open_slide(folder)


def unmarked_rgb_jpeg(tile):
    """As Aperio writes it: no marker, and components that are numbered and not named."""
    jpeg = jpeg8_encode(
        tile, level=95, colorspace="ycbcr", outcolorspace="ycbcr", subsampling="444"
    )
    return jpeg[:2] + jpeg[20:]


as_jpeg_2000 = partial(jpeg2k_encode, codecformat="j2k", reversible=True)
COLOURS = {
    "true RGB": (uid.JPEGBaseline8Bit, "RGB", unmarked_rgb_jpeg, 1),
    "YCbCr tagged RGB": (uid.JPEGBaseline8Bit, "RGB", partial(jpeg8_encode, level=95), 2),
    "YCbCr tagged RGB, with no JFIF marker": (
        uid.JPEGBaseline8Bit,
        "RGB",
        lambda tile: b"\xff\xd8" + jpeg8_encode(tile, level=95, subsampling="420")[20:],
        2,
    ),
    "true ICT": (uid.JPEG2000, "YBR_ICT", partial(as_jpeg_2000, mct=True), 1),
    "ICT with no MCT": (uid.JPEG2000, "YBR_ICT", lambda t: as_jpeg_2000(ycbcr(t), mct=False), 2),
    "ICT at 4:2:2": (uid.JPEG2000, "YBR_ICT", jpeg_2000_422, 1),
    "RGB JPEG 2000": (uid.JPEG2000, "RGB", partial(as_jpeg_2000, mct=False), 1),
}


@pytest.mark.parametrize("kind", COLOURS)
def test_frames_have_their_true_colours(tmp_path, kind):
    syntax, photometric, encode, changed_in = COLOURS[kind]
    pixels = tissue(256, 128)
    instance = dicom_instance(uid.generate_uid(), "VOLUME", pixels, 0.0005, encode)
    instance.file_meta.TransferSyntaxUID = syntax
    instance.PhotometricInterpretation = photometric
    instance.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert difference(whole(tmp_path), pixels) < 3
    assert open_slide(tmp_path).changed_in == changed_in


def test_run_length_encoded_ycbcr_is_converted(tmp_path):
    pixels = tissue(128, 128)
    instance = dicom_instance(uid.generate_uid(), "VOLUME", pixels, 0.0005)
    instance.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    instance.compress(uid.RLELossless, ycbcr(pixels))
    instance.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert difference(whole(tmp_path), pixels) < 2


def test_pixels_that_no_decoder_knows_are_unsupported_and_not_damaged(tmp_path):
    instance = dicom_instance(uid.generate_uid(), "VOLUME", PIXELS, 0.0005)
    instance.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    instance.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(UnsupportedError, match=r"MPEG-4.* Convert it"):
        open_slide(tmp_path)


def test_without_image_type_a_level_is_still_told_from_a_label(folder):
    for file in folder.iterdir():
        instance = dcmread(file)
        instance.SpecimenLabelInImage = "YES" if instance.ImageType[2] == "LABEL" else "NO"
        del instance.ImageType
        instance.save_as(file)
    assert difference(whole(folder), PIXELS) < 3
    assert open_slide(folder).mpp == pytest.approx(0.5)


@pytest.mark.parametrize("spacing", [0.002, 0.002001])
def test_a_level_padded_to_whole_tiles_shows_the_same_place(tmp_path, spacing):
    marked = 255 - reduced(PIXELS, 4)
    padded = np.pad(marked, ((0, 28), (0, 106), (0, 0)), "edge")
    slide = write_levels(tmp_path, (PIXELS, 0.0005), (padded, spacing))
    assert difference(slide.read(slide.bounds, (150, 100)), marked) < 6


def test_a_level_of_a_third_is_used(tmp_path):
    marked = 255 - reduced(PIXELS, 3)
    slide = write_levels(tmp_path, (PIXELS, 0.0005), (marked, 0.0015))
    assert difference(slide.read(slide.bounds, (200, 133)), marked) < 6


def test_a_level_that_shows_another_area_is_left_out(tmp_path):
    slide = write_levels(tmp_path, (PIXELS, 0.0005), (tissue(300, 100, seed=1), 0.001))
    assert difference(slide.read(slide.bounds, (300, 200)), reduced(PIXELS, 2)) < 4


def test_tiles_do_not_list_the_folder_yet_a_change_is_noticed(folder, monkeypatch):
    def age():
        for path in [*folder.iterdir(), folder]:
            os.utime(path, (1000, 1000))

    age()
    pool, listings, iterdir = SlidePool(TileCache()), [], Path.iterdir
    first = pool.open(folder)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "iterdir", lambda path: listings.append(path) or iterdir(path))
        for _ in range(3):
            pool.open(folder).read(Region.of(0, 0, 256, 256))
    assert (listings, pool.open(folder)) == ([], first)

    (folder / "slide1.dcm").rename(folder.parent / "slide1.dcm")
    age()
    assert pool.open(folder).stamp == stamp(folder) != first.stamp
    (folder.parent / "slide1.dcm").rename(folder / "slide1.dcm")
    assert pool.open(folder).stamp == first.stamp
    age()
    pool.open(folder)
    os.utime(folder / "slide0.dcm", (2000, 2000))
    assert pool.open(folder).stamp == stamp(folder) != first.stamp
