"""Turning the shapes that a pathologist drew into the points at which patches are cut."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cbir_ray.annotations.shapes import Annotation, path_lengths
from cbir_ray.arrays import Boxes, Doubles
from cbir_ray.atlas.stereology import centred_start, grid

GRID_NOTE = "grid seed"
"""The note that marks a shape as part of a sampling grid."""
PATCH_NOTE = "grid patch"
"""The note that gives the side of that grid's patches, in pixels."""

_PATCHES_PER_OUTLINE = 400
_PROBES = np.array([(x, y) for x in (-0.4, 0, 0.4) for y in (-0.4, 0, 0.4)])
"""Nine points across a patch, in patch sides, which tell how much of it is inside an outline."""


@dataclass(frozen=True)
class PatchCentre:
    """The middle of a labelled patch, in level-0 pixels."""

    x: float
    y: float
    label: str
    counted: bool
    """Whether it was labelled as one point, and so counts towards area fractions."""


def patch_centres(annotations: Sequence[Annotation], side: float) -> Iterator[PatchCentre]:
    """Yield the points that one slide's labelled shapes stand for.

    A short line stands for the grid point that it was drawn at, or else for its middle. A long line
    gives a patch every `side` pixels, and an outline is filled with patches.
    """
    grid_points = np.array([each.centre for each in annotations if GRID_NOTE in each.notes])
    outlines = [each for each in annotations if each.kind == "outline" and each.label]
    extents = np.array([each.region.box for each in outlines], np.int64)
    for annotation in annotations:
        if annotation.label is None:
            continue
        if annotation.kind == "point" or GRID_NOTE in annotation.notes:
            points = annotation.centre[None]
        elif annotation.kind == "line":
            points = _along(annotation, side, grid_points)
        else:
            points = _filling(annotation, side)
        counted = len(points) == 1 and (annotation.kind != "outline" or annotation.area <= side**2)
        if annotation.kind == "outline" and len(points) > 1:
            points = _outside_inner_outlines(points, annotation, outlines, extents)
        for x, y in points.tolist():
            yield PatchCentre(x, y, annotation.label, counted or GRID_NOTE in annotation.notes)


def _along(line: Annotation, side: float, grid_points: Doubles) -> Doubles:
    count = min(int(np.ptp(line.vertices, axis=0).max() // side), _PATCHES_PER_OUTLINE)
    if count > 1:
        lengths = path_lengths(line.vertices)
        stops = (np.arange(count) + 0.5) * lengths[-1] / count
        return np.column_stack([np.interp(stops, lengths, axis) for axis in line.vertices.T])
    if len(grid_points):
        gaps = np.abs(grid_points - line.centre).max(axis=1)
        if gaps.min() <= side / 2:
            return grid_points[[gaps.argmin()]]
    return line.centre[None]


def _filling(outline: Annotation, side: float) -> Doubles:
    """Tile an outline with patches that lie mostly inside it. In a very large one, leave gaps."""
    extent = outline.region
    step = max(side, math.sqrt(outline.area / _PATCHES_PER_OUTLINE), extent.side / 300)
    step = max(step, max(extent.width, extent.height) / 10_000)
    points = grid(extent, step, centred_start(extent, step))
    points = points[
        (points + side / 2 <= (extent.x + extent.width, extent.y + extent.height)).all(1)
    ]
    points = points[outline.contains(points)]
    mostly_inside = points[_share_inside(outline, points, side) > 0.5]
    return mostly_inside if len(mostly_inside) else _innermost(outline, side)


def _outside_inner_outlines(
    points: Doubles, outline: Annotation, outlines: Sequence[Annotation], extents: Boxes
) -> Doubles:
    """Where outlines of two types overlap, as necrosis within a tumour, the smaller one stands."""
    low, high = points.min(axis=0), points.max(axis=0)
    near = ((extents[:, :2] <= high) & (extents[:, :2] + extents[:, 2:] >= low)).all(axis=1)
    area = outline.area
    for other in (outlines[number] for number in np.flatnonzero(near).tolist()):
        if other.label != outline.label and other.area < area:
            points = points[~other.contains(points)]
    return points


def _innermost(outline: Annotation, side: float) -> Doubles:
    """The best single patch for an outline that is small, thin or hollow."""
    offsets = np.array([(x, y) for x in range(-8, 9) for y in range(-8, 9)]) / 17
    offsets = offsets[np.argsort(np.linalg.norm(offsets, axis=1), kind="stable")]
    points = outline.centre + offsets * np.ptp(outline.vertices, axis=0)
    points = points[outline.contains(points)]
    if not len(points):
        return outline.vertices[:1]
    is_small = outline.region.side <= 2 * side
    return np.array([points[0 if is_small else _share_inside(outline, points, side).argmax()]])


def _share_inside(outline: Annotation, points: Doubles, side: float) -> Doubles:
    probes = (points[:, None] + _PROBES * side).reshape(-1, 2)
    return np.asarray(outline.contains(probes).reshape(-1, len(_PROBES)).mean(axis=1))
