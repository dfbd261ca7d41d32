"""A scan: its blocks, and the merging of their results."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from cbir_ray.backend.caps import NO_CAPS, Caps
from cbir_ray.catalog.cases import case_numbers
from cbir_ray.errors import InvalidError
from cbir_ray.models.base import Region
from cbir_ray.paper import windows
from cbir_ray.paper.matcher import Block, Matcher
from cbir_ray.paper.patch import Patch
from cbir_ray.paper.ranking import BestWindows, Windows
from cbir_ray.paper.settings import Settings

_SHORTEST_SIDE = 8
_MIN_SURVIVORS = 64
"""The fewest windows that the cascade leaves of a block. Ten halvings would leave almost none."""
_MOST_WINDOWS = 40_000


class Target(Protocol):
    """What planning needs to know of a slide."""

    @property
    def bounds(self) -> Region: ...
    @property
    def mpp(self) -> float | None: ...


class Scan:
    """One search of some slides. Its blocks may be searched anywhere and in any order.

    A window's distance is to the nearest of `patches`. Slides are numbered as given, and of equal
    windows the one on the earlier slide wins. A cap on cases needs `cases`, the case of each slide.
    """

    def __init__(
        self,
        patches: Sequence[Patch],
        slides: Sequence[Target],
        settings: Settings,
        caps: Caps = NO_CAPS,
        cases: Sequence[str | None] = (),
    ) -> None:
        if any(min(patch.box.width, patch.box.height) < _SHORTEST_SIDE for patch in patches):
            raise InvalidError(
                f"The query is too small or too thin: each side needs {_SHORTEST_SIDE} px."
            )
        self.blocks = [
            Block(number, example, grid)
            for number, slide in enumerate(slides)
            for example, patch in enumerate(patches)
            for grid in _grids(patch, slide, settings)
        ]
        # Windows up to half a side apart show the same object, so one hit may use up this many.
        per_hit = (2 * math.floor(0.5 / (1 - settings.overlap) + 1e-6) + 1) ** 2
        per_hit = min(per_hit, -(-_MOST_WINDOWS // settings.hits))
        largest = np.ones((len(slides), 2), np.int64)
        for number, _, grid in self.blocks:
            size = (grid.width * grid.downsample, grid.height * grid.downsample)
            largest[number] = np.maximum(largest[number], size)
        self.ranking = BestWindows(settings.hits, per_hit, largest, caps, case_numbers(cases))
        # With few blocks, each has to keep more windows, so that together they fill the ranking.
        min_survivors = max(_MIN_SURVIVORS, -(-self.ranking.size // max(len(self.blocks), 1)))
        self.matcher = Matcher(patches, settings, min_survivors)

    def add(self, found: Windows) -> None:
        """Merge in some blocks' windows, and tighten the bound for the blocks still to come."""
        self.ranking.add(found)
        self.matcher.bound = self.ranking.bound


def _grids(patch: Patch, slide: Target, settings: Settings) -> Iterator[windows.Grid]:
    zoom, side = patch.zoom(slide.mpp), settings.block_side
    for scale in sorted(set(settings.scales)):
        width, height = patch.box.width * zoom * scale, patch.box.height * zoom * scale
        yield from windows.blocks(slide.bounds, width, height, settings.overlap, zoom, side)
