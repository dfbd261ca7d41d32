import io
import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from imagecodecs import cms_profile, png_encode
from PIL import Image, ImageCms

from cbir_ray.errors import CbirError, DamagedError, NotFoundError, TooLargeError, UnsupportedError
from cbir_ray.slides import decode_image, encode_image, open_slide
from tests.slides.files import difference, tissue, write_scn, write_svs

RGB = tissue(96, 64)
IMAGE = Image.fromarray(RGB)
GREY = np.asarray(IMAGE.convert("L"))
GREY_RGB = np.dstack([GREY] * 3)
HALF_CLEAR = np.dstack([RGB, np.full_like(GREY, 255)])
HALF_CLEAR[:, :48] = 0
HALF_WHITE = np.where(HALF_CLEAR[..., 3:] == 0, 255, RGB)
PALETTE = IMAGE.quantize(64)


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def turned(kind):
    exif = Image.Exif()
    exif[274] = 6
    return saved(IMAGE.transpose(Image.Transpose.ROTATE_90), kind, exif=exif)


AS_SAVED = {
    "png": (saved(RGB, "PNG"), RGB, 0),
    "bmp": (saved(RGB, "BMP"), RGB, 0),
    "webp": (saved(RGB, "WEBP", lossless=True), RGB, 0),
    "jpeg 2000": (saved(RGB, "JPEG2000"), RGB, 0),
    "progressive jpeg": (saved(RGB, "JPEG", quality=95, progressive=True), RGB, 3),
    "grey png": (saved(GREY, "PNG"), GREY_RGB, 0),
    "grey tiff": (tiff(GREY), GREY_RGB, 0),
    "inverted tiff": (tiff(255 - GREY, photometric="miniswhite"), GREY_RGB, 0),
    "1-bit tiff": (saved(GREY > 128, "TIFF"), (GREY_RGB > 128) * 255, 0),
    "16-bit grey png": (saved(GREY.astype("u2") * 257, "PNG"), GREY_RGB, 0),
    "16-bit png": (png_encode(RGB.astype("u2") * 257), RGB, 0),
    "12 bits in a 16-bit png": (png_encode(RGB.astype("u2") * 16), RGB, 1),
    "16-bit tiff": (tiff(RGB.astype("u2") * 257, byteorder=">"), RGB, 0),
    "12 bits in a 16-bit tiff": (tiff(RGB.astype("u2") * 16, compression="zlib"), RGB, 1),
    "float tiff": (tiff(RGB.astype("f4") / 255, photometric="rgb"), RGB, 0),
    "stripped tiff": (tiff(RGB, rowsperstrip=7, compression="lzw"), RGB, 0),
    "stripped jpeg tiff": (saved(RGB, "TIFF", compression="jpeg", quality=95), RGB, 3),
    "planar tiff": (tiff(RGB.transpose(2, 0, 1), photometric="rgb"), RGB, 0),
    "stack of tiffs": (tiff(np.stack([RGB, 255 - RGB])), RGB, 0),
    "palette png": (saved(PALETTE, "PNG"), np.asarray(PALETTE.convert("RGB")), 0),
    "palette tiff": (saved(PALETTE, "TIFF"), np.asarray(PALETTE.convert("RGB")), 1),
    "cmyk jpeg": (saved(IMAGE.convert("CMYK"), "JPEG", quality=95), RGB, 3),
    "cmyk tiff": (saved(IMAGE.convert("CMYK"), "TIFF"), RGB, 0),
    "transparent png": (saved(HALF_CLEAR, "PNG"), HALF_WHITE, 0),
    "transparent tiff": (saved(HALF_CLEAR, "TIFF"), HALF_WHITE, 0),
    "transparent 16-bit png": (png_encode(HALF_CLEAR.astype("u2") * 257), HALF_WHITE, 0),
    "turned jpeg": (turned("JPEG"), RGB, 6),
    "turned png": (turned("PNG"), RGB, 0),
    "turned tiff": (turned("TIFF"), RGB, 0),
}


