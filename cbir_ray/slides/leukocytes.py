"""Finding the leukocytes of a blood smear, with one window for each: the retrieval paper's ROIs."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from cbir_ray.arrays import Bools, Doubles, Ints, Pixels
from cbir_ray.models.base import Region
from cbir_ray.slides.mask import Mask
from cbir_ray.slides.morphology import Grid, Pieces, holes
from cbir_ray.slides.nuclei import Stained, red_cell_diameter, separate, shows_one_cell
from cbir_ray.slides.slide import Slide

_MICRONS_PER_PIXEL = 0.55
"""Fine enough for the lobes of a nucleus."""
_RED_CELL_MICRONS = 7.5
_BLOCK, _MARGIN = 2048, 128
_LARGEST_MASK = 2**25
_CLOSE_UP = 96
"""The side at which an uploaded picture is examined."""
_LARGEST_CLOSE_UP = 400
"""An image up to this side may be one cell, as collections of cropped cells have them."""

_FRAME = 1.6
"""A leukocyte's window, as a multiple of the square root of its area."""
_SMALLEST_WINDOW = 0.6
"""As a multiple of the index's smallest box."""

# In diameters of a red cell, which is the haematologist's ruler.
_SMALLEST_NUCLEUS = 0.45
"""The square root of its area. A platelet is smaller, and an erythroblast's nucleus larger."""
_THICKEST_LOBE = 0.42
"""A larger radius than this is that of a whole nucleus."""
_GAP_BETWEEN_LOBES = 0.3
_LARGEST_PALE_SPOT = 0.35
"""A hole in a nucleus up to this size, such as a nucleolus, makes no neck."""
_LONGEST_NUCLEUS = 3.2
_WIDEST_CYTOPLASM = 0.6

_NECK = 0.7
"""Two nuclei that touch are narrower between them than this share of the smaller one's width."""
_RADIUS_STEP = 1.15


