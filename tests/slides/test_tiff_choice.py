import io
from functools import partial

import numpy as np
import openslide
import pytest
import tifffile
from imagecodecs import jpeg2k_encode, jpeg8_encode
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from cbir_ray.errors import UnsupportedError
from cbir_ray.slides import decode_image, open_slide
from cbir_ray.slides.tiff import TiffReader
from cbir_ray.slides.tiff_choice import choose_reader
from cbir_ray.slides.tiff_layout import JPEG_2000, PROVEN
from cbir_ray.slides.vendor import OpenSlideReader
from tests.slides.files import (
    APERIO,
    difference,
    jpeg_2000_422,
    tissue,
    whole,
    write_tiles,
    ycbcr,
)

PIXELS = tissue(200, 150)
JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
as_jpeg_2000 = partial(jpeg2k_encode, codecformat="j2k", reversible=True)


def reader_of(path):
    return type(choose_reader(path, path.name, 10**8))


def unconverted_ycbcr(tile):
    return as_jpeg_2000(ycbcr(tile), mct=False)


@pytest.mark.parametrize(
    ("photometric", "compression"),
    [(photometric, one) for photometric, kinds in PROVEN.items() for one in sorted(kinds)],
    ids=lambda tag: tag.name,
)
def test_every_layout_that_our_reader_takes_gives_the_pixels(tmp_path, photometric, compression):
    grey, path = PIXELS[..., 1], tmp_path / "a.tif"
    ramp = np.arange(256, dtype="u2") * 257
    samples, expected = {
        PHOTOMETRIC.MINISBLACK: (grey, np.dstack([grey] * 3)),
        PHOTOMETRIC.MINISWHITE: (255 - grey, np.dstack([grey] * 3)),
        PHOTOMETRIC.PALETTE: (grey, np.dstack([grey, 255 - grey, grey])),
        PHOTOMETRIC.SEPARATED: (np.dstack([255 - PIXELS, 0 * grey]), PIXELS),
    }.get(photometric, (PIXELS, PIXELS))
    if photometric == PHOTOMETRIC.YCBCR and compression in JPEG_2000:
        write_tiles(path, PIXELS, unconverted_ycbcr, compression, photometric, "")
    else:
        options = {"tile": (128, 128), "compression": compression, "photometric": photometric}
        if photometric == PHOTOMETRIC.PALETTE:
            options["colormap"] = np.stack([ramp, ramp[::-1], ramp])
        if compression == COMPRESSION.JPEG and photometric == PHOTOMETRIC.YCBCR:
            options["photometric"] = "rgb"  # tifffile converts to YCbCr, and tags it so.
        elif compression == COMPRESSION.JPEG and photometric == PHOTOMETRIC.RGB:
            options |= {"compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)}
        tifffile.imwrite(path, samples, **options)
    page = tifffile.TiffFile(path).pages[0]
    assert (page.photometric, page.compression) == (photometric, compression)
    assert reader_of(path) is TiffReader
    assert difference(whole(path), expected) < 3


@pytest.mark.parametrize(
    ("encode", "compression", "description"),
    [
        (jpeg_2000_422, 33003, APERIO),
        (unconverted_ycbcr, 33003, APERIO),
        (partial(as_jpeg_2000, mct=True), 33003, APERIO),
        (partial(as_jpeg_2000, mct=True), 33005, APERIO),
        (partial(as_jpeg_2000, mct=False), 33003, "Bio-Formats"),
        (partial(jpeg8_encode, level=95, subsampling="420"), 7, APERIO),
    ],
    ids=["4:2:2", "4:4:4", "33003 with MCT", "33005", "RGB under 33003", "YCbCr JPEG"],
)
def test_tiles_tagged_rgb_have_their_true_colours(tmp_path, encode, compression, description):
    path = write_tiles(tmp_path / "a.svs", PIXELS, encode, compression, 2, description)
    assert reader_of(path) is TiffReader
    assert difference(whole(path), PIXELS) < 3
    assert np.array_equal(decode_image(path.read_bytes()), whole(path))


def test_openslide_reads_a_slide_on_which_our_reader_differs(tmp_path):
    def rgb_that_claims_to_be_ycbcr(tile):
        jpeg = jpeg8_encode(tile, level=95, colorspace="rgb", outcolorspace="rgb")
        return jpeg[:2] + JFIF + jpeg[2:]

    path = write_tiles(tmp_path / "a.svs", PIXELS, rgb_that_claims_to_be_ycbcr, 7, 2)
    assert reader_of(path) is OpenSlideReader
    assert difference(whole(path), PIXELS) < 3
    assert open_slide(path).mpp == 0.5


def test_a_tiled_layout_that_is_not_proven_goes_to_openslide(tmp_path):
    path, scale = tmp_path / "a.tif", {"resolution": (40000, 40000), "resolutionunit": "centimeter"}
    options = {"photometric": "ycbcr", "subsampling": (1, 1), "compression": "zlib"}
    tifffile.imwrite(path, ycbcr(PIXELS), tile=(128, 128), **options, **scale)
    assert reader_of(path) is OpenSlideReader
    assert difference(whole(path), PIXELS) < 2
    assert open_slide(path).mpp == 0.25


def test_a_stripped_layout_that_is_not_proven_goes_to_pillow():
    file = io.BytesIO()
    Image.fromarray(PIXELS).convert("YCbCr").save(file, "TIFF", compression="tiff_lzw")
    assert difference(decode_image(file.getvalue()), PIXELS) < 2


@pytest.mark.parametrize("tile", [(128, 128), None])
def test_a_layout_that_nobody_reads_is_unsupported(tmp_path, tile):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, tile=tile)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(60000)
    with pytest.raises(UnsupportedError, match=r"60000 compression\. Convert it"):
        open_slide(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "cause", ["JPEG XR compression is not supported", 'Bad direction attribute "LEFT"']
)
def test_what_openslide_lacks_is_unsupported_and_not_damaged(tmp_path, monkeypatch, cause):
    def refuse(path):
        raise openslide.OpenSlideError(cause)

    monkeypatch.setattr(openslide, "OpenSlide", refuse)
    with pytest.raises(UnsupportedError, match="Convert it to OME-TIFF"):
        OpenSlideReader(tmp_path / "a.czi")
