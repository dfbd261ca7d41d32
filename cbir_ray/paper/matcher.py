"""Searching blocks of windows on a worker.

The mask first picks the region of interest (ROI). Its pixels are then read, and its windows are
compared with the query by the ring cascade or by a texture method.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Doubles, Pixels
from cbir_ray.models.base import Region
from cbir_ray.paper import cooc, gabor
from cbir_ray.paper.cascade import Cascade
from cbir_ray.paper.patch import Patch, read_around
from cbir_ray.paper.ranking import Windows
from cbir_ray.paper.settings import Settings
from cbir_ray.paper.windows import Grid
from cbir_ray.slides import Mask, Slide

TEXTURES = {"gabor": gabor, "cooc": cooc}

_WINDOWS_AT_ONCE = 2**16

# Each block allocates and frees some megabytes. By default glibc returns them to the system every
# time, which takes a third of a scan's time. Freeing one larger array once stops it doing so.
np.empty(31 * 2**20, np.uint8)


class Block(NamedTuple):
    """The unit of work: one size of window on one slide, or on a part of a large one."""

    slide: int
    example: int
    grid: Grid


class Stopwatch:
    """Adds up the processor time of each stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.seconds[name] += time.thread_time() - started


class _Candidates(NamedTuple):
    """The windows of one block that lie in the region of interest."""

    position: int
    example: int
    grid: Grid
    wanted: Bools


class Matcher:
    """All that a worker needs to search blocks.

    `bound` is the greatest distance that could still reach the best hits. Lowering it during a scan
    saves time, and the scan's answer is the same whether or not that happens.
    """

    def __init__(self, patches: Sequence[Patch], settings: Settings, min_survivors: int) -> None:
        self._settings, self._min_survivors, self.bound = settings, min_survivors, math.inf
        if texture := TEXTURES.get(settings.method):
            self._features = [texture.describe(patch.pixels, patch.boxes)[0] for patch in patches]
        else:
            self._cascades = [Cascade(patch.inside, settings.rings) for patch in patches]

    def search(
        self, blocks: Sequence[Block], slide: Slide, mask: Mask | None, clock: Stopwatch
    ) -> list[Windows]:
        """For each of one slide's blocks, the windows that pass every stage.

        With no mask, every window is a candidate.
        """
        with clock.stage("ROI"):
            candidates = [
                _Candidates(position, example, *grid.trimmed(grid.of_interest(mask)))
                for position, (_, example, grid) in enumerate(blocks)
            ]
        texture = TEXTURES.get(self._settings.method)
        found = [Windows.joined([])] * len(blocks)
        for extent, group in self._read_together([c for c in candidates if c.wanted.size]):
            downsample = group[0].grid.downsample
            with clock.stage("reading"):
                pixels, area = read_around(
                    slide, extent, downsample, texture.MARGIN if texture else 0
                )
            group = [each._replace(grid=each.grid.moved(-area.x, -area.y)) for each in group]
            compare = self._by_texture if texture else self._by_rings
            for each, (boxes, distances) in zip(group, compare(pixels, group, clock), strict=True):
                boxes = (boxes + np.array([area.x, area.y, 0, 0])) * downsample
                slides = np.full(len(boxes), blocks[each.position].slide)
                useful = np.isfinite(distances) & (distances <= self.bound)
                found[each.position] = Windows(slides, boxes, distances).take(useful)
        return found

    def _read_together(self, blocks: list[_Candidates]) -> list[tuple[Region, list[_Candidates]]]:
        """Group the blocks that can share their pixels, as all sizes on a small image do."""
        groups: list[tuple[Region, list[_Candidates]]] = []
        for block in blocks:
            extent, group = groups[-1] if groups else (block.grid.extent, [])
            both = _covering(extent, block.grid.extent)
            if (
                group
                and group[0].grid.downsample == block.grid.downsample
                and max(both.width, both.height) <= self._settings.block_side
                and sum(each.wanted.size for each in (*group, block)) <= _WINDOWS_AT_ONCE
            ):
                groups[-1] = (both, [*group, block])
            else:
                groups.append((block.grid.extent, [block]))
        return groups

    def _by_rings(
        self, pixels: Pixels, group: list[_Candidates], clock: Stopwatch
    ) -> Iterator[tuple[Boxes, Doubles]]:
        bound = self.bound
        for _, example, grid, wanted in group:
            with clock.stage("coarse"):
                survivors = self._cascades[example].coarse(
                    pixels, grid, wanted, self._min_survivors, bound
                )
            with clock.stage("fine"):
                distances = self._cascades[example].fine(pixels, grid, survivors, bound)
            yield survivors.boxes, distances

    def _by_texture(
        self, pixels: Pixels, group: list[_Candidates], clock: Stopwatch
    ) -> Iterator[tuple[Boxes, Doubles]]:
        texture = TEXTURES[self._settings.method]
        boxes = [each.grid.boxes(each.wanted) for each in group]
        with clock.stage("texture"):
            features = texture.describe(pixels, np.concatenate(boxes))
        parts = np.split(features, np.cumsum([len(some) for some in boxes])[:-1])
        for each, some, part in zip(group, boxes, parts, strict=True):
            yield some, texture.distances(part, self._features[each.example])


def _covering(one: Region, other: Region) -> Region:
    x, y = min(one.x, other.x), min(one.y, other.y)
    right = max(one.x + one.width, other.x + other.width)
    return Region.of(x, y, right - x, max(one.y + one.height, other.y + other.height) - y)
