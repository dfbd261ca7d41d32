import numpy as np

from cbir_ray.encoders.histograms import colour_histograms, texture_histograms

PIXELS = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)


def test_colour_histograms_are_root_histograms():
    samples = PIXELS[16:32:2, 32:48:2].reshape(-1, 3)
    plain = [np.bincount(channel // 16, minlength=16) / len(samples) for channel in samples.T]
    np.testing.assert_allclose(
        colour_histograms(PIXELS)[1, 2] ** 2, np.concatenate(plain), atol=1e-6
    )


def test_texture_histograms_sum_to_one_at_each_scale_and_ignore_turning():
    cells = texture_histograms(PIXELS)
    np.testing.assert_allclose((cells**2).reshape(4, 6, 3, -1).sum(axis=3), 1, atol=1e-5)
    turned = texture_histograms(np.ascontiguousarray(np.rot90(PIXELS)))
    np.testing.assert_allclose(turned, np.rot90(cells), atol=1e-6)
