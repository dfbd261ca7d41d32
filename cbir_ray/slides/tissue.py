"""Tells tissue from glass and dirt in a low-resolution view, by comparing it with its own glass.

Tissue has texture, or a colour that the glass lacks. In doubt, it is kept.
"""

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Pixels
from cbir_ray.models.base import Region
from cbir_ray.slides.ink import find_ink
from cbir_ray.slides.morphology import (
    Grid,
    Pieces,
    closed,
    dilated,
    extremes,
    holes,
    opened,
    square,
)
from cbir_ray.slides.slide import Slide

# In grey levels.
_STAINED, _EDGE = 12, 12
"""A little more colour, and more contrast between neighbours, than JPEG noise gives on glass."""
_DEEPLY_STAINED = 36
"""More colour than a film of stain leaves on glass."""
_CLEAN, _FAINTEST_GRAIN = 2, 4
"""The most grain that clean glass has, and a little less than pale fat and faint stains."""
_DARKEST_GLASS = 150

_TINTED = 4
"""A film of stain gives a neighbourhood more colour than this, and the inside of fat does not."""

_OVER_NOISE = 1.5
"""The grain that tissue must show, as a multiple of that of the noise of the camera."""
_GRAIN_OVER_DIRT, _EDGE_OVER_DIRT = 4, 8
"""What tissue must show on dirty glass, as multiples of the glass's own grain."""
_LEAST_GLASS = 0.02
"""The share of a view that must be blank before it is taken for a sample of the glass."""
_NEARLY_NONE = 0.1
"""The share of a thing that may be unlike the rest, as rims and overlaps are."""

# In microns.
_FAT_CELL = 120
_SMALLEST_FRAGMENT = 70
"""A square of half the area of the smallest window."""
_LARGEST_HOLE_FILLED = 300
_LARGEST_PATCH = 1000
"""An image no larger than this was cut from tissue, and need not show any glass or dust."""
_WIDEST_LINE, _SHORTEST_LINE = 200, 1000

_SAMPLE = np.s_[::4, ::4]
_WIDEST_MEDIAN = 255
"""OpenCV takes no wider median."""
_WHITE = np.full(3, 255)


