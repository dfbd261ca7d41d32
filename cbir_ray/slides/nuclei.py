"""Tells leukocytes from the red cells of the same picture, so that any stain will do.

In optical density, red cells lie along one line from the glass outwards: one colour, in different
thicknesses. A nucleus is bluer than that line, or darker than overlapping red cells, or both.
"""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Floats, Pixels
from cbir_ray.slides.illumination import optical_density
from cbir_ray.slides.morphology import Grid, Pieces, opened

_BLUER = np.array([0.7, 0.7, -1])
"""Beside haemoglobin, the dyes of a nucleus absorb more red and green, and less blue."""
_LEAST_DEVIATION, _DEVIATION_PER_DENSITY = 0.025, 0.01
"""How far JPEG and the lens move the colour of even the most uniform red cells."""
_THICKEST, _THICKNESS_DEVIATION = 1.6, 0.25
"""The density of overlapping red cells, and its deviation, as multiples of one cell's."""
_GREY = 0.85
"""Dirt and shadows absorb at least this share as much blue as any other colour."""

_CYTOPLASM, _NUCLEUS = 1.5, 3.5
"""How many deviations from the red cells each lies, at least."""
_CYTOPLASM_SHARE, _NUCLEUS_SHARE = 0.18, 0.5
"""Where each ends, as a share of the strength of its own cell. In a deeply stained cell the
cytoplasm passes the bar for a nucleus, and the blur round it passes that for cytoplasm."""

_FAINTEST_CELL = 0.08
"""More green density than is left on glass once the light is levelled."""
_FEWEST_CELLS = 0.02
"""The share of a picture that red cells must cover to be measured."""
_SAMPLES = 2**13
_USUAL_RED_CELL = np.array([0.2, 0.4, 0.3], np.float32)
"""Its density in a Romanowsky stain, for pictures that show none."""
_VIOLET = np.array([0.25, 0.9], np.float32)
"""No red cell absorbs so much more red, and so much more green, than blue."""
_LEAST_OF_A_CLOSE_UP = 0.04
"""A nucleus fills more of a close-up than this."""
_LEAST_OF_ONE_CELL, _MOST_SPREAD = 0.1, 2.5
"""The share of a cropped cell that is nucleus, and how much more than a disc its lobes spread."""

_MOST_OUTLINES = 500
_ROUGHNESS = 1 / 30
"""Bumps of less than this share of a red cell's diameter are not part of its curve."""
_INTACT_ARCS = 0.6
"""The quantile of the outlines' radii that is a cell's, since ragged edges only add short ones."""


class Stained(NamedTuple):
    nuclei: Grid
    cytoplasm: Grid
    """All that is unlike red cells, the nuclei included."""
    red_cells: Grid | None
    """A close-up has none worth measuring."""


class _RedCells(NamedTuple):
    density: Floats
    axes: Floats
    """Takes a density to how much bluer it is, in deviations, and to its thickness, in cells."""

    @classmethod
    def of(cls, samples: Floats) -> Self:
        density = np.median(samples, axis=0)
        thickness = density / (density @ density)
        bluer = _BLUER - density * (_BLUER @ thickness)
        bluer /= np.linalg.norm(bluer)
        floor = _LEAST_DEVIATION + _DEVIATION_PER_DENSITY * np.linalg.norm(density)
        # For a normal distribution, the deviation is 1.48 times the median distance.
        deviation = math.hypot(1.48 * np.median(np.abs(samples @ bluer)), floor)
        return cls(density, np.array([bluer / deviation, thickness], np.float32))

    @classmethod
    def among(cls, cells: Floats) -> Self:
        """Start from the less blue half of the cells' pixels, and add all that are like those."""
        cells = cells[cells[:, 1] > np.median(cells[:, 1]) / 2]
        blue_absorbed = cells[:, 2] / (cells[:, 0].clip(0) + cells[:, 1])
        first = cls.of(cells[blue_absorbed >= np.median(blue_absorbed)])
        alike = first.deviations(cells[None])[0] < _NUCLEUS
        return cls.of(cells[alike]) if alike.any() else first

    def deviations(self, density: Floats) -> Floats:
        """How far each pixel of a picture lies from these red cells, towards a nucleus."""
        bluer, thickness = np.moveaxis(cv2.transform(density, self.axes), 2, 0)
        darker = np.maximum(thickness - _THICKEST, 0) / _THICKNESS_DEVIATION
        return np.asarray(bluer + darker, np.float32)


