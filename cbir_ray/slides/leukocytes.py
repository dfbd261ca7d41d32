"""Finding the leukocytes of a blood smear: the retrieval paper's first step."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Doubles, Pixels
from cbir_ray.models.base import Region
from cbir_ray.slides.mask import Mask
from cbir_ray.slides.slide import Slide

_MICRONS_PER_PIXEL = 0.7
_BLOCK, _MARGIN = 2048, 128
_MOST_CELLS = 2**25
_PURPLE = 0.3
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
_SPECK = np.ones((3, 3), np.uint8)

_FRAME = 1.6
"""A leukocyte's window, as a multiple of the square root of its purple area."""

_SMALLEST, _LARGEST, _LARGEST_WITHOUT_SCALE = 0.6, 5, 16
"""Windows that can be one leukocyte's, as multiples of the index's smallest."""

_CLOSE_UP = 96


def find_leukocytes(slide: Slide, mpp: float | None, smallest: float) -> tuple[Mask, Doubles]:
    """Return the mask of the cells with a nucleus, and the centre and side of a window on each."""
    step = 2 ** max(0, round(math.log2(_MICRONS_PER_PIXEL / mpp))) if mpp else 2
    # A whole smear is examined just as closely, and only its mask is kept coarser.
    shrink = 2 ** max(0, math.ceil(math.log2(slide.bounds.side / step / _MOST_CELLS**0.5)))
    rows, columns = -(-slide.height // step), -(-slide.width // step)
    cells = np.zeros((-(-rows // shrink), -(-columns // shrink)), np.bool_)
    windows = [np.zeros((0, 3))]
    largest = smallest * (_LARGEST if mpp else _LARGEST_WITHOUT_SCALE)
    for top in range(0, rows, _BLOCK):
        for left in range(0, columns, _BLOCK):
            x, y = max(0, left - _MARGIN), max(0, top - _MARGIN)
            size = min(left + _BLOCK + _MARGIN, columns) - x, min(top + _BLOCK + _MARGIN, rows) - y
            block = Region.of(x * step, y * step, size[0] * step, size[1] * step)
            if block.clipped_to(slide.bounds):
                purple = _nuclei(slide.read(block, size))
                down, across = np.nonzero(purple)
                cells[(y + down) // shrink, (x + across) // shrink] = True
                found = _windows(purple, smallest / step, largest / step)
                found[:, :2] += x, y
                own = (found[:, :2] // _BLOCK * _BLOCK == (left, top)).all(axis=1)
                windows.append(found[own] * step)
    return Mask(cells, float(step * shrink)), np.concatenate(windows)


def leukocytes_in(picture: Pixels) -> Doubles:
    """The centre and side of a window on each leukocyte of a close-up."""
    height, width = picture.shape[:2]
    step = max(1, math.sqrt(height * width) / _CLOSE_UP)
    size = max(1, round(width / step)), max(1, round(height / step))
    small = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
    return _windows(_nuclei(small), min(size) / 4, 2 * max(size)) * step


def _nuclei(pixels: Pixels) -> Bools:
    """Haemoglobin absorbs green and blue alike, and a stained nucleus far more green than blue."""
    green, blue = _DENSITY[pixels[..., 1]], _DENSITY[pixels[..., 2]]
    glass_green, glass_blue = (np.quantile(channel[::4, ::4], 0.1) for channel in (green, blue))
    # In a close-up of one cell, the palest tenth is not glass: a purple tint is not discounted.
    purple = green - blue - min(glass_green - glass_blue, _PURPLE / 3) > _PURPLE
    return np.asarray(cv2.morphologyEx(purple.view(np.uint8), cv2.MORPH_OPEN, _SPECK), np.bool_)


def _windows(purple: Bools, smallest: float, largest: float) -> Doubles:
    """Frame each purple shape. One that may be several cells gets a window on each part too."""
    areas = cv2.connectedComponentsWithStats(purple.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    if not len(areas):
        return np.zeros((0, 3))
    # Closing gaps of a tenth of a typical cell joins the lobes of one nucleus.
    typical = math.sqrt(np.quantile(areas, 0.5, weights=areas, method="inverted_cdf"))
    across = 2 * round(min(typical, largest / _FRAME) / 10) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (across, across))
    joined = cv2.morphologyEx(purple.view(np.uint8), cv2.MORPH_CLOSE, disc)
    _, owners, shapes, centres = cv2.connectedComponentsWithStats(joined)
    sides = _FRAME * np.sqrt(shapes[:, cv2.CC_STAT_AREA])
    windows: list[tuple[float, ...]] = []
    for number in 1 + np.flatnonzero(sides[1:] >= _SMALLEST * smallest):
        x, y, width, height, _ = shapes[number]
        own = owners[y : y + height, x : x + width] == number
        parts = [(x + a, y + b, side) for a, b, side in _discs(own, smallest, largest)]
        if sides[number] <= largest:
            windows.append((*(centres[number] + 0.5), sides[number]))
        if len(parts) > 1 or sides[number] > largest:
            windows += parts
    return np.array(windows).reshape(-1, 3)


def _discs(shape: Bools, smallest: float, largest: float) -> Iterator[tuple[float, float, float]]:
    """Windows on the largest discs that fit into a shape side by side."""
    per_radius = 1.1 * _FRAME * math.sqrt(math.pi)
    room = cv2.distanceTransform(np.pad(shape, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    # In a sheet of cells there is no neck to cut at, and the windows merely cover it.
    room = np.minimum(room, largest / per_radius / 1.5)
    least = max(smallest / per_radius, 0.6 * float(room.max()))
    while (peak := cv2.minMaxLoc(room))[1] >= least:
        _, radius, _, (x, y) = peak
        yield x - 0.5, y - 0.5, radius * per_radius
        cv2.circle(room, (x, y), math.ceil(1.4 * radius), (0,), cv2.FILLED)
