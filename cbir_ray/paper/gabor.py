"""Gabor wavelet features: the mean and spread of the response at 5 scales and 8 directions."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats, Pixels

FREQUENCIES = (0.05, 0.05 * 8**0.25, 0.05 * 8**0.5, 0.05 * 8**0.75, 0.4)
"""In cycles per pixel: the range of Manjunath and Ma's filter bank, which the paper cites."""

DIRECTIONS = 8

# The envelope's σ, in wavelengths, for a bandwidth of one octave.
_SIGMA = 3 / math.pi * math.sqrt(math.log(2) / 2)

MARGIN = math.ceil(3 * _SIGMA / FREQUENCIES[0])
"""How far beyond a window the widest filter looks."""


def describe(pixels: Pixels, boxes: Boxes) -> Doubles:
    """Filter an image once, and return boxes × 40 filters × (mean, standard deviation)."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) / np.float32(255)
    left, top = boxes[:, 0], boxes[:, 1]
    right, bottom = left + boxes[:, 2], top + boxes[:, 3]
    areas = boxes[:, 2] * boxes[:, 3]
    features = np.empty((len(boxes), len(FREQUENCIES), DIRECTIONS, 2))
    sums, squares = np.empty((2, grey.shape[0] + 1, grey.shape[1] + 1))
    for scale, frequency in enumerate(FREQUENCIES):
        for direction, response in _responses(grey, frequency):
            cv2.integral2(response, sums, squares, cv2.CV_64F, cv2.CV_64F)
            mean, power = (
                (to[bottom, right] - to[bottom, left] - to[top, right] + to[top, left]) / areas
                for to in (sums, squares)
            )
            features[:, scale, direction, 0] = mean
            features[:, scale, direction, 1] = np.sqrt(np.maximum(power - mean**2, 0))
    return features.reshape(len(boxes), -1, 2)


def distances(features: Doubles, query: Doubles) -> Doubles:
    """The paper's distance: over the filters, the sum of the gaps in the plane of mean and σ."""
    return np.asarray(np.linalg.norm(features - query, axis=2).sum(axis=1))


def _responses(grey: Floats, frequency: float) -> Iterator[tuple[int, Floats]]:
    """The magnitude of each direction's response.

    A filter with a round envelope is separable into a complex wave along x and one along y, which
    makes four real convolutions. The mirrored direction reuses the same four with other signs.
    """
    sigma = _SIGMA / frequency
    for direction in range(DIRECTIONS // 2 + 1):
        angle = math.pi * direction / DIRECTIONS
        radius = math.ceil(3 * sigma * max(math.cos(angle), math.sin(angle)))
        offsets = np.arange(-radius, radius + 1)
        envelope = np.exp(-0.5 * (offsets / sigma) ** 2) / (math.sqrt(2 * math.pi) * sigma)
        across, down = (
            envelope * np.exp(2j * math.pi * frequency * part * offsets)
            for part in (math.cos(angle), math.sin(angle))
        )
        cos_cos, cos_sin, sin_cos, sin_sin = (
            np.asarray(cv2.sepFilter2D(grey, -1, x.copy(), y.copy(), borderType=cv2.BORDER_REFLECT))
            for x in (across.real, across.imag)
            for y in (down.real, down.imag)
        )
        yield direction, _magnitude(cos_cos - sin_sin, sin_cos + cos_sin)
        if 0 < direction < DIRECTIONS // 2:
            yield DIRECTIONS - direction, _magnitude(cos_cos + sin_sin, sin_cos - cos_sin)


def _magnitude(real: Floats, imaginary: Floats) -> Floats:
    # cv2.magnitude is not used, because its last bit depends on how its arrays are aligned in
    # memory, and a scan has to give the same distances on every worker.
    real *= real
    real += np.square(imaginary, out=imaginary)
    return np.sqrt(real, out=real)
