"""The best windows of a whole scan, whatever order its tasks finish in."""

import math
from typing import NamedTuple, Self

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Doubles, Ints
from cbir_ray.backend.caps import Caps, earlier_in_group
from cbir_ray.search import mean_shift

_SQUARES_PER_OBJECT = 4


class Windows(NamedTuple):
    """Windows and their distances from the query."""

    slides: Ints
    boxes: Boxes
    distances: Doubles

    @classmethod
    def joined(cls, parts: "list[Windows]") -> Self:
        none = (np.zeros(0, np.int64), np.zeros((0, 4), np.int64), np.zeros(0))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, which: Ints | Bools | slice) -> "Windows":
        return Windows(self.slides[which], self.boxes[which], self.distances[which])


class BestWindows:
    """Keeps enough of the best windows to make `hits` separate objects.

    One object may take up `windows_per_hit` overlapping windows, so at most that many are kept for
    each hit. Fewer will do if they are spread out. To tell, each slide is cut into squares the size
    of its `largest` window, and the list ends once it touches four squares for each hit.

    `cases` numbers each slide's case, for the caps.
    """

    def __init__(
        self, hits: int, windows_per_hit: int, largest: Ints, caps: Caps, cases: Ints
    ) -> None:
        self._hits, self._largest = hits, largest
        self._caps, self._cases = caps.loosened(times=windows_per_hit), cases
        self.size = hits * windows_per_hit
        self.bound = math.inf
        """No window further from the query than this can still enter."""
        self._parts: list[Windows] = []
        self._unsorted = 0

    def add(self, windows: Windows) -> None:
        self._parts.append(windows)
        self._unsorted += len(windows.slides)
        if self._unsorted > self._hits:
            self.best()

    def best(self) -> Windows:
        """The windows that are kept, nearest first."""
        found = Windows.joined(self._parts)
        x, y, width, height = found.boxes.T
        order = np.lexsort((height, width, x, y, found.slides, found.distances))
        order = order[self._caps.admitted(found.slides[order], self._cases)]
        found = found.take(order)
        enough = self.size if self._caps else min(self.size, self._reaching_enough_places(found))
        found = found.take(slice(enough))
        if len(order) >= enough:
            self.bound = float(found.distances[-1])
        self._parts, self._unsorted = [found], 0
        return found

    def objects(self) -> Windows:
        """The best window of each object so far, nearest first. Caps are not yet applied."""
        found = self.best()
        return found.take(mean_shift.merge(found.slides, found.boxes, -found.distances).best)

    def _reaching_enough_places(self, found: Windows) -> int:
        """How many of the first windows it takes to touch enough different squares."""
        squares = (found.boxes[:, :2] + found.boxes[:, 2:] // 2) // self._largest[found.slides]
        spans = squares.max(axis=0, initial=0) + 1
        places = (found.slides * spans[0] + squares[:, 0]) * spans[1] + squares[:, 1]
        firsts = np.flatnonzero(earlier_in_group(places) == 0)
        needed = _SQUARES_PER_OBJECT * self._hits
        return int(firsts[needed - 1]) + 1 if len(firsts) >= needed else self.size
