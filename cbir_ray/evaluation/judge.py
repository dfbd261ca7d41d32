"""Marks a search's hits from the truth table, as a reviewer would."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools
from cbir_ray.evaluation.suite import Marked, Suite
from cbir_ray.models.base import Region

_SIZE_TOLERANCE = 2.5


class Verdicts(NamedTuple):
    right: Bools
    new: Bools
    """Right, and not a place that an earlier hit already showed."""


class Judge:
    """Judges one search, and remembers what it has been shown.

    A hit is right if its centre is in a box of the query's class and it is within 2.5 times that
    box's size, or, where boxes are areas, the query's.
    """

    def __init__(self, suite: Suite, query: Marked) -> None:
        self._countable, self._side = suite.countable, query.region.side
        self._wanted: dict[str, list[Region]] = defaultdict(list)
        self._shown: dict[str, list[Region]] = defaultdict(list)
        wanted = suite.wanted(query)
        for box in wanted:
            self._wanted[box.slide].append(box.region)
        places = sum(max(round((box.region.side / self._side) ** 2), 1) for box in wanted)
        self.relevant = len(wanted) if suite.countable else places
        """How much there is to find: objects, or query-sized patches of the right areas."""

    def __call__(self, hits: Sequence[Marked]) -> Verdicts:
        right, new = np.zeros((2, len(hits)), bool)
        for rank, (slide, region, _) in enumerate(hits):
            match = next((box for box in self._wanted[slide] if self._fits(region, box)), None)
            if match is None:
                continue
            right[rank], shown = True, self._shown[slide]
            new[rank] = match not in shown if self._countable else self._is_apart(region, shown)
            if new[rank]:
                shown.append(match if self._countable else region)
        return Verdicts(right, new)

    def precision_at_10(self, hits: Sequence[Marked]) -> tuple[Bools, float]:
        """Judge a page. Its precision is not a number when nothing was left to find."""
        left = self.relevant - sum(map(len, self._shown.values())) if self._countable else 10
        right, new = self(hits)
        return right, new[:10].sum() / min(left, 10) if left else np.nan

    def _fits(self, hit: Region, box: Region) -> bool:
        x, y = hit.centre
        ratio = hit.side / (box.side if self._countable else self._side)
        inside = box.x <= x < box.x + box.width and box.y <= y < box.y + box.height
        return inside and 1 / _SIZE_TOLERANCE <= ratio <= _SIZE_TOLERANCE

    def _is_apart(self, hit: Region, shown: list[Region]) -> bool:
        x, y = hit.centre
        centres = (other.centre for other in shown)
        return all(max(abs(x - a), abs(y - b)) > self._side / 2 for a, b in centres)
