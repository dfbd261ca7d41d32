"""Chooses the reader for a file or an upload, by its content."""

from functools import partial
from pathlib import Path
from typing import Literal

import cv2

from cbir_ray import limits
from cbir_ray.arrays import Pixels
from cbir_ray.errors import DamagedError, UnsupportedError
from cbir_ray.slides.cache import TileCache
from cbir_ray.slides.identity import is_dicom, is_zarr, reading, recent_stamp
from cbir_ray.slides.reader import HOW_TO_CONVERT, Reader, check_pixels
from cbir_ray.slides.slide import Slide

UNREADABLE = {
    *(".isyntax", ".i2syntax", ".vsi", ".kfb", ".sdpc", ".lif", ".nd2", ".zvi", ".ozx"),
}
"""The endings of slide formats that no reader of ours knows."""

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN_STARTS = (b"\xff\xd8", b"\x89PNG", b"BM", b"GIF8", b"RIFF")
_OWN_CACHE_BYTES = 64 * 2**20
_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 90),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


def open_slide(path: Path, cache: TileCache | None = None) -> Slide:
    """Open a slide or a plain image. Without a `cache`, it gets a small one of its own."""
    path = path.absolute()
    cache = cache or TileCache(_OWN_CACHE_BYTES)
    return Slide(partial(_file_reader, path), cache, str(path), recent_stamp(path))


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
        if is_zarr(path):
            from cbir_ray.slides.ome_zarr import OmeZarrReader

            return OmeZarrReader(path)
        if path.is_dir() or is_dicom(path):
            from cbir_ray.slides.dicom import DicomReader

            return DicomReader(path)
        with path.open("rb") as file:
            start = file.read(4)
    if not start:
        raise DamagedError(f"{path.name} is empty.")
    suffix = path.suffix.lower()
    if suffix in UNREADABLE:
        raise UnsupportedError(f"{path.name} is in a format that cannot be read. {HOW_TO_CONVERT}")
    if suffix == ".mrxs" or not start.startswith(_PLAIN_STARTS):
        import openslide

        from cbir_ray.slides.vendor import OpenSlideReader

        if openslide.OpenSlide.detect_format(path) not in (None, "aperio", "generic-tiff"):
            return OpenSlideReader(path)
        if suffix in (".mrxs", ".ndpi", ".scn", ".vms", ".vmu", ".bif"):
            # Read as a plain image or TIFF, these would give their overview with the label.
            raise DamagedError(f"{path.name} is damaged, or of a version that OpenSlide lacks.")
    return _image_reader(path, start, path.name, limits.MAX_IMAGE_PIXELS)


def _image_reader(source: Path | bytes, start: bytes, name: str, limit: int) -> Reader:
    if start in _TIFF_STARTS:
        from cbir_ray.slides.tiff_choice import choose_reader

        return choose_reader(source, name, limit)
    from cbir_ray.slides.plain import PlainReader

    return PlainReader(source, name, limit)
