import numpy as np

from cbir_ray.index.blocks import Block
from cbir_ray.index.pyramid import Pyramid


def test_coarser_levels_get_the_means_of_the_cellular_maps_and_keep_the_rest():
    pyramid = Pyramid(np.array([1]), base_level=0)
    fine = np.zeros((8, 16, 2), np.float32)
    fine[:, :8, 1], fine[:, 8:, 1] = 3, -3
    pyramid.carry(Block(0, 1, 16, 8, 16, 8, None), fine)
    assert set(fine[..., 1].ravel()) == {3, -3}
    coarse = np.full((8, 16, 2), 7, np.float32)
    pyramid.carry(Block(1, 2, 0, 0, 16, 8, None), coarse)
    expected = np.full((8, 16), 7)
    expected[4:, 8:12], expected[4:, 12:] = 3, -3
    assert np.abs(coarse[..., 1] - expected).max() <= 0.5
    assert (coarse[..., 0] == 7).all()
