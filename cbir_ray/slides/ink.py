"""Finds pen marks and black borders in a low-resolution view of a slide."""

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Pixels
from cbir_ray.models.base import Region
from cbir_ray.slides.morphology import Grid, Pieces, dilated, extremes, opened, square
from cbir_ray.slides.slide import Slide

# In grey levels: the brightest black, and how far a pen's channel stands above the others.
_BLACK = 70
_GREEN, _BLUE, _RED = 15, 60, 90
_FINE_DETAIL = 2.5
"""Ink differs less than this from its own blur, and cells differ more."""

# In microns.
_THINNEST_STROKE, _SHORTEST_STROKE = 100, 500
_CLOSE_UP = 64

_CLOSE_UP_PIXELS = 32
_CLOSE_UPS_OF_A_MARK, _MOST_MARKS_CHECKED = 9, 64


def find_ink(view: Pixels, slide: Slide, region: Region, step: int, mpp: float) -> Bools:
    """Return the ink in a view of `region`, with the blurred rim around it."""
    marks = opened(_ink_coloured(view), _THINNEST_STROKE / (step * mpp))
    if marks.any():
        marks = dilated(_without_detail(marks, slide, region, step, mpp), 7)
    return marks.view(np.bool_)


def _ink_coloured(view: Pixels) -> Bools:
    """Find black, and the green, blue and red of marker pens. Some stains look the same."""
    red, green, blue = cv2.split(view)
    ink: Bools = extremes(view)[1] < _BLACK
    ink |= cv2.subtract(green, red) > _GREEN
    ink |= cv2.subtract(blue, cv2.max(red, green)) > _BLUE
    ink |= cv2.subtract(red, cv2.max(green, blue)) > _RED
    return ink


def _without_detail(marks: Grid, slide: Slide, region: Region, step: int, mpp: float) -> Grid:
    """Keep the marks that are featureless from close up, which stained cells never are."""
    pieces, inner = Pieces(marks), cv2.erode(marks, square(5))
    featureless = np.zeros(pieces.count, np.bool_)
    side = max(_CLOSE_UP_PIXELS, round(_CLOSE_UP / mpp))
    for label in 1 + np.argsort(-pieces.areas[1:])[:_MOST_MARKS_CHECKED]:
        x, y, width, height = pieces.boxes[label]
        box = np.s_[y : y + height, x : x + width]
        places = np.argwhere((pieces.labels[box] == label) & (inner[box] > 0)) + np.array([y, x])
        if len(places) and max(width, height) * step * mpp >= _SHORTEST_STROKE:
            spread = np.linspace(0, len(places) - 1, _CLOSE_UPS_OF_A_MARK + 2, dtype=int)[1:-1]
            corners = (places[spread] + 0.5) * step - side / 2
            spots = (Region.of(region.x + x, region.y + y, side, side) for y, x in corners)
            featureless[label] = np.median([_detail(slide, spot) for spot in spots]) < _FINE_DETAIL
    return pieces.select(featureless)


def _detail(slide: Slide, spot: Region) -> float:
    pixels = slide.read(spot, (_CLOSE_UP_PIXELS, _CLOSE_UP_PIXELS))
    return float(cv2.absdiff(pixels, cv2.blur(pixels, (9, 9))).mean())
