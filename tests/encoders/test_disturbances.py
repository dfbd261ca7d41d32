import numpy as np

from cbir_ray.encoders.disturbances import restained
from tests.slides.files import tissue


def test_restaining_changes_colours_and_keeps_the_tissue():
    patch = tissue(128, 128)
    changed = restained(patch, np.random.default_rng(3))
    assert np.abs(changed.mean(axis=(0, 1)) - patch.mean(axis=(0, 1))).max() > 5
    assert np.corrcoef(changed[..., 1].ravel(), patch[..., 1].ravel())[0, 1] > 0.95
