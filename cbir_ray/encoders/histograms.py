"""Colour and texture histograms of the square at every grid point of an image."""

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.geometry import STRIDE

_COLOUR_BINS = 16
_PATTERNS = 10
_CONTRASTS = 6
_TEXTURE_SCALES = 3


def _pattern_classes() -> NDArray[np.uint8]:
    """Rotation-invariant uniform LBP: a pattern's count of ones, or 9 if it is not one run."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    changes = (bits != np.roll(bits, 1, axis=1)).sum(axis=1)
    return np.where(changes <= 2, bits.sum(axis=1), _PATTERNS - 1).astype(np.uint8)


_FIRST_BIN = _pattern_classes() * np.uint8(_CONTRASTS)
_CONTRAST_BIN = np.digitize(np.arange(256), [4, 8, 16, 32, 64]).astype(np.uint8)
_AROUND = np.ones((3, 3), np.uint8)


@numba.njit(cache=True, nogil=True)
def _count_colours(pixels: Pixels, counts: Floats) -> None:
    """Count every second pixel of every second row: neighbours add cost and no information."""
    for y in range(0, pixels.shape[0], 2):
        for x in range(0, pixels.shape[1], 2):
            for channel in range(3):
                value = pixels[y, x, channel] * _COLOUR_BINS // 256
                counts[y // STRIDE, x // STRIDE, channel * _COLOUR_BINS + value] += 1


@numba.njit(cache=True, nogil=True)
def _count_patterns(padded: Pixels, contrast: Pixels, side: int, counts: Floats) -> None:
    codes = np.empty(contrast.shape[1], np.uint8)
    for y in range(contrast.shape[0]):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        for x in range(len(codes)):
            centre = row[x + 1]
            codes[x] = (
                (above[x] >= centre)
                | (above[x + 1] >= centre) << 1
                | (above[x + 2] >= centre) << 2
                | (row[x + 2] >= centre) << 3
                | (below[x + 2] >= centre) << 4
                | (below[x + 1] >= centre) << 5
                | (below[x] >= centre) << 6
                | (row[x] >= centre) << 7
            )
        cells, spans = counts[y // side], contrast[y]
        for column in range(len(cells)):
            cell = cells[column]
            for x in range(column * side, (column + 1) * side):
                cell[_FIRST_BIN[codes[x]] + _CONTRAST_BIN[spans[x]]] += 1


def colour_histograms(pixels: Pixels) -> Floats:
    """Square roots of each square's red, green and blue histograms."""
    counts = np.zeros((len(pixels) // STRIDE, pixels.shape[1] // STRIDE, 3 * _COLOUR_BINS), "f4")
    _count_colours(pixels, counts)
    return np.sqrt(counts * np.float32(4 / STRIDE**2))


def texture_histograms(pixels: Pixels) -> Floats:
    """Square roots of each square's joint histograms of LBP and contrast, at three scales."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    shape = (len(grey) // STRIDE, grey.shape[1] // STRIDE, _PATTERNS * _CONTRASTS)
    scales = []
    for scale in range(_TEXTURE_SCALES):
        side, counts = STRIDE >> scale, np.zeros(shape, np.float32)
        padded = np.pad(grey, 1, mode="edge")
        contrast = np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _AROUND), np.uint8)
        _count_patterns(padded, contrast, side, counts)
        scales.append(np.sqrt(counts / np.float32(side**2)))
        halved = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        grey = np.asarray(halved, np.uint8)
    return np.concatenate(scales, axis=2)


HISTOGRAMS = {"colour": colour_histograms, "texture": texture_histograms}
"""The feature maps that need no network."""
