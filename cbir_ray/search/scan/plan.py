"""A scan: its blocks, the search of one block, and the merging of their results."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from cbir_ray.errors import InvalidError
from cbir_ray.features import cooc, gabor
from cbir_ray.models.base import Profile, Region
from cbir_ray.search.scan import windows
from cbir_ray.search.scan.cascade import Cascade
from cbir_ray.search.scan.patch import Patch, read_around
from cbir_ray.search.scan.ranking import Cap, Ranking, Windows
from cbir_ray.slides import Mask, Slide

RINGS: dict[Profile, int] = {"blood": 3, "tissue": 10}
OVERLAP = 0.75
TEXTURES = {"gabor": gabor, "cooc": cooc}

# A block takes at most about 250 MB and two seconds, and Gabor filters need the most of both.
_BLOCK_SIDE = {"hah": 5120, "cooc": 5120, "gabor": 2304}
_SHORTEST_SIDE = 8
_LEAST_FLOOR = 64
_MOST_WINDOWS = 40_000

# Each block takes and frees some megabytes. glibc gives them back to the system every time, at a
# third of a scan's cost, unless it has once freed something larger.
np.empty(31 * 2**20, np.uint8)


@dataclass(frozen=True)
class Settings:
    """What a scan computes."""

    method: Literal["hah", "gabor", "cooc"] = "hah"
    rings: int = RINGS["tissue"]
    overlap: float = OVERLAP
    scales: tuple[float, ...] = (1,)
    hits: int = 100
    """How many objects to keep windows for. The paper's feedback works on the first 100."""


class Target(Protocol):
    """What planning needs to know of a slide."""

    @property
    def bounds(self) -> Region: ...
    @property
    def mpp(self) -> float | None: ...


class Block(NamedTuple):
    """The unit of work: one size of window on one slide, or on a part of a large one."""

    slide: int
    example: int
    grid: windows.Grid


class Stopwatch(Counter[str]):
    """The processor time spent in each stage, in microseconds."""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.thread_time_ns()
        yield
        self[name] += (time.thread_time_ns() - started) // 1000


class Matcher:
    """All that a worker needs to search blocks. `bound` may be lowered, or not, at any time."""

    def __init__(self, patches: Sequence[Patch], settings: Settings, floor: int) -> None:
        self.method, self.floor, self.bound = settings.method, floor, math.inf
        if self.method == "hah":
            self._cascades = [Cascade(patch.inside, settings.rings) for patch in patches]
        else:
            describe = TEXTURES[self.method].describe
            self._features = [describe(patch.pixels, patch.boxes)[0] for patch in patches]

    def search(self, block: Block, slide: Slide, mask: Mask | None, clock: Stopwatch) -> Windows:
        """The block's windows that pass every stage. With no mask, every window is a candidate."""
        with clock.stage("ROI"):
            grid, wanted = block.grid.trimmed(block.grid.of_interest(mask))
        if not wanted.size:
            return Windows.joined([])
        texture, bound = TEXTURES.get(self.method), self.bound
        with clock.stage("reading"):
            margin = texture.MARGIN if texture else 0
            pixels, area = read_around(slide, grid.extent, grid.shrink, margin)
        grid = grid._replace(xs=grid.xs - area.x, ys=grid.ys - area.y)
        if texture:
            with clock.stage("texture"):
                boxes = grid.boxes(wanted)
                features = texture.describe(pixels, boxes)
                distances = texture.distances(features, self._features[block.example])
        else:
            with clock.stage("coarse"):
                survivors = self._cascades[block.example].coarse(
                    pixels, grid, wanted, self.floor, bound
                )
            with clock.stage("fine"):
                distances = self._cascades[block.example].fine(pixels, grid, survivors, bound)
                boxes = survivors.boxes
        boxes = (boxes + np.array([area.x, area.y, 0, 0])) * grid.shrink
        return Windows(np.full(len(boxes), block.slide), boxes, distances).take(distances <= bound)


class Scan:
    """One search of some slides. Its blocks may be searched anywhere and in any order.

    A window's distance is to the nearest of `patches`. Slides are numbered as given, and of equal
    windows the one on the earlier slide wins.
    """

    def __init__(
        self,
        patches: Sequence[Patch],
        slides: Sequence[Target],
        settings: Settings,
        caps: tuple[Cap, ...] = (),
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
        # Windows up to half a side apart show one object.
        per_hit = (2 * math.floor(0.5 / (1 - settings.overlap) + 1e-6) + 1) ** 2
        per_hit = min(per_hit, _MOST_WINDOWS // settings.hits)
        largest = np.ones((len(slides), 2), np.int64)
        for number, _, grid in self.blocks:
            size = (grid.width * grid.shrink, grid.height * grid.shrink)
            largest[number] = np.maximum(largest[number], size)
        self.ranking = Ranking(settings.hits, per_hit, largest, caps)
        # However few the blocks are, together they have to fill the ranking.
        floor = max(_LEAST_FLOOR, -(-self.ranking.size // max(len(self.blocks), 1)))
        self.matcher = Matcher(patches, settings, floor)

    def add(self, found: Windows) -> None:
        """Take in what some blocks gave, and spare later ones the windows that cannot enter."""
        self.ranking.add(found)
        self.matcher.bound = self.ranking.bound


def _grids(patch: Patch, slide: Target, settings: Settings) -> Iterator[windows.Grid]:
    zoom, side = patch.zoom(slide.mpp), _BLOCK_SIDE[settings.method]
    for scale in sorted(set(settings.scales)):
        width, height = patch.box.width * zoom * scale, patch.box.height * zoom * scale
        yield from windows.blocks(slide.bounds, width, height, settings.overlap, zoom, side)
