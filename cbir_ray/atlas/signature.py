"""The paper's signature of a patch: 202 statistics of each of five colour components."""

import numba
import numpy as np

from cbir_ray.arrays import Doubles, Floats, Ints, Pixels

BINS = 64

# Over RGB reduced to 64 levels, I1, I2, I3, Ch1 and Ch2 are multiples of R+G+B, R−B, 2G−R−B,
# 2R−G−B and B−G. These say how many values each can take.
_SPANS = (190, 127, 253, 253, 127)


def signature(patch: Pixels) -> Floats:
    """For each component: its histogram, that sorted downwards, its running sum, and ten more.

    Those are four quintiles, the mean, median, mode, skewness, kurtosis and Pearson mode skewness.
    """
    counts = _count_levels(np.ascontiguousarray(patch).reshape(-1, 3))
    histograms = np.array(
        [
            np.bincount(np.arange(span) * BINS // span, row[:span], BINS)
            for row, span in zip(counts, _SPANS, strict=True)
        ],
        np.float64,
    )
    return _statistics(histograms).astype(np.float32).ravel()


def _statistics(counts: Doubles) -> Doubles:
    total = counts.sum(axis=1, keepdims=True)
    histogram, cumulative = counts / total, counts.cumsum(axis=1) / total
    *quantiles, median = ((cumulative >= q).argmax(axis=1) for q in (0.2, 0.4, 0.6, 0.8, 0.5))
    mean, mode = histogram @ np.arange(BINS), histogram.argmax(axis=1)
    offsets = np.arange(BINS) - mean[:, None]
    # Adding the variance within one bin keeps the moments finite for a patch of a single colour.
    spread = np.sqrt((histogram * offsets**2).sum(axis=1) + 1 / 12)
    skewness = (histogram * offsets**3).sum(axis=1) / spread**3
    kurtosis = (histogram * offsets**4).sum(axis=1) / spread**4
    scalars = (*quantiles, mean, median, mode, skewness, kurtosis, (mean - mode) / spread)
    return np.column_stack([histogram, -np.sort(-histogram, axis=1), cumulative, *scalars])


@numba.njit(cache=True, nogil=True)
def _count_levels(pixels: Pixels) -> Ints:
    counts = np.zeros((5, 253), np.int64)
    for index in range(len(pixels)):
        red = np.int64(pixels[index, 0]) >> 2
        green = np.int64(pixels[index, 1]) >> 2
        blue = np.int64(pixels[index, 2]) >> 2
        counts[0, red + green + blue] += 1
        counts[1, red - blue + 63] += 1
        counts[2, 2 * green - red - blue + 126] += 1
        counts[3, 2 * red - green - blue + 126] += 1
        counts[4, blue - green + 63] += 1
    return counts
