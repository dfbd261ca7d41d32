"""The one colour policy: 8-bit sRGB on a white ground, whatever the file holds."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Pixels

_CAMERA_DEPTHS = (8, 10, 12, 14, 16, 32, 64)


def white_level(samples: NDArray[Any]) -> float:
    """Return the value that means white. Cameras store 10 to 14 bits in 16 without saying so."""
    if samples.dtype == np.uint8:
        return 255
    peak = float(np.nan_to_num(samples, posinf=0).max(initial=0))
    if samples.dtype.kind == "f" and peak < 2:
        return 1
    return float(next((2**bits - 1 for bits in _CAMERA_DEPTHS if peak <= 2**bits), peak))


def to_rgb(samples: NDArray[Any], white: float = 255, premultiplied: bool = False) -> Pixels:
    """Convert rows × columns × (grey, grey and alpha, RGB or RGBA)."""
    channels = samples.shape[2]
    if channels == 4 and samples.dtype == np.uint8 and samples[..., 3].min() == white == 255:
        return np.asarray(cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB), np.uint8)
    colour = _to_bytes(samples[..., : 3 if channels > 2 else 1], white)
    if channels in (2, 4):
        opaque = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
        alpha = _to_bytes(samples[..., -1:], white if samples[..., -1].max() <= white else opaque)
        if alpha.min() < 255:
            shown = colour if premultiplied else (colour * alpha.astype(np.uint16) + 127) // 255
            colour = np.minimum(shown, alpha).astype(np.uint8) + (255 - alpha)
    return np.ascontiguousarray(np.broadcast_to(colour, (*colour.shape[:2], 3)))


@lru_cache(maxsize=8)
def srgb_transform(profile: bytes) -> Callable[[Pixels], Pixels] | None:
    """Return what converts an ICC profile's RGB to sRGB, or None if there is nothing to do."""
    from PIL import Image, ImageCms

    try:
        # Without NOCACHE, Little CMS remembers the last pixel, which threads may not share.
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")),
            "RGB",
            "RGB",
            flags=ImageCms.Flags.NOCACHE,
        )
    except (OSError, ImageCms.PyCMSError):
        # A grey, CMYK or broken profile says nothing about RGB values. Viewers ignore it too.
        return None

    def convert(pixels: Pixels) -> Pixels:
        return np.asarray(transform.apply(Image.fromarray(pixels)))

    # Many files embed a profile that is sRGB in effect. A grid of test colours shows that, and
    # saves converting every tile.
    lattice = (np.indices((6, 6, 6)).T.reshape(1, -1, 3) * 51).astype(np.uint8)
    return convert if np.abs(convert(lattice).astype(int) - lattice).max() > 1 else None


def _to_bytes(samples: NDArray[Any], white: float) -> NDArray[np.uint8]:
    if samples.dtype == np.uint8 and white == 255:
        return samples
    scaled = np.nan_to_num(samples * np.float32(255 / white))
    result: NDArray[np.uint8] = np.rint(scaled).clip(0, 255).astype(np.uint8)
    return result
