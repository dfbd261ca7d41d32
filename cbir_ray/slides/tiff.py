"""SVS, OME-TIFF and other TIFFs, tiled or stripped, decoded straight from their segments."""

import logging
import math
import threading
import weakref
from typing import Any

import numpy as np
from imagecodecs import jpeg2k_decode
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from cbir_ray.arrays import Pixels
from cbir_ray.errors import DamagedError
from cbir_ray.slides import codecs
from cbir_ray.slides.colour import to_rgb, white_level
from cbir_ray.slides.reader import Level, Reader, check_pixels
from cbir_ray.slides.tiff_layout import JPEG_2000, Planes, Pyramid

# tifffile logs tag values, which can hold patient data.
logging.getLogger("tifffile").disabled = True

_START_OF_IMAGE = b"\xff\xd8"
_SEGMENTS_SAMPLED_FOR_DEPTH = 32
_RASTER_TILE = (2048, 128)


class TiffReader(Reader):
    """Takes over an open TiffFile. No tile or strip may have more than `limit` pixels.

    It reads JPEG tiles several times faster than OpenSlide, but only knows the layouts that
    `Pyramid.is_proven` accepts.
    """

    def __init__(self, tiff: TiffFile, pyramid: Pyramid, name: str, limit: int) -> None:
        weakref.finalize(self, tiff.close)
        self._file = tiff.filehandle
        self._lock = threading.Lock()
        self._planes, self.mpp = pyramid.levels, pyramid.mpp
        self._is_aperio = pyramid.is_aperio
        for planes in self._planes:
            _check(planes, name, self._file.size, limit)
        pages = [planes[0].keyframe for planes in self._planes]
        self.levels = [_level(page, pages[0]) for page in pages]
        self.icc_profile = pages[0].iccprofile
        self._jpeg_headers = [_jpeg_header(page) for page in pages]
        self._white = self._white_level(pages[-1])
        self._bad_edges_from = self._first_level_with_bad_edges()
        recoloured = _has_ycbcr_code(pages[0]) or self._is_ycbcr_jpeg_2000(pages[0])
        if recoloured or self.is_mistagged() or self._bad_edges_from < len(pages):
            self.changed_in = 2

    def fullest_tiles(self, count: int) -> list[tuple[int, int]]:
        """Return the column and row of the level-0 tiles with the most bytes, which show tissue."""
        indices = np.argsort(self._planes[0][0].databytecounts, kind="stable")[-count:]
        columns = self.levels[0].grid[0]
        return [(index % columns, index // columns) for index in indices.tolist()]

    def is_mistagged(self) -> bool:
        """Whether the tiles' own headers prove that the TIFF tags misstate their colour space."""
        page = self._planes[0][0]
        fullest = int(np.argmax(page.databytecounts))
        if self._jpeg_headers[0] and page.keyframe.photometric == PHOTOMETRIC.RGB:
            data = self._jpeg_headers[0] + self._segment(page, fullest)[2:]
            return codecs.jpeg_is_subsampled(data)
        if _has_ycbcr_code(page.keyframe):
            return codecs.jpeg_2000_has_colour_transform(self._segment(page, fullest))
        return False

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        layout, page = self.levels[level], self._planes[level][0]
        columns, rows = layout.grid
        if level >= self._bad_edges_from and (column == columns - 1 or row == rows - 1):
            return None
        index = row * columns + column
        if header := self._jpeg_headers[level]:
            data = header + self._segment(page, index)[2:]
            tagged_rgb = page.keyframe.photometric == PHOTOMETRIC.RGB
            return codecs.decode_jpeg(data, layout.tile, shrink, tagged_rgb)
        samples = self._samples(level, index)
        try:
            return None if samples is None else self._rgb(samples, page.keyframe)
        except (ValueError, IndexError):  # The samples are not what the tags promise.
            return None

    def _first_level_with_bad_edges(self) -> int:
        """Find where a fault of Aperio's encoder starts, or return the number of levels.

        It leaves some tiles on the right or bottom edge of a reduced level empty, and fills the
        others with pixels from elsewhere, which decode without an error. Coarser levels are made
        from that one.
        """
        for number in range(1, len(self.levels) if self._is_aperio else 0):
            columns, rows = self.levels[number].grid
            sizes = np.reshape(self._planes[number][0].databytecounts, (-1, rows, columns))
            if not (sizes[:, -1].all() and sizes[:, :, -1].all()):
                return number
        return len(self.levels)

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
                    parts.append(self._decode(page, data, number))
                except Exception:  # Each codec fails in its own way.
                    return None
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)

    def _decode(self, page: TiffPage, data: bytes, number: int) -> NDArray[Any]:
        if self._is_ycbcr_jpeg_2000(page.keyframe):
            samples = jpeg2k_decode(data)
            return samples if codecs.jpeg_2000_decodes_to_rgb(data) else codecs.from_ycbcr(samples)
        planes: Any = page.decode(data, number, jpegtables=page.jpegtables)[0]
        return np.asarray(planes[0])

    def _is_ycbcr_jpeg_2000(self, page: TiffPage) -> bool:
        """Aperio's code for YCbCr means that only in SVS files: Bio-Formats uses it for RGB."""
        tagged = page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG_2000
        return _is_colour(page) and (tagged or (self._is_aperio and _has_ycbcr_code(page)))

    def _white_level(self, page: TiffPage) -> float:
        if page.bitspersample < 16 and page.dtype != np.float16:
            return float(2**page.bitspersample - 1)
        coarsest = self.levels[-1]
        segments = (
            self._samples(len(self.levels) - 1, row * coarsest.grid[0] + column)
            for column, row in coarsest.spread(_SEGMENTS_SAMPLED_FOR_DEPTH)
        )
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
        return to_rgb(samples, self._white, EXTRASAMPLE.ASSOCALPHA in page.extrasamples)


def _is_colour(page: TiffPage) -> bool:
    """Whether each pixel is three interleaved bytes."""
    return (page.shaped[-1], page.bitspersample) == (3, 8)


def _has_ycbcr_code(page: TiffPage) -> bool:
    return bool(page.compression == COMPRESSION.APERIO_JP2000_YCBC)


def _check(planes: Planes, name: str, file_size: int, limit: int) -> None:
    page = planes[0].keyframe
    check_pixels(f"One tile or strip of {name}", _segment_size(page), limit)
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
    """Whether the pixels lie uncompressed, row after row, so that any part can be read alone."""
    return page.is_final and not page.is_tiled and page.shaped[0] == 1


def _level(page: TiffPage, base: TiffPage) -> Level:
    return Level(
        size=(page.imagewidth, page.imagelength),
        tile=_segment_size(page),
        downsample=(base.imagewidth / page.imagewidth, base.imagelength / page.imagelength),
        shrinks=codecs.JPEG_SHRINKS if _jpeg_header(page) else (1,),
    )


def _jpeg_header(page: TiffPage) -> bytes | None:
    """Return what makes a whole JPEG file of each tile, or None if they are not colour JPEG."""
    if not (
        page.compression == COMPRESSION.JPEG
        and page.is_tiled
        and page.tilewidth % 8 == page.tilelength % 8 == 0
        and _is_colour(page)
    ):
        return None
    return _START_OF_IMAGE + (page.jpegtables or b"")[2:-2]