def separate(pixels: Pixels, *, close_up: bool = False) -> Stained:
    """Sort the pixels of a smear. A close-up has a leukocyte in it, and few red cells or none."""
    density = optical_density(np.asarray(cv2.blur(pixels, (3, 3)), np.uint8))
    step = max(1, math.isqrt(density[..., 0].size // _SAMPLES))
    samples = density[::step, ::step]
    samples = samples[_corners(samples)] if close_up else samples.reshape(-1, 3)
    cells = samples[samples[:, 1] > _FAINTEST_CELL]
    if len(cells) > _FEWEST_CELLS * len(samples):
        red_cells = _RedCells.among(cells)
        nuclei, cytoplasm = _unlike(red_cells, density)
        # If nothing stands out, what was taken for red cells may be the leukocytes themselves.
        violet = (red_cells.density[:2] - red_cells.density[2] > _VIOLET).all()
        if close_up and nuclei.mean() > _LEAST_OF_A_CLOSE_UP:
            return Stained(nuclei, cytoplasm, None)
        if not close_up and (nuclei.any() or not violet):
            return Stained(nuclei, cytoplasm, opened(density[..., 1] > red_cells.density[1] / 2, 3))
    nuclei, cytoplasm = _unlike(_RedCells.of(_USUAL_RED_CELL[None]), density)
    return Stained(nuclei, cytoplasm, None if close_up else np.zeros_like(nuclei))


def shows_one_cell(stained: Stained) -> bool:
    """Whether nuclei fill much of a picture, but not its corners, and lie close together."""
    share, points = stained.nuclei.mean(), np.argwhere(stained.nuclei)
    if share < _LEAST_OF_ONE_CELL or stained.nuclei[_corners(stained.nuclei)].mean() > share / 2:
        return False
    # For a disc, the mean squared distance from the centre is its area over 2π.
    return bool(points.var(axis=0).sum() < _MOST_SPREAD * len(points) / (2 * math.pi))


def red_cell_diameter(red_cells: Grid) -> float | None:
    """Measure red cells by the curve of their outlines, which they keep even in clumps."""
    outlines = cv2.findContours(red_cells, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    longest = sorted(outlines, key=len)[-_MOST_OUTLINES:]
    diameter = _curve(longest, 1)
    if diameter and diameter * _ROUGHNESS > 1:
        return _curve(longest, diameter * _ROUGHNESS)
    return diameter


def _curve(outlines: list[Grid], tolerance: float) -> float | None:
    """The typical diameter of the outlines' convex arcs."""
    lengths, turns = [np.zeros(0)], [np.zeros(0)]
    for outline in outlines:
        corners = cv2.approxPolyDP(outline, tolerance, closed=True)[:, 0] @ np.array([1, 1j])
        after = np.roll(corners, -1) - corners
        before = np.roll(after, 1)
        lengths.append((np.abs(before) + np.abs(after)) / 2)
        turns.append(np.angle(before * after.conj()))
    length, turn = np.concatenate(lengths), np.concatenate(turns)
    # A right angle is no arc: it is where the picture's edge cuts a cell.
    arcs = (turn > 0) & (turn < math.pi / 2)
    if not arcs.any():
        return None
    radii, weights = length[arcs] / turn[arcs], length[arcs]
    return 2 * float(np.quantile(radii, _INTACT_ARCS, weights=weights, method="inverted_cdf"))


def _corners(picture: Grid) -> Bools:
    """What lies outside the largest ellipse that fits in a picture."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in picture.shape[:2]), indexing="ij")
    return np.asarray(x**2 + y**2 > 1)


def _unlike(red_cells: _RedCells, density: Floats) -> tuple[Grid, Grid]:
    """Return the nuclei, and those with their cytoplasm."""
    red, green, blue = np.moveaxis(density, 2, 0)
    deviations = red_cells.deviations(density) * (blue < _GREY * np.maximum(red, green))
    nuclei = _patches(deviations, _NUCLEUS, _NUCLEUS_SHARE)
    return nuclei, _patches(deviations, _CYTOPLASM, _CYTOPLASM_SHARE)


def _patches(values: Grid, least: float, share: float) -> Grid:
    """Find the patches above a level, and trim each at a share of its own strength."""
    mask = opened(values > least, 3)
    within = mask > 0
    owners, inside = Pieces(mask).labels[within], values[within]
    strengths = np.bincount(owners, inside**2) / np.bincount(owners, inside).clip(1)
    mask[within] = inside > share * strengths[owners]
    return mask