def find_leukocytes(
    slide: Slide, mpp: float | None, smallest: float, within: Mask | None = None
) -> tuple[Mask, Doubles]:
    """Return the mask of the cells with a nucleus, and the centre and side of a window on each.

    Given `within`, only the cells whose centres lie in that mask count.
    """
    step = 2 ** max(0, round(math.log2(_MICRONS_PER_PIXEL / mpp))) if mpp else 2
    # A whole smear is examined just as closely, and only its mask is kept coarser.
    shrink = 2 ** max(0, math.ceil(math.log2(slide.bounds.side / step / _LARGEST_MASK**0.5)))
    rows, columns = -(-slide.height // step), -(-slide.width // step)
    mask = np.zeros((-(-rows // shrink), -(-columns // shrink)), np.bool_)
    windows, maybe_close_up = [np.zeros((0, 3))], slide.bounds.side <= _LARGEST_CLOSE_UP
    for top in range(0, rows, _BLOCK):
        for left in range(0, columns, _BLOCK):
            x, y = max(0, left - _MARGIN), max(0, top - _MARGIN)
            size = min(left + _BLOCK + _MARGIN, columns) - x, min(top + _BLOCK + _MARGIN, rows) - y
            block = Region.of(x * step, y * step, size[0] * step, size[1] * step)
            if block.clipped_to(slide.bounds) and (
                not within or within.coverage(np.array(block.box)).any()
            ):
                pixels = slide.read(block, size)
                stained = separate(pixels, close_up=maybe_close_up)
                if maybe_close_up and not shows_one_cell(stained):
                    stained = separate(pixels)
                ruler = _RED_CELL_MICRONS / mpp / step if mpp else _ruler(stained)
                cells, found = _leukocytes(stained, ruler, _SMALLEST_WINDOW * smallest / step)
                down, across = np.nonzero(cells)
                points = np.column_stack([x + across, y + down])
                found[:, :2] += x, y
                if within:
                    points = points[within.holds(points * step)]
                    found = found[within.holds(found[:, :2] * step)]
                mask[points[:, 1] // shrink, points[:, 0] // shrink] = True
                own = (found[:, :2] // _BLOCK * _BLOCK == (left, top)).all(axis=1)
                windows.append(found[own] * step)
    return Mask(mask, float(step * shrink)), np.concatenate(windows)


def leukocytes_in(picture: Pixels) -> Doubles:
    """The centre and side of a window on each leukocyte of a close-up."""
    height, width = picture.shape[:2]
    step = max(1, math.sqrt(height * width) / _CLOSE_UP)
    size = max(1, round(width / step)), max(1, round(height / step))
    small = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
    stained = separate(small, close_up=True)
    return _leukocytes(stained, _ruler(stained), 0)[1] * step


def _ruler(stained: Stained) -> float:
    """The diameter of the red cells, or where there are none, the size of a typical nucleus."""
    if stained.red_cells is None:
        # A close-up shows too few red cells, but its nucleus is about as large as one of them.
        return math.sqrt(stained.nuclei.sum())
    if diameter := red_cell_diameter(stained.red_cells):
        return diameter
    areas = Pieces(stained.nuclei).areas[1:]
    typical = np.quantile(areas, 0.5, weights=areas, method="inverted_cdf") if len(areas) else 0
    return math.sqrt(typical)


def _leukocytes(stained: Stained, ruler: float, smallest_window: float) -> tuple[Bools, Doubles]:
    """Give each nucleus the cytoplasm that is nearest to it, and frame the two together."""
    owners, count = np.zeros(stained.nuclei.shape, np.int32), 0
    for count, points in enumerate(_nuclei(stained.nuclei, ruler), start=1):
        owners[points[:, 1], points[:, 0]] = count
    if not count:
        return owners > 0, np.zeros((0, 3))
    distances, nearest = _nearest(owners)
    pieces = Pieces(stained.cytoplasm | stained.nuclei)
    cells = pieces.select(pieces.overlap(owners > 0) > 0) & (distances < _WIDEST_CYTOPLASM * ruler)
    y, x = np.nonzero(cells)
    areas = np.bincount(nearest[y, x])[1:]
    centres = [np.bincount(nearest[y, x], axis)[1:] / areas + 0.5 for axis in (x, y)]
    windows = np.column_stack([*centres, _FRAME * np.sqrt(areas)])
    return cells > 0, windows[windows[:, 2] >= smallest_window]


def _nuclei(mask: Grid, ruler: float) -> Iterator[Ints]:
    """The x and y of each nucleus's pixels. Lobes are joined, and cells that touch are parted."""
    gap = int(_GAP_BETWEEN_LOBES * ruler) | 1
    groups = Pieces(cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (gap, gap))))
    least = max(1, (_SMALLEST_NUCLEUS * ruler) ** 2)
    for number in np.flatnonzero(groups.overlap(mask) >= least):
        x, y, width, height = groups.boxes[number]
        box = np.s_[y : y + height, x : x + width]
        shape = np.pad(mask[box] & (groups.labels[box] == number), 1)
        for part in _cut_at_necks(shape, ruler):
            for points in _cut_to_length(part, _LONGEST_NUCLEUS * ruler):
                if len(points) >= least:
                    yield points + np.array([x - 1, y - 1])


def _cut_at_necks(shape: Grid, ruler: float) -> list[Ints]:
    """Part a shape among its cores: places too thick to be lobes, with a neck between them."""
    solid: Grid = shape | holes(shape, (_LARGEST_PALE_SPOT * ruler) ** 2)
    room = cv2.distanceTransform(solid, cv2.DIST_L2, cv2.DIST_MASK_5)
    points, radius = np.argwhere(shape)[:, ::-1], _THICKEST_LOBE * ruler
    most, best = 1, None
    while radius <= room.max():
        pieces = Pieces(room > _NECK * radius)
        cores = pieces.overlap(room >= radius) > 0
        if cores.sum() > most:
            most, best = cores.sum(), pieces.labels * pieces.select(cores)
        radius *= _RADIUS_STEP
    if best is None:
        return [points]
    owners = _nearest(best)[1][shape > 0]
    order = np.argsort(owners, kind="stable")
    return np.split(points[order], np.flatnonzero(np.diff(owners[order])) + 1)


def _cut_to_length(points: Ints, longest: float) -> Iterator[Ints]:
    """Halve what is too long for one nucleus. In a sheet of cells there is no neck to cut at."""
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    # An ellipse is four of its standard deviations long.
    if 4 * math.sqrt(variances[-1]) <= longest:
        yield points
    else:
        beyond = centred @ axes[:, -1] > 0
        yield from _cut_to_length(points[beyond], longest)
        yield from _cut_to_length(points[~beyond], longest)


def _nearest(labels: Grid) -> tuple[Grid, Grid]:
    """For every pixel, the distance to the nearest one that has a label, and that label."""
    distances, numbers = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the labelled pixels from 1, row by row.
    return distances, labels[labels > 0][np.asarray(numbers, np.int32) - 1]
