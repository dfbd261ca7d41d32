"""SVS, OME-TIFF and other TIFFs, tiled or stripped, decoded straight from their segments."""

import logging
import math
import threading
import weakref
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from cbir_ray.arrays import Pixels
from cbir_ray.errors import DamagedError, UnsupportedError
from cbir_ray.slides.colour import to_rgb, white_level
from cbir_ray.slides.reader import Level, Reader, check_pixels
from cbir_ray.slides.tiff_layout import Planes, pyramid

# tifffile logs tag values, which can hold patient data.
logging.getLogger("tifffile").disabled = True

_START_OF_IMAGE = b"\xff\xd8"
# Aperio's tiles are RGB but do not say so. Adobe's marker with transform 0 tells the decoder.
_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_SEGMENTS_SAMPLED_FOR_DEPTH = 32
_RASTER_TILE = (2048, 128)


class TiffReader(Reader):
    """Takes over an open TiffFile. No tile or strip may have more than `limit` pixels."""

    def __init__(self, tiff: TiffFile, name: str, limit: int) -> None:
        weakref.finalize(self, tiff.close)
        self._file = tiff.filehandle
        self._lock = threading.Lock()
        self._planes, self.mpp = pyramid(tiff, name)
        for planes in self._planes:
            _check(planes, name, self._file.size, limit)
        pages = [planes[0].keyframe for planes in self._planes]
        self.levels = [_level(page, pages[0]) for page in pages]
        self.icc_profile = pages[0].iccprofile
        self._jpeg_headers = [_jpeg_header(page) for page in pages]
        self._white = self._white_level(pages[-1])

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        layout, page = self.levels[level], self._planes[level][0]
        index = row * layout.grid[0] + column
        if header := self._jpeg_headers[level]:
            return _decode_jpeg(header + self._segment(page, index)[2:], layout.tile, shrink)
        samples = self._samples(level, index)
        try:
            return None if samples is None else self._rgb(samples, page.keyframe)
        except (ValueError, IndexError):  # The samples are not what the tags promise.
            return None

    def _read(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def _segment(self, page: TiffPage, index: int) -> bytes:
        return self._read(page.dataoffsets[index], page.databytecounts[index])

    def _cut_from_raster(self, page: TiffPage, layout: Level, index: int) -> NDArray[Any]:
        """Read a tile's worth of an uncompressed image, whose one strip may be of any size."""
        row, column = divmod(index, layout.grid[0])
        left, top = column * layout.tile[0], row * layout.tile[1]
        width = min(layout.tile[0], layout.size[0] - left)
        rows = range(top, min(top + layout.tile[1], layout.size[1]))
        dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
        pixel = dtype.itemsize * page.keyframe.samplesperpixel
        starts = (page.dataoffsets[0] + (y * layout.size[0] + left) * pixel for y in rows)
        data = b"".join(self._read(start, width * pixel) for start in starts)
        return np.frombuffer(data, dtype).reshape(len(rows), width, -1)

    def _samples(self, level: int, index: int) -> NDArray[Any] | None:
        """Decode one tile or strip of every plane, as rows × columns × samples."""
        parts = []
        for page in self._planes[level]:
            if _is_raster(page.keyframe):
                parts.append(self._cut_from_raster(page, self.levels[level], index))
                continue
            per_plane = len(page.dataoffsets) // page.keyframe.shaped[0]
            for number in range(index, len(page.dataoffsets), per_plane):
                if not (data := self._segment(page, number)):
                    return None
                try:
                    parts.append(page.decode(data, number, jpegtables=page.jpegtables)[0][0])
                except Exception:  # Each codec fails in its own way.
                    return None
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)

    def _white_level(self, page: TiffPage) -> float:
        if page.bitspersample < 16 and page.dtype != np.float16:
            return float(2**page.bitspersample - 1)
        count = math.prod(self.levels[-1].grid)
        chosen = np.unique(np.linspace(0, count - 1, _SEGMENTS_SAMPLED_FOR_DEPTH, dtype=int))
        segments = (self._samples(len(self.levels) - 1, int(index)) for index in chosen)
        colours = 3 if page.samplesperpixel != 2 else 1
        levels = (white_level(one[..., :colours]) for one in segments if one is not None)
        return max(levels, default=255)

    def _rgb(self, samples: NDArray[Any], page: TiffPage) -> Pixels:
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            return to_rgb(page.colormap.T[samples[..., 0]], white_level(page.colormap))
        if page.photometric == PHOTOMETRIC.SEPARATED:
            light = 1 - samples[..., :4] / np.float32(self._white)
            return to_rgb(light[..., :3] * light[..., 3:], 1)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            return 255 - to_rgb(samples[..., :1], self._white)
        if page.extrasamples == (EXTRASAMPLE.UNSPECIFIED,):
            samples = samples[..., :-1]
        pixels = to_rgb(samples, self._white, EXTRASAMPLE.ASSOCALPHA in page.extrasamples)
        if page.compression == COMPRESSION.APERIO_JP2000_YCBC:
            return _from_ycbcr(pixels)
        return pixels


