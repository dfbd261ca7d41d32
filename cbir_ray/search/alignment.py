"""Telling from the pixels whether a picture was cut from a place, and at what scale."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.arrays import Floats, Pixels

SIDE = 64
"""Pictures are compared at about this many pixels a side."""

REACH = 2
"""The surroundings that a picture is looked for in are this many times its expected size."""

_ZOOMS = 1.05 ** np.arange(-7, 8)
_BLUR, _BACKGROUND = 0.8, 4
"""Only detail between these two sizes is compared. Outlines alone would match any round thing."""

_LEAST_CORRELATION = 0.78
"""A picture's own source gives 0.85 or more. Other places give about 0.25, and up to 0.66 where
both show little but the edge of a section."""


class Alignment(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    """Where the picture lies, in the pixels of the surroundings."""


def align(picture: Pixels, surroundings: Pixels) -> Alignment | None:
    """Find a picture, turned or mirrored in any of eight ways, in a place reduced to its scale."""
    field, best, found = _detail(surroundings), _LEAST_CORRELATION, None
    for zoom in _ZOOMS * SIDE / np.sqrt(picture.shape[0] * picture.shape[1]):
        size = max(1, round(picture.shape[1] * zoom)), max(1, round(picture.shape[0] * zoom))
        detail = _detail(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
        for way in (np.rot90(detail, turns)[::flip] for turns in range(4) for flip in (1, -1)):
            if detail.std() < 0.5 or np.greater(way.shape, field.shape).any():
                continue
            matches = cv2.matchTemplate(field, np.ascontiguousarray(way), cv2.TM_CCOEFF_NORMED)
            _, correlation, _, (x, y) = cv2.minMaxLoc(matches)
            if correlation > best:
                best, found = correlation, Alignment(x, y, way.shape[1], len(way))
    return found


def _detail(pixels: cv2.typing.MatLike) -> Floats:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), size) for size in (_BLUR, _BACKGROUND))
    return np.asarray(fine - coarse, np.float32)
