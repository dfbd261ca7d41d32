"""Operations on the grids from which masks are made."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Grid: TypeAlias = NDArray[Any]
"""An array as OpenCV takes it. A mask has one byte for each point: 0 or 1."""


def extremes(pixels: Grid) -> tuple[Grid, Grid]:
    """Return each pixel's darkest and brightest channel."""
    red, green, blue = cv2.split(pixels)
    return cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)


def opened(grid: Grid, side: float) -> Grid:
    return cv2.morphologyEx(grid.view(np.uint8), cv2.MORPH_OPEN, square(side))


def closed(grid: Grid, side: float) -> Grid:
    return cv2.morphologyEx(grid.view(np.uint8), cv2.MORPH_CLOSE, square(side))


def dilated(grid: Grid, side: float) -> Grid:
    return cv2.dilate(grid.view(np.uint8), square(side))


def square(side: float) -> Grid:
    odd = max(3, int(side) | 1)
    return np.ones((odd, odd), np.uint8)


class Pieces:
    """The connected components of a mask. Number 0 is everything outside the mask."""

    def __init__(self, mask: Grid, connectivity: int = 8) -> None:
        self.count, labels, stats, _ = cv2.connectedComponentsWithStats(
            mask.view(np.uint8), connectivity=connectivity
        )
        self.labels: Grid = labels
        self.boxes: Grid = stats[:, :4]
        self.areas: Grid = stats[:, cv2.CC_STAT_AREA]

    def overlap(self, mask: Grid) -> Grid:
        """Count the points of each piece that another mask has too."""
        return np.bincount(self.labels[mask.view(np.bool_)], minlength=self.count)

    def select(self, chosen: Grid) -> Grid:
        """Return the mask of the chosen pieces."""
        selected: Grid = (chosen & (np.arange(self.count) > 0)).view(np.uint8)[self.labels]
        return selected


def holes(mask: Grid, largest: float) -> Grid:
    """Return the gaps that a mask encloses, up to an area."""
    gaps = Pieces(np.pad(mask == 0, 1, constant_values=True), connectivity=4)
    small = gaps.areas <= largest
    small[gaps.labels[0, 0]] = False
    return gaps.select(small)[1:-1, 1:-1]
