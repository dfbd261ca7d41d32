"""The leukocyte mask of a blood smear: the retrieval paper's first step."""

import math

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Pixels
from cbir_ray.models.base import Region
from cbir_ray.slides.mask import Mask
from cbir_ray.slides.slide import Slide

_MICRONS_PER_PIXEL = 0.7
_BLOCK = 1024
_MOST_CELLS = 2**25
_PURPLE = 0.3
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
_SPECK = np.ones((3, 3), np.uint8)


def leukocyte_mask(slide: Slide, mpp: float | None) -> Mask:
    """Find the cells with a nucleus, block by block. Glass and red cells are left out."""
    step = 2 ** max(0, round(math.log2(_MICRONS_PER_PIXEL / mpp))) if mpp else 2
    # A whole smear is examined just as closely, and only its mask is kept coarser.
    shrink = 2 ** max(0, math.ceil(math.log2(slide.bounds.side / step / _MOST_CELLS**0.5)))
    rows, columns = -(-slide.height // step), -(-slide.width // step)
    cells = np.zeros((-(-rows // shrink), -(-columns // shrink)), np.bool_)
    for top in range(0, rows, _BLOCK):
        for left in range(0, columns, _BLOCK):
            size = min(_BLOCK, columns - left), min(_BLOCK, rows - top)
            block = Region.of(left * step, top * step, size[0] * step, size[1] * step)
            if block.clipped_to(slide.bounds):
                y, x = np.nonzero(_nuclei(slide.read(block, size)))
                cells[(top + y) // shrink, (left + x) // shrink] = True
    return Mask(cells, float(step * shrink))


def _nuclei(pixels: Pixels) -> Bools:
    """Haemoglobin absorbs green and blue alike, and a stained nucleus far more green than blue."""
    green, blue = _DENSITY[pixels[..., 1]], _DENSITY[pixels[..., 2]]
    glass_green, glass_blue = (np.quantile(channel[::4, ::4], 0.1) for channel in (green, blue))
    # In a close-up of one cell, the palest tenth is not glass: a purple tint is not discounted.
    purple = green - blue - min(glass_green - glass_blue, _PURPLE / 3) > _PURPLE
    return np.asarray(cv2.morphologyEx(purple.view(np.uint8), cv2.MORPH_OPEN, _SPECK), np.bool_)
