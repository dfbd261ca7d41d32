"""Hierarchical annular histograms: 3 × 256 colour bins for each ring, or each segment of a ring.

Histograms are kept as whole counts, and distances come from exact integer sums. So every route
to a distance, on every processor, gives the same number to the last bit.
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numba import int32, njit, uint32, uint64
from numpy.typing import NDArray

from cbir_ray.arrays import Doubles, Floats, Ints, Pixels
from cbir_ray.index.rings import SEGMENTS, ring_insets, ring_map, segment_map

BINS = 3 * 256

Counts: TypeAlias = NDArray[np.int16 | np.int32]


class Parts(NamedTuple):
    """The pixels of each part of a window (a ring, or a segment), as runs along its rows."""

    runs: Ints
    """One row of y, x and length for each run, part by part."""

    starts: Ints
    """The first run of each part, and then the number of runs."""

    areas: Ints


class Layout(NamedTuple):
    """A window of one size, cut into rings and into their segments."""

    rings: Parts
    segments: Parts
    rectangles: Ints
    """The left, top, right and bottom of each ring's outer edge."""


@lru_cache(maxsize=32)
def layout(width: int, height: int, rings: int) -> Layout:
    """Cut up a window. The result is cached: do not change it."""
    ring = ring_map(width, height, rings)
    left, top = ring_insets(width, rings), ring_insets(height, rings)
    return Layout(
        _parts(ring, rings),
        _parts(ring * SEGMENTS + segment_map(width, height), rings * SEGMENTS),
        np.column_stack((left, top, width - left, height - top)),
    )


def _parts(part: Ints, count: int) -> Parts:
    first = np.flatnonzero(np.diff(part, axis=1, prepend=-1))
    runs = np.column_stack((*np.divmod(first, part.shape[1]), np.diff(first, append=part.size)))
    owner = part.ravel()[first]
    order = np.argsort(owner, kind="stable")
    starts = np.searchsorted(owner[order], np.arange(count + 1))
    return Parts(runs[order], starts, np.bincount(part.ravel(), minlength=count))


def count_segments(pixels: Pixels, rings: int) -> Counts:
    """The colour counts of a whole image, as rings × 8 × 768."""
    height, width = pixels.shape[:2]
    runs, starts, _ = layout(width, height, rings).segments
    counts = np.zeros((rings * SEGMENTS, BINS), np.int32)
    flat, row = flatten(pixels)
    for part, out in enumerate(counts):
        _count(flat, row, 0, runs, starts[part], starts[part + 1], out)
    return counts.reshape(rings, SEGMENTS, BINS)


def describe(pixels: Pixels, rings: int) -> Floats:
    """The paper's coarse vector of 256 × 3 × rings values, each ring divided by its area."""
    return normalised(count_segments(pixels, rings).sum(axis=1)).astype(np.float32).ravel()


def normalised(counts: Counts) -> Doubles:
    """Divide each part's counts by its area, so that windows of different sizes compare."""
    return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True) // 3, 1))


def flatten(pixels: Pixels) -> tuple[Pixels, int]:
    """An image as the kernels take it: its bytes in one line, and the length of a row."""
    flat = np.ascontiguousarray(pixels).reshape(-1)
    # Numba compiles a kernel once for read-only arrays and once for writable ones. Cached tiles are
    # read-only, so making every image so saves the second compilation.
    flat.flags.writeable = False
    return flat, 3 * pixels.shape[1]


def comparable(query: Counts, areas: Ints) -> tuple[Counts, Doubles]:
    """Prepare the query's counts (parts × 768) for comparison with parts of the given areas.

    They come back in 16 bits where both sides fit, which more than doubles the kernels' speed.
    The second result has three numbers for each part: 1 over the window's area, 1 over the query's
    area, and the squared length of the query's normalised histogram.
    """
    own_areas = query.sum(axis=1) // 3
    scales = 1 / np.maximum(np.column_stack((areas, own_areas)), 1)
    lengths = np.square(query, dtype=np.int64).sum(axis=1) * scales[:, 1] * scales[:, 1]
    narrow = max(areas.max(), own_areas.max()) < 2**15
    return query.astype(np.int16 if narrow else np.int32), np.column_stack((scales, lengths))


def part_distances(
    pixels: Pixels,
    corners: Ints,
    parts: Parts,
    first: int,
    query: Counts,
    limits: Doubles | float = np.inf,
) -> Doubles:
    """The squared distance of the window at each x, y corner, summed over some of its parts.

    `query` holds the counts of those parts, which begin at `first`. A window is given up once its
    sum passes its limit, so a result above that may be too small.
    """
    flat, row = flatten(pixels)
    origins = corners[:, 1] * row + 3 * corners[:, 0]
    query, norms = comparable(query, parts.areas[first : first + len(query)])
    counts = np.empty(BINS, query.dtype)
    sums = np.zeros(len(origins))
    starts, limits = parts.starts[first:], sums + limits
    _compare(flat, row, origins, parts.runs, starts, query, norms, limits, counts, sums)
    return sums


@njit(cache=True, nogil=True, inline="always")
def count_run(flat: Pixels, start: int, length: int, out: Counts) -> None:
    """Add a run of pixels to a histogram."""
    # Unsigned indices spare Numba a test for negative ones, which would double the cost.
    at = uint64(start)
    for _ in range(length):
        out[uint64(flat[at])] += 1
        out[uint64(flat[at + uint64(1)]) + uint64(256)] += 1
        out[uint64(flat[at + uint64(2)]) + uint64(512)] += 1
        at += uint64(3)


@njit(cache=True, nogil=True, inline="always")
def squared_distance(counts: Counts, query: Counts, norms: Doubles, part: int) -> float:
    """Compare one part's counts with the query's, as `comparable` gave them."""
    if counts.itemsize == 2:
        own32 = shared32 = uint32(0)
        for level in range(BINS):
            own32 = uint32(own32 + uint32(int32(counts[level]) * int32(counts[level])))
            shared32 = uint32(shared32 + uint32(int32(counts[level]) * int32(query[part, level])))
        own, shared = float(own32), float(shared32)
    else:
        own64 = shared64 = 0
        for level in range(BINS):
            own64 += counts[level] * counts[level]
            shared64 += counts[level] * query[part, level]
        own, shared = float(own64), float(shared64)
    scale, other = norms[part, 0], norms[part, 1]
    return float(max(own * scale * scale + norms[part, 2] - 2 * (shared * scale * other), 0.0))


@njit(cache=True, nogil=True)
def _count(
    flat: Pixels, row: int, origin: int, runs: Ints, first: int, last: int, out: Counts
) -> None:
    for run in range(first, last):
        count_run(flat, origin + runs[run, 0] * row + 3 * runs[run, 1], runs[run, 2], out)


@njit(cache=True, nogil=True)
def _compare(
    flat: Pixels, row: int, origins: Ints, runs: Ints, starts: Ints, query: Counts,
    norms: Doubles, limits: Doubles, counts: Counts, sums: Doubles,
) -> None:  # fmt: skip
    for window in range(len(origins)):
        for part in range(len(query)):
            counts[:] = 0
            _count(flat, row, origins[window], runs, starts[part], starts[part + 1], counts)
            sums[window] += squared_distance(counts, query, norms, part)
            if sums[window] > limits[window]:
                break