@pytest.mark.parametrize("kind", AS_SAVED)
def test_an_image_as_saved_reads_like_a_clean_one_as_file_and_upload(tmp_path, kind):
    data, expected, tolerance = AS_SAVED[kind]
    path = tmp_path / "Néphron 1.JPG"
    path.write_bytes(data)
    slide = open_slide(path)
    pixels = slide.read(slide.bounds)
    assert difference(pixels, expected) <= tolerance
    assert np.array_equal(decode_image(data), pixels)


@pytest.mark.parametrize(("dpi", "mpp"), [(72, None), (300, None), (50800, 0.5)])
def test_a_print_resolution_is_no_scale(tmp_path, dpi, mpp):
    IMAGE.save(tmp_path / "a.jpg", dpi=(dpi, dpi))
    assert open_slide(tmp_path / "a.jpg").mpp == mpp


def test_every_reader_converts_an_icc_profile_to_srgb(tmp_path):
    profile = cms_profile("adobergb")
    srgb = ImageCms.createProfile("sRGB")
    expected = np.asarray(ImageCms.profileToProfile(IMAGE, io.BytesIO(profile), srgb))
    assert difference(expected, RGB) > 4
    svs = write_svs(tmp_path / "a.svs", RGB, compression="zlib", iccprofile=profile)
    slide = open_slide(svs)
    assert difference(slide.read(slide.bounds), expected) < 0.5
    assert difference(decode_image(saved(RGB, "PNG", icc_profile=profile)), expected) < 0.5


def test_a_broken_icc_profile_is_ignored():
    assert np.array_equal(decode_image(saved(RGB, "PNG", icc_profile=b"broken")), RGB)


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (None, NotFoundError, "does not exist"),
        (b"", DamagedError, "is empty"),
        (b"some words, and no pixels", UnsupportedError, "not a slide or an image"),
        (saved(RGB, "PNG")[:20], DamagedError, "is damaged"),
        (saved(RGB, "PNG")[:2000], DamagedError, "is damaged"),
        (saved(RGB, "JPEG")[:1000], DamagedError, "is damaged"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, error, cause):
    path = tmp_path / "a.png"
    if content is not None:
        path.write_bytes(content)

    def read():
        slide = open_slide(path)
        slide.read(slide.bounds)

    with pytest.raises(error, match=rf"a\.png.* {cause}"):
        read()


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.svs")
    with pytest.raises(UnsupportedError, match="not an ordinary file"):
        open_slide(tmp_path / "a.svs")


def test_a_vendors_file_is_never_read_as_a_plain_tiff(tmp_path):
    path = write_scn(tmp_path / "a.scn", RGB, (0, 0), (96, 64))
    path.write_bytes(path.read_bytes().replace(b"leica", b"other"))
    with pytest.raises(DamagedError):
        open_slide(path)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_an_upload_past_the_limit_is_refused_from_its_header(kind):
    data = saved(Image.new("1", (9000, 9000)), kind, compression="group4")
    with pytest.raises(TooLargeError, match="9,000 × 9,000 px, past the limit of 64 megapixels"):
        decode_image(data)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(
    st.sampled_from(list(AS_SAVED)),
    st.lists(st.tuples(st.integers(-200, 300), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_a_spoilt_upload_decodes_or_gets_one_of_our_errors(kind, changes):
    data = bytearray(AS_SAVED[kind][0])
    for place, value in changes:
        data[place] = value
    try:
        pixels = decode_image(bytes(data))
    except CbirError:
        return
    assert (pixels.shape[2], pixels.dtype) == (3, np.uint8)


def test_encoding_keeps_the_colours():
    assert np.array_equal(decode_image(encode_image(RGB, "png")), RGB)
    assert difference(decode_image(encode_image(RGB, "jpeg")), RGB) < 3


def test_importing_loads_no_decoder():
    code = "import sys, cbir_ray.slides; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openslide", "wsidicom", "pydicom", "tifffile", "PIL"} & set(modules)
