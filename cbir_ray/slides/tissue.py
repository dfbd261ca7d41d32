"""Tells tissue from glass, ink and black borders in a low-resolution view. In doubt, it keeps."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Bools, Pixels
from cbir_ray.models.base import Region
from cbir_ray.slides.slide import Slide

_Cells: TypeAlias = NDArray[Any]
"""One byte per cell, as OpenCV likes its masks: 0 or 1."""

# In grey levels, each a little above what JPEG noise gives on bare glass.
_STAINED, _TEXTURED = 12, 12
_STRONGEST_TINT = 30
_BLACK = 70
_FINE_DETAIL = 2.5

# In microns.
_FAT_CELL = 120
_THINNEST_STROKE, _SHORTEST_STROKE = 100, 500
_CLOSE_UP = 64
_WIDEST_COVERSLIP_EDGE = 80
_SHORTEST_COVERSLIP_EDGE = 1000

_MOST_MARKS_CHECKED = 64


def find_tissue(slide: Slide, region: Region, step: int, mpp: float) -> Bools:
    """Return which cells of `region`, each `step` pixels wide, hold tissue."""
    view = slide.read(region, (region.width // step, region.height // step))
    microns = step * mpp
    darkest, brightest = _extremes(view)
    textured = cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, _square(3)) > _TEXTURED
    stained = _stained(view, brightest - darkest, ~textured)

    marks = _opened(_ink_coloured(view, brightest), _THINNEST_STROKE / microns)
    marks = cv2.dilate(_without_detail(marks, slide, region, step, mpp), _square(7))
    # The step from glass to the pure white of an unscanned area is not texture.
    unscanned = _opened((darkest == 255).view(np.uint8), _FAT_CELL / microns)
    textured &= (cv2.dilate(unscanned, _square(5)) == 0) | (darkest < 170)
    tissue = ((stained | textured) & (marks == 0)).view(np.uint8)

    tissue = _without_lines(tissue, stained, microns)
    tissue = cv2.morphologyEx(tissue, cv2.MORPH_CLOSE, _square(_FAT_CELL / microns))
    result: Bools = cv2.dilate(tissue, _square(3)) > 0
    return result


def _stained(view: Pixels, chroma: _Cells, smooth: Bools) -> Bools:
    """Find what has a colour other than grey and the glass's own tint."""
    stained: Bools = chroma > _STAINED
    sample = np.s_[::4, ::4]
    pale = view[sample][smooth[sample] & (chroma[sample] <= _STRONGEST_TINT)]
    pale = pale[(pale.min(axis=1) > 150) & (pale.min(axis=1) < 255)]
    if len(pale) > 0.05 * chroma[sample].size:
        red, green, blue = tint = np.median(pale, axis=0)
        # Lamps and old mountant tint glass yellow or blue. Only stain takes out the green.
        if green >= min(red, blue) and np.ptp(tint) > _STAINED / 3:
            darkest, brightest = _extremes(cv2.transform(view, np.diag(tint.min() / tint)))
            stained &= brightest - darkest > _STAINED
    return stained


def _ink_coloured(view: Pixels, brightest: _Cells) -> _Cells:
    """Find black, and the green, blue and red of marker pens. Some stains look the same."""
    red, green, blue = cv2.split(view)
    green_or_blue = (cv2.subtract(green, red) > 15) | (cv2.subtract(blue, cv2.max(red, green)) > 60)
    scarlet = cv2.subtract(red, cv2.max(green, blue)) > 90
    ink: Bools = (brightest < _BLACK) | green_or_blue | scarlet
    return ink.view(np.uint8)


def _without_detail(marks: _Cells, slide: Slide, region: Region, step: int, mpp: float) -> _Cells:
    """Keep the marks that are featureless from close up, which stained cells never are."""
    if not marks.any():
        return marks
    count, labels, stats, _ = cv2.connectedComponentsWithStats(marks)
    inner = cv2.erode(marks, _square(5))
    featureless = np.zeros(count, np.uint8)
    side = max(_CLOSE_UP // 2, round(_CLOSE_UP / mpp))
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MOST_MARKS_CHECKED]:
        x, y, width, height = stats[label, :4]
        box = np.s_[y : y + height, x : x + width]
        places = np.argwhere((labels[box] == label) & (inner[box] > 0)) + np.array([y, x]) + 0.5
        if len(places) and max(width, height) * step * mpp >= _SHORTEST_STROKE:
            chosen = places[np.linspace(0, len(places) - 1, 11, dtype=int)[1:-1]] * step - side / 2
            spots = (Region.of(region.x + x, region.y + y, side, side) for y, x in chosen)
            details = [_detail(slide, spot) for spot in spots]
            featureless[label] = np.median(details) < _FINE_DETAIL
    return featureless[np.asarray(labels, np.int32)]


def _detail(slide: Slide, spot: Region) -> float:
    pixels = slide.read(spot, (_CLOSE_UP // 2, _CLOSE_UP // 2))
    return float(cv2.absdiff(pixels, cv2.blur(pixels, (9, 9))).mean())


def _without_lines(tissue: _Cells, stained: Bools, microns: float) -> _Cells:
    """Drop long, thin, colourless things: coverslip edges, scratches and seams."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(tissue)
    width, height, area = stats[:, 2:].T
    length = np.maximum(width, height)
    # The outline of a coverslip is as long as four of its sides.
    thin = area < 2 * (width + height) * (_WIDEST_COVERSLIP_EDGE / microns)
    line = thin & (length * microns > _SHORTEST_COVERSLIP_EDGE)
    line[0] = False
    if not line.any():
        return tissue
    line &= np.bincount(labels[stained], minlength=count) < 0.1 * area
    kept: _Cells = tissue & ~line[labels]
    return kept


def _extremes(view: _Cells) -> tuple[_Cells, _Cells]:
    red, green, blue = cv2.split(view)
    return cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)


def _opened(cells: _Cells, side: float) -> _Cells:
    return cv2.morphologyEx(cells, cv2.MORPH_OPEN, _square(side))


def _square(side: float) -> _Cells:
    odd = max(3, int(side) | 1)
    return np.ones((odd, odd), np.uint8)
