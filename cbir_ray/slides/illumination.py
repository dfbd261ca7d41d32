"""Optical density against a picture's own glass, whatever its tint and however it was lit."""

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Floats, Pixels
from cbir_ray.slides.morphology import Pieces, dilated, extremes

_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 8) / 263)
"""The density of each grey level. The offset keeps noise in the darkest levels from dominating."""

_SAMPLES_ACROSS = 96
_GLASS_SHARE = 0.1
"""Even between crowded cells, this much of a smear is bare."""
_PARTS_ACROSS = 6
_UNEVENNESS = 0.06
"""How far glass may lie above the fitted light, in density summed over the three colours."""
_FITS = 5
"""Fitting the light and choosing the glass depend on each other, and settle in so many rounds."""

_BLACK, _LEAST_SURROUND, _FRINGE = 0.2, 0.01, 0.03
"""The black around an eyepiece's field: its brightness as a share of the glass's, its least area,
and the width of the coloured fringe inside it, both as shares of the picture."""


def optical_density(pixels: Pixels) -> Floats:
    """Return the density in red, green and blue. It is 0 on glass and outside the field."""
    height, width = pixels.shape[:2]
    size = min(width, _SAMPLES_ACROSS), min(height, _SAMPLES_ACROSS)
    sample = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
    lit = _field_of_view(sample)
    density: Floats = np.asarray(cv2.LUT(pixels, _DENSITY), np.float32)
    density -= cv2.resize(_glass(_DENSITY[sample], lit), (width, height))
    if not lit.all():
        density[cv2.resize(lit.astype(np.float32), (width, height)) < 0.5] = 0
    return density


def _field_of_view(sample: Pixels) -> Bools:
    brightest = extremes(sample)[1]
    black = Pieces(brightest < _BLACK * brightest.max())
    border = np.ones_like(brightest, np.bool_)
    border[1:-1, 1:-1] = False
    surround = (black.overlap(border) > 0) & (black.areas > _LEAST_SURROUND * border.size)
    outside = black.select(surround)
    # Where the picture cuts the field's rim, the fringe may show without the black.
    outside[border] = outside.any()
    lit: Bools = dilated(outside, 2 * _FRINGE * _SAMPLES_ACROSS + 1) == 0
    return lit if lit.any() else ~lit


def _glass(density: Floats, lit: Bools) -> Floats:
    """Fit a dome of light to the palest pixels."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in lit.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x**2, y**2, (x**2 + y**2) ** 2], axis=-1)
    at, seen = terms[lit], density[lit]
    # Each part of the picture offers its palest pixels, so that dim corners have their say.
    row, column = (
        at * _PARTS_ACROSS // n for at, n in zip(np.nonzero(lit), lit.shape, strict=True)
    )
    parts = row * _PARTS_ACROSS + column
    total = seen.sum(axis=1)
    order = np.lexsort((total, parts))
    first, last = (np.searchsorted(parts[order], parts[order], side) for side in ("left", "right"))
    palest = order[np.arange(len(order)) - first <= _GLASS_SHARE * (last - first)]
    chosen = palest
    for _ in range(_FITS):
        weights = np.linalg.lstsq(at[chosen], seen[chosen])[0]
        above = (seen[palest] - at[palest] @ weights).sum(axis=1)
        chosen = palest[above <= max(np.median(above), _UNEVENNESS)]
    light = terms @ weights
    middle = light[lit.shape[0] // 2, lit.shape[1] // 2].sum()
    # Light never falls off towards the middle. That is a cell which fills the picture.
    if middle > light[lit].sum(axis=1).mean() + _UNEVENNESS:
        light[:] = np.median(seen[total <= np.quantile(total, _GLASS_SHARE)], axis=0)
    return np.asarray(light, np.float32)
