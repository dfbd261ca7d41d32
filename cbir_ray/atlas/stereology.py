"""Point counting: a square grid over the tissue, and the area fractions that its labels give."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Boxes, Doubles
from cbir_ray.errors import TooLargeError
from cbir_ray.models.base import Region
from cbir_ray.models.grids import AreaFraction

Coverage = Callable[[Boxes], NDArray[np.floating]]
"""The share of each box that is tissue."""

STEP, PATCH, PAPER_MPP = 1000, 400, 0.5
"""The paper's grid step and patch side in pixels, and the µm in each of its pixels."""

MAX_GRID_POINTS = 1_000_000

# Ever finer steps, in patch sides. The first that gives its number of points on tissue is used.
_ADAPTIVE_STEPS = ((STEP / PATCH, 100), (1.0, 12), (0.5, 1), (0.25, 1))


def random_start(step: float, seed: int | list[int]) -> Doubles:
    """Put the first point anywhere within one step, so that every place has an equal chance."""
    return np.floor(np.random.default_rng(seed).random(2) * step)


def centred_start(area: Region, step: float) -> Doubles:
    """The start that leaves equal margins on opposite sides."""
    size = np.array([area.width, area.height])
    return np.asarray((size - (np.maximum(size // step, 1) - 1) * step) / 2)


def grid(area: Region, step: float, start: Doubles) -> Doubles:
    """The x, y of each point, row by row. `start` counts from the area's corner."""
    if math.ceil(area.width / step) * math.ceil(area.height / step) > MAX_GRID_POINTS:
        raise TooLargeError(
            f"A step of {step:g} px gives more than {MAX_GRID_POINTS:,} points: use a longer one."
        )
    across = area.x + np.arange(start[0], area.width, step)
    down = area.y + np.arange(start[1], area.height, step)
    return np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)


def patches_at(points: Doubles, side: float, bounds: Region) -> Boxes:
    """Squares centred on the points, moved inwards where they would leave the slide."""
    low, extent = np.array([bounds.x, bounds.y]), np.array([bounds.width, bounds.height])
    size = np.clip(round(side), 1, extent)
    corners = np.clip(np.floor(points - size / 2 + 0.5), low, low + extent - size)
    return np.hstack([corners, np.broadcast_to(size, corners.shape)]).astype(np.int64)


def on_tissue(points: Doubles, side: float, bounds: Region, coverage: Coverage) -> Doubles:
    """The points that land on tissue, and not on a mere speck of it."""
    if not len(points):
        return points
    landed = coverage(patches_at(points, side / 8, bounds)) >= 0.5
    return points[landed & (coverage(patches_at(points, side, bounds)) >= 0.25)]


def adaptive_grid(
    bounds: Region, side: float, coverage: Coverage, given_step: float | None = None
) -> tuple[Doubles, float]:
    """Return grid points on the tissue, and their step, which is finer where tissue is scarce."""
    finest = math.sqrt(2 * bounds.width * bounds.height / MAX_GRID_POINTS)
    for sides, enough in _ADAPTIVE_STEPS:
        step = given_step or max(sides * side, finest)
        points = on_tissue(grid(bounds, step, centred_start(bounds, step)), side, bounds, coverage)
        if given_step or len(points) >= enough:
            break
    return points, step


def spellings(counts: Counter[str]) -> dict[str, str]:
    """For each label, the commonest of the labels that differ from it only in letter case."""
    commonest = {label.casefold(): label for label, _ in reversed(counts.most_common())}
    return {label: commonest[label.casefold()] for label in counts}


def area_fractions(labels: Iterable[str] | Mapping[str, int]) -> list[AreaFraction]:
    """Each type's share of the points with its standard error, the largest share first.

    `labels` has each point's label, or each label's number of points. Labels that differ only in
    letter case are one type. The error is that of independent points, and a regular grid over
    coherent tissue does better.
    """
    written = Counter(dict(sorted(Counter(labels).items())))
    counts: Counter[str] = Counter()
    for label, spelling in spellings(written).items():
        counts[spelling] += written[label]
    total = counts.total()
    return [
        AreaFraction(
            label=label,
            points=count,
            fraction=count / total,
            error=math.sqrt(count * (total - count) / total**3),
        )
        for label, count in counts.most_common()
    ]


def nearest_to_grid(centres: Doubles, start: Doubles, step: float) -> Doubles:
    """For each point of a grid through `start`, the nearest of the centres in its own square."""
    points = np.round((centres - start) / step)
    order = np.argsort(np.linalg.norm(centres - start - points * step, axis=1), kind="stable")
    _, first = np.unique(points[order, ::-1], axis=0, return_index=True)
    return centres[order[first]]
