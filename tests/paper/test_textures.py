import cv2
import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor as skimage_gabor

from cbir_ray.paper import cooc, gabor


def scene(seed):
    """A smooth random image with a flat corner, and boxes on its edges, in a row and at random."""
    random = np.random.default_rng(seed)
    width, height = random.integers(41, 54, 2).tolist()
    pixels = cv2.resize(random.integers(0, 256, (15, 15, 3), np.uint8), (width, height))
    pixels[:9, :9] = 77
    boxes = [(0, 0, width, height), (0, 0, 9, 8), (width - 11, height - 7, 11, 7)]
    boxes += [(x, 5, 21, 17) for x in (0, 3, 6, 19, 20)]
    boxes += random.integers(2, 20, (5, 4)).tolist()
    return pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.array(boxes)


@pytest.mark.parametrize("seed", range(2))
def test_gabor_agrees_with_scikit_image(seed):
    pixels, grey, boxes = scene(seed)
    responses = [
        np.hypot(*skimage_gabor(grey / 255, frequency, np.pi * direction / 8))
        for frequency in gabor.FREQUENCIES
        for direction in range(8)
    ]
    expected = [
        [(part.mean(), part.std()) for part in (r[y : y + h, x : x + w] for r in responses)]
        for x, y, w, h in boxes
    ]
    assert np.allclose(gabor.describe(pixels, boxes), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_cooc_agrees_with_scikit_image(seed):
    pixels, grey, boxes = scene(seed)
    for (x, y, w, h), found in zip(boxes, cooc.describe(pixels, boxes), strict=True):
        angles = np.radians([0, 45, 90, 135])
        matrix = graycomatrix(grey[y : y + h, x : x + w] // 32, [1], angles, 8, True, True)
        names = ("contrast", "correlation", "energy", "homogeneity")
        assert np.allclose(found, [graycoprops(matrix, name).mean() for name in names])


def test_the_distances_are_the_papers():
    assert gabor.distances(np.array([[[3.0, 4], [5, 12]]]), np.zeros((2, 2))) == [5 + 13]
    assert cooc.distances(np.array([[1.0, -2, 3, 0]]), np.ones(4)) == [0 + 3 + 2 + 1]
