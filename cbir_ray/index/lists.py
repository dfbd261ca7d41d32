"""The codes of some slides as inverted lists, one for each step of the ladder and each centre.

FAISS makes the codes, but its own lists would cost an id for each window and a bitmap over all of
them for each filter. Here a window takes 32 bytes, and a filter costs nothing that it leaves out.
"""

import heapq
from collections.abc import Callable, Sequence

import numba
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Bools, Floats, Ints
from cbir_ray.encoders.geometry import SIDES
from cbir_ray.index.codes import CODE_BYTES, Codebook, Codes
from cbir_ray.index.ladder import step_number

MOST_STEPS = 16 * len(SIDES)


class InvertedLists:
    """Within a list, windows are in the order of their slides."""

    def __init__(self, codebook: Codebook, slides: Sequence[Callable[[], Codes]]) -> None:
        """Each slide is read twice, to count and to fill, so that none is held twice."""
        self._codebook = codebook
        self.present = np.zeros((len(slides), MOST_STEPS), np.bool_)
        """Whether each slide has windows on each step of the ladder."""
        counts = np.zeros((MOST_STEPS, len(codebook.shares)), np.int64)
        coordinate = np.dtype(np.uint16)
        for number, read in enumerate(slides):
            rungs, corners, _, lists = read()
            self.present[number, step_number(rungs[:, 0], rungs[:, 1])] = True
            _count(counts, step_number(rungs[:, 0], rungs[:, 1]), rungs[:, 2].copy(), lists)
            coordinate = np.promote_types(coordinate, corners.dtype)
        steps = 1 + np.flatnonzero(self.present.any(axis=0)).max(initial=0)
        self.present = self.present[:, :steps].copy()
        self._starts = np.r_[0, counts[:steps].cumsum()]
        self._codes = np.empty((self._starts[-1], CODE_BYTES), np.uint8)
        self.slides = np.empty(self._starts[-1], np.int32)
        self.corners = np.empty((self._starts[-1], 2), coordinate)
        ends = self._starts[:-1].reshape(steps, -1).copy()
        for number, read in enumerate(slides):
            rungs, corners, codes, lists = read()
            places = _count(ends, step_number(rungs[:, 0], rungs[:, 1]), rungs[:, 2].copy(), lists)
            self.slides[places] = number
            _rows(self._codes)[places] = _rows(codes)
            _rows(self.corners)[places] = _rows(corners.astype(coordinate))

    def best(
        self, probe: Floats, wanted: Bools, share: float, depth: int
    ) -> tuple[Ints, Ints, Floats]:
        """The positions, steps and scores of the best windows, best first.

        `wanted` is slides × steps. Only the most promising lists are scanned, which together hold
        `share` of all windows.
        """
        centres, table = self._codebook.tables(probe)
        order = np.argsort(-centres)
        if share < 1:
            order = order[: 1 + np.searchsorted(self._codebook.shares[order].cumsum(), share)]
        arrays = self._codes.view("<u4"), self.slides, self._starts
        positions, scores = _scan(*arrays, wanted, order, centres, table, depth)
        lists = np.searchsorted(self._starts, positions, side="right") - 1
        return positions, lists // len(centres), scores


def _rows(array: NDArray[np.generic]) -> NDArray[np.void]:
    """Each row as one item, which NumPy moves far faster."""
    return array.view(f"V{array.shape[1] * array.itemsize}")[:, 0]


@numba.njit(cache=True, nogil=True)
def _count(counts: Ints, steps: Ints, lengths: Ints, lists: NDArray[np.uint16]) -> Ints:
    """Add a slide's windows to their lists' counts, and return the count that each one found."""
    found, at = np.empty(len(lists), np.int64), 0
    for rung in range(len(steps)):
        row = counts[steps[rung]]
        for _ in range(lengths[rung]):
            found[at] = row[lists[at]]
            row[lists[at]] += 1
            at += 1
    return found


@numba.njit(cache=True, nogil=True)
def _scan(
    words: NDArray[np.uint32],
    slides: NDArray[np.int32],
    starts: Ints,
    wanted: Bools,
    order: Ints,
    centres: Floats,
    table: Floats,
    depth: int,
) -> tuple[Ints, Floats]:
    (count, steps), table = wanted.shape, table.reshape(CODE_BYTES, 256)
    next_wanted = np.full((steps, count + 1), count, np.int32)
    for slide in range(count - 1, -1, -1):
        for column in range(steps):
            later = next_wanted[column, slide + 1]
            next_wanted[column, slide] = slide if wanted[slide, column] else later
    live = np.flatnonzero(next_wanted[:, 0] < count)
    # Positions are negated, so that of two equal windows the earlier one stays.
    heap, bar = [(np.float32(-np.inf), np.int64(0))] * depth, np.float32(-np.inf)
    for centre in order:
        base = centres[centre]
        for step in live:
            # Unsigned indices spare Numba the test for negative ones.
            first = step * len(centres) + centre
            at, end = np.uint64(starts[first]), np.uint64(starts[first + 1])
            while at < end:
                following = next_wanted[step, np.uint32(slides[at])]
                if following != slides[at]:
                    at += np.uint64(np.searchsorted(slides[at:end], following))
                    continue
                score = base
                for word in range(CODE_BYTES // 4):
                    four, row = words[at, word], 4 * word
                    low = table[row, np.uint8(four)] + table[row + 1, np.uint8(four >> 8)]
                    high = (
                        table[row + 2, np.uint8(four >> 16)] + table[row + 3, np.uint8(four >> 24)]
                    )
                    score += low + high
                if score >= bar:
                    heapq.heappushpop(heap, (score, -np.int64(at)))
                    bar = heap[0][0]
                at += np.uint64(1)
    found = [entry for entry in sorted(heap, reverse=True) if entry[0] > -np.inf]
    positions = np.array([-entry[1] for entry in found], np.int64)
    return positions, np.array([entry[0] for entry in found], np.float32)
