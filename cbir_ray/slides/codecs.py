"""JPEG and JPEG 2000 tiles, decoded to RGB whatever their container says of their colours.

Converters often copy tiles into TIFF or DICOM under the wrong photometric interpretation. So a
tile's own header decides where it can, and the container's tag decides only the rest.
"""

import numpy as np
import simplejpeg

from cbir_ray.arrays import Pixels

JPEG_SHRINKS = (1, 2, 4, 8)
"""The factors by which libjpeg reduces an image while it decodes."""

# Adobe's marker with transform 0 tells libjpeg that the components are red, green and blue.
_JPEG_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_JPEG_2000_START = b"\xff\x4f\xff\x51"
_JPEG_2000_CODING_STYLE = b"\xff\x52"
# The box with which a JP2 file declares its colour space to be sYCC.
_JP2_YCBCR_BOX = b"colr\x01\x00\x00\x00\x00\x00\x12"


def decode_jpeg(data: bytes, tile: tuple[int, int], shrink: int, tagged_rgb: bool) -> Pixels | None:
    """Decode a colour JPEG `shrink` times smaller. Return None if it is damaged or too large."""
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        if width > tile[0] or height > tile[1]:
            return None
        if tagged_rgb and not jpeg_is_subsampled(data):
            # Aperio's tiles are RGB but do not say so. A JFIF or Adobe marker in the tile itself
            # overrules the one that is put in here.
            data = data[:2] + _JPEG_RGB_MARKER + data[2:]
        pixels: Pixels = simplejpeg.decode_jpeg(
            data, min_width=-(-width // shrink), min_height=-(-height // shrink)
        )
    except (ValueError, KeyError):
        return None
    return pixels


def jpeg_is_subsampled(data: bytes) -> bool:
    """Whether a JPEG has subsampled chroma, which proves that it holds YCbCr and not RGB."""
    try:
        return simplejpeg.decode_jpeg_header(data)[3] not in ("444", "Gray")
    except (ValueError, KeyError):
        return False


def jpeg_2000_has_colour_transform(data: bytes) -> bool:
    """Whether a codestream uses the multiple component transform, which the decoder undoes."""
    style = data.find(_JPEG_2000_CODING_STYLE, _jpeg_2000_components(data).stop)
    return data[style + 8 : style + 9] == b"\x01"


def jpeg_2000_decodes_to_rgb(data: bytes) -> bool:
    """Whether the decoder converts this tile from YCbCr itself, so that we must not do it again."""
    components = _jpeg_2000_components(data)
    # Each component has three bytes: its depth, and its sampling steps across and down.
    steps = {*data[components][1::3], *data[components][2::3]}
    declared = _JP2_YCBCR_BOX in data[: components.start]
    return steps != {1} or declared or jpeg_2000_has_colour_transform(data)


def from_ycbcr(samples: Pixels) -> Pixels:
    """Convert full-range YCbCr, as JPEG defines it, to RGB."""
    from PIL import Image

    size = samples.shape[1::-1]
    return np.asarray(Image.frombytes("YCbCr", size, samples.tobytes()).convert("RGB"))


def _jpeg_2000_components(data: bytes) -> slice:
    """Locate the descriptions of three components, which end a codestream's SIZ segment."""
    first = data.find(_JPEG_2000_START) + 42
    return slice(first, first + 9)
