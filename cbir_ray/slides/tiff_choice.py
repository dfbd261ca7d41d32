"""Chooses who reads a TIFF: our own reader, OpenSlide or Pillow.

The choice depends on the file's bytes alone. Indexing, queries and the viewer therefore come to
the same reader in every process, and nothing has to be stored or passed along.
"""

from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from tifffile import PHOTOMETRIC, TiffFile

from cbir_ray.arrays import Pixels
from cbir_ray.errors import CbirError, DamagedError, UnsupportedError
from cbir_ray.slides.plain import PlainReader
from cbir_ray.slides.reader import HOW_TO_CONVERT, Reader, check_pixels
from cbir_ray.slides.tiff import TiffReader
from cbir_ray.slides.tiff_layout import Pyramid, find_pyramid

_TILES_COMPARED = 3
# Decoders round and upsample chroma differently, by a level or two. A wrong colour space or a
# misplaced tile differs by tens.
_TOLERANCE = 4


def choose_reader(source: Path | bytes, name: str, limit: int) -> Reader:
    """Open a TIFF file or upload. No more than `limit` pixels may have to be decoded at once."""
    try:
        # OME metadata can name other files, which we were not asked to read.
        tiff = TiffFile(BytesIO(source) if isinstance(source, bytes) else source, _multifile=False)
        first = tiff.pages.first
        if not first.is_tiled and first.tags.valueof("Orientation", 1) != 1:
            # This is a photograph that has to be turned upright, which Pillow does.
            tiff.close()
            return PlainReader(source, name, limit)
        pyramid = find_pyramid(tiff, name)
        if not pyramid.is_proven:
            with tiff:
                return _other_reader(source, pyramid, name, limit)
        ours = TiffReader(tiff, pyramid, name, limit)
        if isinstance(source, Path) and _openslide_differs(source, pyramid, ours):
            return _other_reader(source, pyramid, name, limit)
    except CbirError:
        raise
    except NotImplementedError as error:
        raise UnsupportedError(f"{name} is a kind of TIFF that cannot be read.") from error
    except Exception as error:  # A broken directory fails in tifffile in many ways.
        raise DamagedError(f"{name} is damaged or cut short: its TIFF tags are broken.") from error
    return ours


def _other_reader(source: Path | bytes, pyramid: Pyramid, name: str, limit: int) -> Reader:
    """Give a tiled file to OpenSlide, and any other to Pillow."""
    from cbir_ray.slides.vendor import OpenSlideReader

    base = pyramid.base
    compression, colours = (
        getattr(tag, "name", tag) for tag in (base.compression, base.photometric)
    )
    refusal = UnsupportedError(
        f"{name} is a kind of TIFF that cannot be read: {base.samplesperpixel} samples of "
        f"{base.bitspersample} bits, {colours} colours, {compression} compression. {HOW_TO_CONVERT}"
    )
    if not pyramid.is_first_page or base.samplesperpixel > 4:
        raise refusal
    check_pixels(f"One tile of {name}", (base.tilewidth, base.tilelength), limit)
    reader: Reader
    try:
        if base.is_tiled and isinstance(source, Path):
            reader = OpenSlideReader(source)
        else:
            reader = PlainReader(source, name, limit)
    except UnsupportedError:
        raise refusal from None
    # Neither reads the scale from OME or ImageJ metadata.
    reader.mpp, reader.changed_in = pyramid.mpp, 2
    return reader


def _openslide_differs(path: Path, pyramid: Pyramid, ours: TiffReader) -> bool:
    """Compare a few tiles of tissue with OpenSlide's, if it can be trusted with this file."""
    from cbir_ray.slides.vendor import OpenSlideReader

    base = pyramid.base
    # OpenSlide takes 12 bits in 16 for a dark image, and believes tags that the tiles disprove.
    is_colour = base.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    is_plain = is_colour and (base.shaped[-1], base.bitspersample) == (3, 8)
    if not (pyramid.is_first_page and base.is_tiled and is_plain) or ours.is_mistagged():
        return False
    try:
        openslide = OpenSlideReader(path)
    except (UnsupportedError, DamagedError):
        return False
    (width, height), (across, down) = ours.levels[0].size, ours.levels[0].tile
    pairs = []
    for column, row in ours.fullest_tiles(_TILES_COMPARED):
        x, y = column * across, row * down
        expected = openslide.read((x, y), 0, (min(across, width - x), min(down, height - y)))
        if expected is not None:
            pairs.append((ours.tile(0, column, row, 1), expected))
    # A tile that only we fail on may be damaged. If we fail on all, the fault is our reader's.
    differences = [_difference(tile, expected) for tile, expected in pairs if tile is not None]
    return max(differences) > _TOLERANCE if differences else bool(pairs)


def _difference(tile: Pixels, expected: Pixels) -> float:
    """Return the mean difference of two tiles' thumbnails, in levels of 255."""
    height, width = expected.shape[:2]
    one, other = (
        cv2.resize(pixels[:height, :width], (16, 16), interpolation=cv2.INTER_AREA)
        for pixels in (tile, expected)
    )
    return float(np.mean(cv2.absdiff(one, other), dtype=np.float64))
