"""The coarse stage: a scan of window codes, thinned to separate places."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numba
import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats, Ints
from cbir_ray.errors import DamagedError
from cbir_ray.features.description import with_context
from cbir_ray.features.recipe import CELL, CONTEXT, SIDES
from cbir_ray.models.search import Missing
from cbir_ray.search.lists import InvertedLists
from cbir_ray.search.probe import Probe
from cbir_ray.search.scope import Scope
from cbir_ray.store.codes import NO_CODES, Codebook, Codes
from cbir_ray.store.files import IndexFiles
from cbir_ray.store.records import SlideRecord

CAP_SLACK = 3
"""A capped slide or case may send this many times its cap on, for the fine stage to choose from."""

_WINDOWS_PER_PLACE = 12


class Windows(NamedTuple):
    slides: Ints
    """Positions in `CoarseIndex.slides`."""
    levels: Ints
    boxes: Doubles
    scores: Floats

    def take(self, chosen: Ints) -> "Windows":
        slides, levels, boxes, scores = self
        return Windows(slides[chosen], levels[chosen], boxes[chosen], scores[chosen])

    def merged(self, other: "Windows") -> "Windows":
        """Both, best first. Ties go to the lower slide, and then stay as they were."""
        both = Windows._make(np.concatenate((self[at], other[at])) for at in range(len(self)))
        return both.take(np.lexsort((both.slides, -both.scores)))


_NO_WINDOWS = Windows(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 4)), np.zeros(0, "f4"))


class CoarseIndex:
    """The codes of some slides in one space."""

    def __init__(
        self, files: IndexFiles, codebook: Codebook, slides: Sequence[SlideRecord]
    ) -> None:
        self.slides = sorted(slides, key=lambda slide: slide.key)
        self.unreadable: dict[str, Missing] = {}

        def read(slide: SlideRecord) -> Codes:
            try:
                return Codes.read(files.path(slide.codes or ""))
            except DamagedError as error:
                self.unreadable[slide.key] = Missing(reason=str(error), slides=[slide.id])
                return NO_CODES

        self._lists = InvertedLists(codebook, [partial(read, slide) for slide in self.slides])
        levels, sides = np.divmod(np.arange(self._lists.present.shape[1]), len(SIDES))
        self._pitch = np.outer([slide.scales[0] * CELL for slide in self.slides], 2.0**levels)
        self._side = self._pitch * np.take(SIDES, sides)
        octaves = np.where(self._lists.present, np.log2(self._side / CONTEXT), np.inf)
        self._octaves = octaves.astype(np.float32)
        self._numbers = {slide.key: number for number, slide in enumerate(self.slides)}
        self._mpp = np.array([slide.mpp or 0 for slide in self.slides], np.float32)
        cases = [slide.case_group for slide in self.slides]
        self._case = np.unique(cases, return_inverse=True)[1].astype(np.int64)

    def search(self, probe: Probe, scope: Scope) -> Windows:
        """Find the first places of the whole ranking, which no other shard's slides affect."""
        allowed = np.full(len(self.slides), scope.only is None)
        allowed[self._numbers_of(scope.only or ())] = True
        allowed[self._numbers_of([*scope.without, *self.unreadable])] = False
        taken = [
            (self._numbers[k], *b)
            for k in scope.taken
            if k in self._numbers
            for b in scope.taken[k]
        ]
        caps = CAP_SLACK * np.array(
            [scope.per_slide or probe.places, scope.per_case or probe.places]
        )
        sizes = probe.size.near(self._octaves, self._mpp)
        blocked = np.array(taken, np.float64).reshape(-1, 5)
        kept = _NO_WINDOWS
        depth = _WINDOWS_PER_PLACE * (probe.places + len(taken))
        while len(kept.slides) < probe.places and allowed.any():
            more = self._best(probe, sizes & allowed[:, None], depth)
            found = kept.merged(more)
            chosen, full = _thin(found.slides, found.boxes, blocked, self._case, caps, probe.places)
            kept = found.take(chosen)
            if len(more.slides) < depth:
                break
            # Slides that have reached a cap are left out of the next scan; otherwise go deeper.
            depth *= 1 if (full & allowed).any() else 4
            allowed &= ~full
        return kept

    def _numbers_of(self, keys: Iterable[str]) -> list[int]:
        return [self._numbers[key] for key in keys if key in self._numbers]

    def _best(self, probe: Probe, wanted: Bools, depth: int) -> Windows:
        positions, steps, scores = self._lists.best(probe.vector, wanted, probe.share, depth)
        slides = self._lists.slides[positions].astype(np.int64)
        corners = self._lists.corners[positions] * self._pitch[slides, steps, None]
        side = self._side[slides, steps]
        boxes = with_context(np.column_stack((corners, side, side)), 1 / CONTEXT)
        return Windows(slides, steps // len(SIDES), boxes, scores)


@numba.njit(cache=True, nogil=True)
def _thin(
    slides: Ints,
    boxes: Doubles,
    taken: Doubles,
    cases: Ints,
    caps: Ints,
    places: int,
) -> tuple[Ints, Bools]:
    """Going down a ranking, keep each window that is at a new place and within the caps."""
    per_slide, per_case = caps
    held = np.empty((len(taken) + places, 5))
    held[: len(taken)] = taken
    chosen, count = np.empty(places, np.int64), 0
    on_slide, in_case = np.zeros(len(cases), np.int64), np.zeros(len(cases), np.int64)
    for at in range(len(slides)):
        slide, (x, y, side, _) = slides[at], boxes[at]
        new = on_slide[slide] < per_slide and in_case[cases[slide]] < per_case
        for other in range(len(taken) + count if new else 0):
            if held[other, 0] == slide:
                _, left, top, width, height = held[other]
                across, down = (
                    abs(2 * (x - left) + side - width),
                    abs(2 * (y - top) + side - height),
                )
                if across <= max(side, width) and down <= max(side, height):
                    new = False
                    break
        if new:
            held[len(taken) + count] = (float(slide), x, y, side, side)
            chosen[count] = at
            count += 1
            on_slide[slide] += 1
            in_case[cases[slide]] += 1
            if count == places:
                break
    return chosen[:count], (on_slide >= per_slide) | (in_case[cases] >= per_case)
