import numpy as np
import pytest

from cbir_ray.atlas.signature import signature

ROOT = 3**0.5 / 2


def plain_signature(patch):
    red, green, blue = (patch.reshape(-1, 3) // 4).T.astype(float)
    components = [
        ((red + green + blue) / 3, 0, 63, 1 / 3),
        ((red - blue) / 2, -31.5, 31.5, 1 / 2),
        ((2 * green - red - blue) / 4, -31.5, 31.5, 1 / 4),
        (red - (green + blue) / 2, -63, 63, 1 / 2),
        (ROOT * (blue - green), -63 * ROOT, 63 * ROOT, ROOT),
    ]
    values = []
    for component, low, high, unit in components:
        bins = np.floor((component - low) / (high - low + unit) * 64 + 1e-9).astype(int)
        histogram = np.bincount(bins, minlength=64) / len(bins)
        quantiles = np.quantile(bins, [0.2, 0.4, 0.6, 0.8, 0.5], method="inverted_cdf")
        mean, mode, spread = bins.mean(), histogram.argmax(), np.sqrt(bins.var() + 1 / 12)
        standard = (bins - mean) / spread
        values += [*histogram, *sorted(histogram, reverse=True), *histogram.cumsum()]
        values += [*quantiles[:4], mean, quantiles[4], mode]
        values += [np.mean(standard**3), np.mean(standard**4), (mean - mode) / spread]
    return values


@pytest.mark.parametrize("seed", range(3))
def test_signature_follows_the_formulas(seed):
    patch = (np.random.default_rng(seed).beta([2, 1, 5], [1, 3, 2], (41, 37, 3)) * 256).astype("u1")
    assert signature(patch).shape == (1010,)
    np.testing.assert_allclose(signature(patch), plain_signature(patch), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0)])
def test_flat_patch_has_a_finite_signature(colour):
    patch = np.full((8, 8, 3), colour, np.uint8)
    np.testing.assert_allclose(signature(patch), plain_signature(patch), atol=1e-6)
    assert np.isfinite(signature(patch)).all()
