"""The pixels that a scan looks for."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from cbir_ray.arrays import Boxes, Pixels
from cbir_ray.models.base import Region
from cbir_ray.paper import gabor
from cbir_ray.paper.windows import downsample_to_fit
from cbir_ray.slides import Slide


class Patch(NamedTuple):
    """A query's pixels, with as much of their surroundings as a filter can see."""

    pixels: Pixels
    box: Region
    """The query's place in `pixels`."""

    downsample: int
    """How many of the source's pixels, along a side, one of these pixels stands for."""

    mpp: float | None
    """The source's microns per pixel."""

    @classmethod
    def read(cls, slide: Slide, region: Region, mpp: float | None) -> Self:
        downsample = downsample_to_fit(region.width, region.height)
        x, y, width, height = (value // downsample for value in region.box)
        box = Region.of(x, y, max(width, 1), max(height, 1))
        pixels, area = read_around(slide, box, downsample, gabor.MARGIN)
        return cls(
            pixels, Region.of(x - area.x, y - area.y, box.width, box.height), downsample, mpp
        )

    @classmethod
    def of_image(cls, pixels: Pixels, mpp: float | None) -> Self:
        height, width = pixels.shape[:2]
        downsample = downsample_to_fit(width, height)
        size = (max(width // downsample, 1), max(height // downsample, 1))
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
        return cls(pixels, Region.of(0, 0, *size), downsample, mpp)

    @property
    def inside(self) -> Pixels:
        x, y, width, height = self.box.box
        return self.pixels[y : y + height, x : x + width]

    @property
    def boxes(self) -> Boxes:
        return np.array([self.box.box])

    def zoom(self, mpp: float | None) -> float:
        """How many pixels of a slide at `mpp` span one of these. It is 1:1 without a scale."""
        return self.downsample * (self.mpp / mpp if self.mpp and mpp else 1)


def read_around(slide: Slide, area: Region, downsample: int, margin: int) -> tuple[Pixels, Region]:
    """Read an area with a margin round it, and return the pixels and the region that they cover.

    Both regions are in the pixels of the downsampled slide. The margin stops at the edge of the
    scanned area.
    """
    x, y, width, height = slide.bounds.box
    left = min(area.x, max(area.x - margin, -(-x // downsample)))
    top = min(area.y, max(area.y - margin, -(-y // downsample)))
    right, bottom = area.x + area.width, area.y + area.height
    right = max(right, min(right + margin, (x + width) // downsample))
    bottom = max(bottom, min(bottom + margin, (y + height) // downsample))
    read = Region.of(left, top, right - left, bottom - top)
    level_0 = Region.of(*(value * downsample for value in read.box))
    return slide.read(level_0, (read.width, read.height)), read
