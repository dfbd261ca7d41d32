"""Chooses the reader for a file or an upload, by its content."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Literal

import cv2

from cbir_ray import limits
from cbir_ray.arrays import Pixels
from cbir_ray.errors import CbirError, DamagedError, UnsupportedError
from cbir_ray.slides.cache import TileCache
from cbir_ray.slides.identity import is_dicom, reading, stamp
from cbir_ray.slides.reader import Reader, check_pixels
from cbir_ray.slides.slide import Slide

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN_STARTS = (b"\xff\xd8", b"\x89PNG", b"BM", b"GIF8", b"RIFF")
_OWN_CACHE_BYTES = 64 * 2**20
_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 90),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


def open_slide(path: Path, cache: TileCache | None = None) -> Slide:
    """Open a slide or a plain image. With no `cache` it has a small one of its own."""
    path = path.absolute()
    cache = cache or TileCache(_OWN_CACHE_BYTES)
    return Slide(partial(_file_reader, path), cache, str(path), stamp(path))


def decode_image(data: bytes) -> Pixels:
    """Decode an uploaded image to the pixels that the same file would give."""
    name = "The image"
    limit = limits.MAX_UPLOAD_PIXELS
    slide = Slide(partial(_image_reader, data, data[:4], name, limit), TileCache(0), "", "")
    check_pixels(name, (slide.width, slide.height), limit)
    pixels = slide.read(slide.bounds)
    if slide.damaged_tiles:
        raise DamagedError(f"{name} is damaged: part of it cannot be decoded.")
    return pixels


def encode_image(pixels: Pixels, kind: Literal["jpeg", "png"]) -> bytes:
    """Encode pixels, with no metadata."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(f".{kind}", bgr, _JPEG if kind == "jpeg" else [])[1].tobytes()


def _file_reader(path: Path) -> Reader:
    with reading(path):
        if path.is_dir() or is_dicom(path):
            from cbir_ray.slides.dicom import DicomReader

            return DicomReader(path)
        with path.open("rb") as file:
            start = file.read(4)
    if not start:
        raise DamagedError(f"{path.name} is empty.")
    if path.suffix.lower() == ".mrxs" or not start.startswith(_PLAIN_STARTS):
        import openslide

        from cbir_ray.slides.vendor import OpenSlideReader

        if openslide.OpenSlide.detect_format(path) not in (None, "aperio", "generic-tiff"):
            return OpenSlideReader(path)
        if path.suffix.lower() in (".mrxs", ".ndpi", ".scn", ".vms", ".vmu"):
            # Read as a plain image or TIFF, these would give their overview with the label.
            raise DamagedError(f"{path.name} is damaged, or of a version that OpenSlide lacks.")
    return _image_reader(path, start, path.name, limits.MAX_IMAGE_PIXELS)


def _image_reader(source: Path | bytes, start: bytes, name: str, limit: int) -> Reader:
    if start in _TIFF_STARTS and (reader := _tiff_reader(source, name, limit)):
        return reader
    from cbir_ray.slides.plain import PlainReader

    return PlainReader(source, name, limit)


def _tiff_reader(source: Path | bytes, name: str, limit: int) -> Reader | None:
    """Return None for a photograph that has to be turned, which Pillow does."""
    from tifffile import TiffFile

    from cbir_ray.slides.tiff import TiffReader

    try:
        # OME metadata can name other files, which we were not asked to read.
        tiff = TiffFile(BytesIO(source) if isinstance(source, bytes) else source, _multifile=False)
        first = tiff.pages.first
        if not first.is_tiled and first.tags.valueof("Orientation", 1) != 1:
            tiff.close()
            return None
        return TiffReader(tiff, name, limit)
    except CbirError:
        raise
    except NotImplementedError as error:
        raise UnsupportedError(f"{name} is a kind of TIFF that cannot be read.") from error
    except Exception as error:  # A broken directory fails in tifffile in many ways.
        raise DamagedError(f"{name} is damaged or cut short: its TIFF tags are broken.") from error
