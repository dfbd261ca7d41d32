"""The ring distances of a whole grid of overlapping windows, counting each pixel only once.

An integral histogram gives any rectangle's counts from its four corners, and a ring is one
rectangle less the next. The whole of one would be 500 times the image's size, so this keeps a
single row of it, at only the columns where a rectangle has a side, and moves it down the image.
"""

import numpy as np
from numba import njit

from cbir_ray.arrays import Bools, Doubles, Ints, Pixels
from cbir_ray.paper import hah
from cbir_ray.paper.hah import BINS, Counts, count_run, squared_distance

_CACHE_LINE = 64


def ring_distances(
    pixels: Pixels, xs: Ints, ys: Ints, wanted: Bools, shape: hah.Layout, query: Counts,
    limit: float,
) -> Doubles:  # fmt: skip
    """Each window's squared distance over rings 0 to k, as rows × columns × k.

    Windows start at every pair of the rising `xs` and `ys`. `query` holds the counts of the inner
    rings to do. The result is infinite for windows that are not `wanted`, and once past `limit`.
    """
    rings = len(query)
    left, top, right, bottom = shape.rectangles[:rings].T
    sides = xs[:, None, None] + np.column_stack((left, right))
    x_lines, side_lines = np.unique(sides, return_inverse=True)
    # The sweep stops at each y where some row of windows has the top or the bottom of a ring.
    row, ring, closes = np.indices((len(ys), rings, 2)).reshape(3, -1)
    y = ys[row] + np.where(closes, bottom[ring], top[ring])
    edges = np.column_stack((y, row, ring, closes))[np.argsort(y, kind="stable")]
    open_rows = np.searchsorted(ys, ys + bottom[-1] - top[-1], "right") - np.arange(len(ys))

    query, norms = hah.comparable(query, shape.rings.areas[:rings])
    integral = _aligned((len(x_lines), BINS), query)
    integral[:] = 0
    held = _aligned((open_rows.max(), rings, len(xs), BINS), query)
    result = np.full((*wanted.shape, rings), np.inf)
    _sweep(
        *hah.flatten(pixels), x_lines, side_lines, edges, wanted.copy(), query, norms, limit,
        integral, held, _aligned((BINS,), query), result,
    )  # fmt: skip
    return result


def _aligned(shape: tuple[int, ...], like: Counts) -> Counts:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * like.itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(like.dtype).reshape(shape)


@njit(cache=True, nogil=True)
def _sweep(
    flat: Pixels, pitch: int, x_lines: Ints, side_lines: Ints, edges: Ints, wanted: Bools,
    query: Counts, norms: Doubles, limit: float, integral: Counts, held: Counts, counts: Counts,
    result: Doubles,
) -> None:  # fmt: skip
    # The integral may overflow and wrap round. That is harmless, since only differences of it are
    # used, and a ring's own counts do fit their type.
    reached = edges[0, 0]
    for edge in range(len(edges)):
        y, row, ring, closes = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        if y > reached:
            _descend(flat, pitch, reached, y, x_lines, integral, counts)
            reached = y
        box, inner = held[row % len(held), ring], held[row % len(held), ring - 1]
        for column in range(len(side_lines)):
            if not wanted[row, column]:
                continue
            left, right = side_lines[column, ring, 0], side_lines[column, ring, 1]
            if not closes:
                for level in range(BINS):
                    box[column, level] = integral[right, level] - integral[left, level]
                continue
            for level in range(BINS):
                counts[level] = integral[right, level] - integral[left, level] - box[column, level]
            if ring + 1 < len(query):
                for level in range(BINS):
                    box[column, level] = counts[level]
            total = 0.0
            if ring:
                total = result[row, column, ring - 1]
                for level in range(BINS):
                    counts[level] -= inner[column, level]
            total += squared_distance(counts, query, norms, ring)
            wanted[row, column] = total <= limit
            if total <= limit:
                result[row, column, ring] = total


@njit(cache=True, nogil=True)
def _descend(
    flat: Pixels, pitch: int, top: int, bottom: int, x_lines: Ints, integral: Counts, counts: Counts
) -> None:
    """Move the row of the integral histogram down the image, from `top` to `bottom`."""
    counts[:] = 0
    for line in range(1, len(x_lines)):
        left = x_lines[line - 1]
        for y in range(top, bottom):
            count_run(flat, y * pitch + 3 * left, x_lines[line] - left, counts)
        for level in range(BINS):
            integral[line, level] += counts[level]
