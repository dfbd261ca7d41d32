"""The coarse stage: a FAISS fast scan of window codes, thinned to separate places."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import faiss
import numba
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Bools, Doubles, Floats, Ints
from cbir_ray.errors import DamagedError
from cbir_ray.features.recipe import CELL, DIMENSIONS
from cbir_ray.models.search import Missing
from cbir_ray.search.probe import Probe
from cbir_ray.search.scope import Scope
from cbir_ray.store.codes import BITS, PARTS, Codebook, Codes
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


class CoarseIndex:
    """The codes of some slides in one space.

    Windows are numbered by slide key, rung and position. Each rung starts at a multiple of eight,
    so that a filter on slides and sizes is whole bytes of a bitmap.
    """

    def __init__(
        self, files: IndexFiles, codebook: Codebook, slides: Sequence[SlideRecord]
    ) -> None:
        self.slides: list[SlideRecord] = []
        self.unreadable: dict[str, Missing] = {}
        staging, start = _empty_index(codebook), 0
        table: list[tuple[int, int, int, int]] = []
        corners: list[NDArray[Any]] = [np.zeros((0, 2), np.uint8)]
        for slide in sorted(slides, key=lambda slide: slide.key):
            try:
                rungs, codes, lists = Codes.read(files.path(slide.codes or ""))
            except DamagedError as error:
                self.unreadable[slide.key] = Missing(reason=str(error), slides=[slide.id])
                continue
            numbers = []
            for level, side, positions in rungs:
                table.append((len(self.slides), level, side, start))
                numbers.append(np.arange(start, start + len(positions)))
                corners += [positions, np.zeros((-len(positions) % 8, 2), np.uint8)]
                start += len(positions) + -len(positions) % 8
            _add(staging, np.concatenate(numbers), codes, lists)
            self.slides.append(slide)
        self._index = faiss.IndexIVFPQFastScan(staging)
        # The packed index goes on using the staging index's list centres, but none of its codes.
        self._index.orig_invlists, self._centres = None, staging.referenced_objects
        self._corners = np.concatenate(corners)
        self._slide, self._level, self._cells, self._start = np.array(table, int).reshape(-1, 4).T
        self._bytes = np.diff(self._start, append=start) // 8
        self._pitch = np.array([self.slides[s].scales[at] * CELL for s, at, _, _ in table])
        self._side = self._pitch * self._cells
        self._numbers = {slide.key: number for number, slide in enumerate(self.slides)}
        self._mpp = np.array([slide.mpp or 0 for slide in self.slides], np.float32)
        cases = [slide.case_group for slide in self.slides]
        self._case = np.unique(cases, return_inverse=True)[1].astype(np.int64)

    def search(self, probe: Probe, scope: Scope) -> Windows:
        """Find the first places of the whole ranking, which no other shard's slides affect."""
        allowed = np.full(len(self.slides), scope.only is None)
        allowed[self._numbers_of(scope.only or ())] = True
        allowed[self._numbers_of(scope.without)] = False
        taken = [
            (self._numbers[k], *b)
            for k in scope.taken
            if k in self._numbers
            for b in scope.taken[k]
        ]
        caps = CAP_SLACK * np.array(
            [scope.per_slide or probe.places, scope.per_case or probe.places]
        )
        sizes = probe.size.near(self._side, self._slide, self._mpp)
        blocked = np.array(taken, np.float64).reshape(-1, 5)
        kept = self._windows(np.zeros(0, np.int64), np.zeros(0, np.float32))
        depth = _WINDOWS_PER_PLACE * (probe.places + len(taken))
        while len(kept.slides) < probe.places and allowed.any():
            more, exhausted = self._best(probe, sizes & allowed[self._slide], depth)
            found = kept.merged(more)
            chosen, full = _thin(found.slides, found.boxes, blocked, self._case, caps, probe.places)
            kept = found.take(chosen)
            if exhausted:
                break
            # Slides that have reached a cap are left out of the next scan; otherwise go deeper.
            depth *= 1 if (full & allowed).any() else 4
            allowed &= ~full
        return kept

    def _numbers_of(self, keys: Iterable[str]) -> list[int]:
        return [self._numbers[key] for key in keys if key in self._numbers]

    def _best(self, probe: Probe, rungs: Bools, depth: int) -> tuple[Windows, bool]:
        """The best windows of some rungs, and whether they are all that there are."""
        bitmap = np.repeat(rungs.astype(np.uint8) * np.uint8(255), self._bytes)
        selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        lists = max(1, round(probe.share * self._index.nlist))
        options = faiss.SearchParametersIVF()
        options.sel, options.nprobe = selector, lists
        faiss.omp_set_num_threads(1)
        # In a library of one window every vector is zero, and FAISS cannot scale such a probe.
        vector = probe.vector if probe.vector.any() else np.ones_like(probe.vector)
        (scores,), (numbers,) = self._index.search(vector[None], depth, params=options)
        exhausted = bool(numbers[-1] < 0)
        # Which of several windows tied for the last place FAISS returns is arbitrary.
        sure = numbers >= 0 if exhausted else scores > scores[-1]
        order = np.lexsort((numbers[sure], -scores[sure]))
        return self._windows(numbers[sure][order], scores[sure][order]), exhausted

    def _windows(self, numbers: Ints, scores: Floats) -> Windows:
        rung = np.searchsorted(self._start, numbers, side="right") - 1
        side = self._side[rung]
        boxes = np.column_stack((self._corners[numbers] * self._pitch[rung, None], side, side))
        return Windows(self._slide[rung], self._level[rung], boxes, scores)


def _empty_index(codebook: Codebook) -> Any:
    centres = faiss.IndexFlatIP(DIMENSIONS)
    centres.add(codebook.lists)
    metric = faiss.METRIC_INNER_PRODUCT
    index = faiss.IndexIVFPQ(centres, DIMENSIONS, len(codebook.lists), PARTS, BITS, metric)
    index.by_residual, index.pq, index.is_trained = False, codebook.quantiser, True
    return index


def _add(index: Any, numbers: Ints, codes: NDArray[np.uint8], lists: NDArray[np.uint16]) -> None:
    order = np.argsort(lists, kind="stable")
    numbers, codes, start = numbers[order], codes.take(order, axis=0), 0
    for at, count in enumerate(np.bincount(lists).tolist()):
        if count:
            pointers = faiss.swig_ptr(numbers[start:]), faiss.swig_ptr(codes[start:])
            index.invlists.add_entries(at, count, *pointers)
            start += count
    index.ntotal += len(numbers)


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
