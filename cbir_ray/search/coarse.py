"""The coarse stage: a scan of window codes, thinned to separate places."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

from cbir_ray.arrays import Bools, Doubles, Ints
from cbir_ray.backend.scope import Scope
from cbir_ray.index.windows import WindowIndex, Windows
from cbir_ray.search.places import centred_within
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
    caps = scope.caps.loosened(times=CAP_SLACK)
    sizes = probe.size.near(index.octaves, index.mpp)
    blocked = np.array(taken, np.float64).reshape(-1, 5)
    kept = _NO_WINDOWS
    depth = _WINDOWS_PER_PLACE * (probe.places + len(taken))
    while len(kept.slides) < probe.places and allowed.any():
        more = index.best(probe.vector, sizes & allowed[:, None], probe.share, depth)
        found = kept.merged(more)
        most = len(found.slides) if caps else probe.places
        separate = found.take(_separate(found.slides, found.boxes, blocked, most))
        kept = separate.take(caps.admitted(separate.slides, index.cases)[: probe.places])
        full = caps.reached(kept.slides, index.cases)
        if len(more.slides) < depth:
            break
        # Slides that have reached a cap are left out of the next scan; otherwise go deeper.
        depth *= 1 if (full & allowed).any() else 4
        allowed &= ~full
    return kept


_centred_within: Callable[[float, float, float, float], Bools] = cast(Any, numba.njit)(
    centred_within
)


@numba.njit(cache=True, nogil=True)
def _separate(slides: Ints, boxes: Doubles, taken: Doubles, most: int) -> Ints:
    """Going down a ranking, keep each window that is at a new place, until there are `most`.

    A row of `taken` is a slide's number and a box, and those places are not new.
    """
    held = np.empty((len(taken) + most, 5))
    held[: len(taken)] = taken
    chosen, count = np.empty(most, np.int64), 0
    for at in range(len(slides)):
        x, y, side, _ = boxes[at]
        for other in range(len(taken) + count):
            if held[other, 0] == slides[at]:
                _, left, top, width, height = held[other]
                if _centred_within(x, side, left, width) and _centred_within(y, side, top, height):
                    break
        else:
            held[len(taken) + count] = (float(slides[at]), x, y, side, side)
            chosen[count] = at
            count += 1
            if count == most:
                break
    return chosen[:count]
