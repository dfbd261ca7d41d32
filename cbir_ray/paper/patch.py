"""The pixels that a scan looks for."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from cbir_ray.arrays import Boxes, Pixels
from cbir_ray.models.base import Region
from cbir_ray.paper import gabor
from cbir_ray.paper.windows import shrink_to_fit
from cbir_ray.slides import Slide


class Patch(NamedTuple):
    """A query's pixels, with as much of their surroundings as a filter can see."""

    pixels: Pixels
    box: Region
    """The query's place in `pixels`."""

    shrink: int
    """The source's pixels for each of these."""

    mpp: float | None
    """The source's scale."""

    @classmethod
    def read(cls, slide: Slide, region: Region, mpp: float | None) -> Self:
        shrink = shrink_to_fit(region.width, region.height)
        x, y, width, height = (value // shrink for value in region.box)
        box = Region.of(x, y, max(width, 1), max(height, 1))
        pixels, area = read_around(slide, box, shrink, gabor.MARGIN)
        return cls(pixels, Region.of(x - area.x, y - area.y, box.width, box.height), shrink, mpp)

    @classmethod
    def of_image(cls, pixels: Pixels, mpp: float | None) -> Self:
        height, width = pixels.shape[:2]
        shrink = shrink_to_fit(width, height)
        size = (max(width // shrink, 1), max(height // shrink, 1))
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
        return cls(pixels, Region.of(0, 0, *size), shrink, mpp)

    @property
    def inside(self) -> Pixels:
        x, y, width, height = self.box.box
        return self.pixels[y : y + height, x : x + width]

    @property
    def boxes(self) -> Boxes:
        return np.array([self.box.box])

    def zoom(self, mpp: float | None) -> float:
        """How many pixels of a slide at `mpp` span one of these. With no scale, pixels match."""
        return self.shrink * (self.mpp / mpp if self.mpp and mpp else 1)


def read_around(slide: Slide, area: Region, shrink: int, margin: int) -> tuple[Pixels, Region]:
    """Read an area of the reduced slide and a margin, which stops where scanning did."""
    x, y, width, height = slide.bounds.box
    left = min(area.x, max(area.x - margin, -(-x // shrink)))
    top = min(area.y, max(area.y - margin, -(-y // shrink)))
    right, bottom = area.x + area.width, area.y + area.height
    right = max(right, min(right + margin, (x + width) // shrink))
    bottom = max(bottom, min(bottom + margin, (y + height) // shrink))
    read = Region.of(left, top, right - left, bottom - top)
    level_0 = Region.of(*(value * shrink for value in read.box))
    return slide.read(level_0, (read.width, read.height)), read