def _decode_jpeg(data: bytes, tile: tuple[int, int], shrink: int) -> Pixels | None:
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        if width > tile[0] or height > tile[1]:
            return None
        pixels: Pixels = simplejpeg.decode_jpeg(
            data, min_width=-(-width // shrink), min_height=-(-height // shrink)
        )
    except (ValueError, KeyError):
        return None
    return pixels


def _from_ycbcr(pixels: Pixels) -> Pixels:
    from PIL import Image

    size = pixels.shape[1::-1]
    return np.asarray(Image.frombytes("YCbCr", size, pixels.tobytes()).convert("RGB"))


def _check(planes: Planes, name: str, file_size: int, limit: int) -> None:
    page = planes[0].keyframe
    check_pixels(f"One tile or strip of {name}", _segment_size(page), limit)
    if page.compression not in TIFF.DECOMPRESSORS:
        raise UnsupportedError(f"{name} has an unknown TIFF compression ({page.compression}).")
    colours = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED)
    if page.photometric not in (*_GREY, *colours) or page.samplesperpixel > 4:
        raise UnsupportedError(f"{name} is not a grey, RGB, palette or CMYK image.")
    kinds = "buif" if page.samplesperpixel == 1 else "uif"
    if page.dtype is None or page.dtype.kind not in kinds or page.imagedepth != 1:
        raise UnsupportedError(f"{name} has a type of pixel that cannot be read.")
    for plane in planes:
        listed = {len(plane.dataoffsets), len(plane.databytecounts)}
        if listed != {page.shaped[0] * math.prod(_level(page, page).grid)} and not _is_raster(page):
            raise DamagedError(f"{name} is damaged: its list of tiles is incomplete.")
        sizes = [page.nbytes] if _is_raster(page) else plane.databytecounts
        if np.add(plane.dataoffsets[: len(sizes)], sizes).max() > file_size:
            raise DamagedError(f"{name} is cut short. Copy it again.")


def _segment_size(page: TiffPage) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return _RASTER_TILE if _is_raster(page) else (page.imagewidth, page.rowsperstrip)


def _is_raster(page: TiffPage) -> bool:
    return page.is_final and not page.is_tiled and page.shaped[0] == 1


def _level(page: TiffPage, base: TiffPage) -> Level:
    return Level(
        size=(page.imagewidth, page.imagelength),
        tile=_segment_size(page),
        downsample=(base.imagewidth / page.imagewidth, base.imagelength / page.imagelength),
        shrinks=(1, 2, 4, 8) if _jpeg_header(page) else (1,),
    )


def _jpeg_header(page: TiffPage) -> bytes | None:
    """Return what makes a whole JPEG file of each tile, or None if they are not colour JPEG."""
    if not (
        page.compression == COMPRESSION.JPEG
        and page.is_tiled
        and page.tilewidth % 8 == page.tilelength % 8 == 0
        and (page.shaped[-1], page.bitspersample) == (3, 8)
    ):
        return None
    marker = _RGB_MARKER if page.photometric == PHOTOMETRIC.RGB else b""
    return _START_OF_IMAGE + marker + (page.jpegtables or b"")[2:-2]
