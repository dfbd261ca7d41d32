"""The paper's coarse search, ring by ring, and its fine search on the rings' segments."""

from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Doubles, Ints, Pixels
from cbir_ray.index.rings import SEGMENTS
from cbir_ray.paper import hah, integral_histogram
from cbir_ray.paper.windows import Grid

# A ring's histogram can be counted window by window, or taken from an integral histogram. To choose
# the cheaper way, these give the cost of comparing two histograms and of one step of the integral,
# in units of counting one pixel.
_COMPARISON = 100
_INTEGRAL_STEP = 20

# Bounds are loosened by this much, so that rounding never decides which window is dropped.
_SLACK = 1 + 1e-6


class Survivors(NamedTuple):
    """The windows that the coarse search lets through."""

    boxes: Boxes
    rings: Doubles
    """Each ring's squared distance, or zero where it was not needed."""


class Cascade:
    """One query's histograms, and the two stages that compare windows with them.

    Both stages take a `bound`: the distance beyond which a window is of no use to the caller.
    It saves time, and never changes which windows come within it, nor their distances.
    """

    def __init__(self, query: Pixels, rings: int) -> None:
        self._segments = hah.count_segments(query, rings)
        self._rings = self._segments.sum(axis=1, dtype=np.int32)
        self._ratios: dict[tuple[int, int], tuple[Doubles, Doubles]] = {}

    def coarse(
        self, pixels: Pixels, grid: Grid, wanted: Bools, min_survivors: int, bound: float
    ) -> Survivors:
        """Keep the better half of the wanted windows after each ring, down to `min_survivors`."""
        shape = hah.layout(grid.width, grid.height, len(self._rings))
        boxes = grid.boxes(wanted)
        quotas = [len(boxes)]
        for area, counts in zip(shape.rings.areas, self._rings, strict=True):
            # A ring thinner than a pixel may be empty. It says nothing, so no window is dropped.
            halved = -(-quotas[-1] // 2) if area and counts.any() else quotas[-1]
            quotas.append(min(quotas[-1], max(halved, min_survivors)))
        needed = quotas.index(quotas[-1])
        totals = np.zeros((len(boxes), len(self._rings)))
        # A window whose coarse distance passes this limit cannot come within the bound. It ranks
        # below all those that can, so dropping it early does not change which of them survive.
        factors, offsets = self._coarse_to_fine(grid, shape)
        limit = float(factors.max() * bound + np.linalg.norm(offsets)) ** 2 * _SLACK
        if swept := _rings_to_sweep(grid, shape, np.array(quotas[:needed], np.int64)):
            totals[:, :swept] = integral_histogram.ring_distances(
                pixels, grid.xs, grid.ys, wanted, shape, self._rings[:swept], limit
            )[wanted]
        alive = np.arange(len(boxes))
        for ring in range(needed):
            if ring >= swept:
                query = self._rings[ring : ring + 1]
                added = hah.part_distances(pixels, boxes[alive], shape.rings, ring, query)
                totals[alive, ring] = totals[alive, ring - 1] + added
            alive = alive[totals[alive, ring] <= limit]
            alive = alive[_least(totals[alive, ring], quotas[ring + 1])]
        return Survivors(boxes[alive], np.diff(totals[alive], prepend=0).clip(0))

    def fine(self, pixels: Pixels, grid: Grid, survivors: Survivors, bound: float) -> Doubles:
        """The distance over all segments of all rings, which may be infinite if beyond `bound`."""
        shape = hah.layout(grid.width, grid.height, len(self._rings))
        factors, offsets = self._coarse_to_fine(grid, shape)
        # Each ring's coarse distance gives a lower bound on its fine distance. A window is given up
        # once its sum so far, with the lower bounds of the remaining rings, passes the bound.
        least = ((np.sqrt(survivors.rings) - offsets).clip(0) / factors) ** 2 / _SLACK
        alive, sums = np.arange(len(least)), np.zeros(len(least))
        for ring, query in enumerate(self._segments):
            room = bound**2 * _SLACK - sums[alive] - least[alive, ring + 1 :].sum(axis=1)
            hopeful = least[alive, ring] <= room
            alive, room = alive[hopeful], room[hopeful]
            if not len(alive):
                break
            boxes = survivors.boxes[alive]
            added = hah.part_distances(pixels, boxes, shape.segments, ring * SEGMENTS, query, room)
            sums[alive] += added
            alive = alive[added <= room]
        distances = np.full(len(least), np.inf)
        distances[alive] = np.sqrt(sums[alive])
        return distances

    def _coarse_to_fine(self, grid: Grid, shape: hah.Layout) -> tuple[Doubles, Doubles]:
        """For each ring, two numbers such that coarse distance ≤ factor × fine distance + offset.

        A ring's histogram is a weighted mean of its segments', so by Cauchy–Schwarz the factor is
        the weights' length. The offset is for windows whose weights are not quite the query's.
        """
        if (grid.width, grid.height) not in self._ratios:
            areas = shape.segments.areas.reshape(-1, SEGMENTS)
            weights = areas / np.maximum(areas.sum(axis=1, keepdims=True), 1)
            mixed = np.einsum("rs,rsb->rb", weights, hah.normalised(self._segments))
            self._ratios[grid.width, grid.height] = (
                np.linalg.norm(weights, axis=1) + _SLACK - 1,
                np.linalg.norm(mixed - hah.normalised(self._rings), axis=1) + _SLACK - 1,
            )
        return self._ratios[grid.width, grid.height]


def _least(values: Doubles, count: int) -> Bools:
    """Mark the `count` least values; of equal ones, the first."""
    if len(values) <= count:
        return np.ones(len(values), bool)
    cut = np.partition(values, count - 1)[count - 1]
    marked = np.asarray(values < cut)
    marked[np.flatnonzero(values == cut)[: count - np.count_nonzero(marked)]] = True
    return marked


def _rings_to_sweep(grid: Grid, shape: hah.Layout, entrants: Ints) -> int:
    """How many inner rings are cheaper with an integral histogram. Both ways give one result."""
    direct = entrants * (shape.rings.areas[: len(entrants)] + _COMPARISON)
    lines = [
        _lines(positions, shape.rectangles[: len(entrants), axis::2])
        for axis, positions in enumerate((grid.xs, grid.ys))
    ]
    extent = grid.extent
    sweep = extent.width * extent.height + lines[0] * lines[1] * _INTEGRAL_STEP
    sweep += np.arange(1, len(entrants) + 1) * entrants[:1] * _COMPARISON
    return int(np.argmin(np.append(0, sweep - np.cumsum(direct))))


def _lines(positions: Ints, sides: Ints) -> Ints:
    """Along one axis, about how many distinct edges the first 1, 2, … rings of all windows have."""
    stride = int(positions[1] - positions[0]) if len(positions) > 1 else 2**31
    offsets = (sides % stride).tolist()
    seen: set[int] = set()
    counts = []
    for pair in offsets:
        seen.update(pair)
        counts.append(len(seen))
    return np.array(counts, np.int64) * len(positions)
