"""The coarse stage: a scan of window codes, thinned to separate places."""

import numba
import numpy as np

from cbir_ray.arrays import Bools, Doubles, Ints
from cbir_ray.backend.scope import Scope
from cbir_ray.index.windows import WindowIndex, Windows
from cbir_ray.search.probe import Probe

CAP_SLACK = 3
"""A capped slide or case may send this many times its cap on, for the fine stage to choose from."""

_WINDOWS_PER_PLACE = 12


_NO_WINDOWS = Windows(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 4)), np.zeros(0, "f4"))


def search(index: WindowIndex, probe: Probe, scope: Scope) -> Windows:
    """Find the first places of the whole ranking, which no other shard's slides affect."""
    allowed = np.full(len(index.slides), scope.only is None)
    allowed[index.numbers_of(scope.only or ())] = True
    allowed[index.numbers_of([*scope.without, *index.unreadable])] = False
    taken = [
        (index.numbers[k], *b) for k in scope.taken if k in index.numbers for b in scope.taken[k]
    ]
    caps = CAP_SLACK * np.array([scope.per_slide or probe.places, scope.per_case or probe.places])
    sizes = probe.size.near(index.octaves, index.mpp)
    blocked = np.array(taken, np.float64).reshape(-1, 5)
    kept = _NO_WINDOWS
    depth = _WINDOWS_PER_PLACE * (probe.places + len(taken))
    while len(kept.slides) < probe.places and allowed.any():
        more = index.best(probe.vector, sizes & allowed[:, None], probe.share, depth)
        found = kept.merged(more)
        chosen, full = _thin(found.slides, found.boxes, blocked, index.case, caps, probe.places)
        kept = found.take(chosen)
        if len(more.slides) < depth:
            break
        # Slides that have reached a cap are left out of the next scan; otherwise go deeper.
        depth *= 1 if (full & allowed).any() else 4
        allowed &= ~full
    return kept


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