def find_tissue(slide: Slide, region: Region, step: int, mpp: float) -> Bools:
    """Return which squares of `region`, each `step` pixels wide, hold tissue."""
    view = slide.read(region, (region.width // step, region.height // step))
    microns = step * mpp
    contrast = _contrast(view, microns)
    # Grain is contrast that fills a neighbourhood, which that of a speck or a scratch does not.
    grain = _local_median(contrast, microns)
    glass = _glass_colour(view, grain, microns)
    balanced = np.asarray(cv2.transform(view, np.diag(glass.min() / glass)), np.uint8)
    darkest, brightest = extremes(balanced)
    chroma = np.where(extremes(view)[0] < 255, brightest - darkest, 0)

    least_grain, least_edge = _least_texture(view, grain, chroma, microns)
    # Contrast spreads one pixel beyond what causes it.
    grainy = cv2.erode((grain > least_grain).view(np.uint8), square(3)).view(np.bool_)
    clear = ~find_ink(balanced, slide, region, step, mpp)
    tissue = (grainy | (contrast > least_edge) | (chroma > _DEEPLY_STAINED)) & clear
    stained = (chroma > _STAINED) & clear
    tissue = closed(tissue | _pools(tissue, stained), _FAT_CELL / microns)

    if region.side * mpp > _LARGEST_PATCH:
        tissue &= ~_lines(tissue, stained, microns)
        tissue = _without_debris(tissue, chroma, grainy & clear, microns)
    tissue |= holes(tissue, (_LARGEST_HOLE_FILLED / microns) ** 2)
    return dilated(tissue, 3).view(np.bool_)


def _contrast(view: Pixels, microns: float) -> Grid:
    """Return the range of grey levels around each pixel."""
    darkest, _ = extremes(view)
    contrast = cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, square(3))
    # The step from glass to the pure white of an unscanned area is not texture.
    unscanned = dilated(opened(darkest == 255, _FAT_CELL / microns), 5) > 0
    contrast[unscanned & (darkest > _DARKEST_GLASS)] = 0
    return contrast


def _local_median(grid: Grid, microns: float) -> Grid:
    return cv2.medianBlur(grid, min(len(square(_FAT_CELL / microns)), _WIDEST_MEDIAN))


def _glass_colour(view: Pixels, grain: Grid, microns: float) -> Grid:
    """Return the colour of the paler half of what is blank, or white if there is no glass."""
    pixels = view[_SAMPLE]
    darkest, brightest = extremes(pixels)
    blank = (grain[_SAMPLE] <= _EDGE) & (brightest > _DARKEST_GLASS) & (darkest < 255)
    if blank.mean() < _LEAST_GLASS:
        return _WHITE
    palest = blank & (darkest >= np.median(darkest[blank]))
    red, green, blue = colour = np.median(pixels[palest], axis=0).clip(1)
    # Lamps and old mountant tint glass yellow or blue. A little pink is colloid or mucus.
    pink = min(red, blue) - green > _TINTED
    little = blank.mean() * grain.size < (_LARGEST_PATCH / microns) ** 2
    return _WHITE if pink and little else colour


def _least_texture(view: Pixels, grain: Grid, chroma: Grid, microns: float) -> tuple[Grid, Grid]:
    """Return the grain, and the contrast of an edge, that each place must exceed to be tissue."""
    sample, green = grain[_SAMPLE], np.ascontiguousarray(view[..., 1])
    # Noise puts a brighter pixel beside nearly every pixel. The dark threads of fat do not.
    brighter = (cv2.dilate(green, square(3)) - green)[_SAMPLE][sample <= _EDGE]
    noise = 2 * np.median(brighter) if len(brighter) else 0
    least_grain = np.full_like(grain, np.clip(_OVER_NOISE * noise, _FAINTEST_GRAIN, _EDGE))
    least_edge = np.full_like(grain, _EDGE)
    # A film of stain is as grainy as a faint section, but it leaves no clean glass around it.
    quiet = sample[sample <= _FAINTEST_GRAIN]
    if len(quiet) > _LEAST_GLASS * sample.size and (dirt := np.quantile(quiet, 0.75)) > _CLEAN:
        film = _local_median(chroma, microns) > _TINTED
        least_grain[film], least_edge[film] = _GRAIN_OVER_DIRT * dirt, _EDGE_OVER_DIRT * dirt
    return least_grain, least_edge


def _pools(tissue: Bools, stained: Bools) -> Bools:
    """Find smooth, pale matter such as colloid. A film of stain fades into glass with no edge."""
    smooth = Pieces(~tissue, connectivity=4)
    return smooth.select(smooth.overlap(stained) > (1 - _NEARLY_NONE) * smooth.areas).view(np.bool_)


def _lines(tissue: Grid, stained: Bools, microns: float) -> Grid:
    """Find long, thin, colourless things, even where they touch tissue: hairs, coverslip edges."""
    wide = opened(np.pad(tissue, 1), _WIDEST_LINE / microns)[1:-1, 1:-1]
    thin = Pieces(tissue & ~wide)
    long = thin.boxes[:, 2:].max(axis=1) * microns > _SHORTEST_LINE
    return thin.select(long & (thin.overlap(stained) < _NEARLY_NONE * thin.areas))


def _without_debris(tissue: Grid, chroma: Grid, grainy: Bools, microns: float) -> Grid:
    """Drop dust, bubbles and loose cells: pieces with too little stain or grain to search."""
    colours = chroma[_SAMPLE][(tissue[_SAMPLE] > 0) & (chroma[_SAMPLE] > _STAINED)]
    stained = (chroma > max(_STAINED, np.median(colours) / 2 if len(colours) else 0)) & (tissue > 0)
    pieces = Pieces(tissue)
    stain, body = pieces.overlap(stained), pieces.overlap(opened(grainy, _FAT_CELL / microns))
    kept = stain + body >= (_SMALLEST_FRAGMENT / microns) ** 2
    # Where specks hold much of the stain they are the specimen, as in cytology.
    if stain[~kept].sum() > _NEARLY_NONE * stain.sum():
        kept |= stain > 0
    return pieces.select(kept)
