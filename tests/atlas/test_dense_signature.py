import numpy as np
import pytest

from cbir_ray.atlas.dense_signature import dense_signature
from cbir_ray.encoders.disturbances import recoloured
from cbir_ray.encoders.registry import DEFAULT, choose
from tests.slides.files import tissue


def test_the_leading_values_are_the_networks_middle_stage():
    encoder, patch = choose(DEFAULT).encoder(), tissue(128, 128)
    maps = encoder.encode(patch, ["structure", "gist"])
    assert encoder.spec.novelty_values == maps["structure"].shape[2]
    values = dense_signature(patch, encoder)
    assert len(values) == encoder.spec.novelty_values + maps["gist"].shape[2]


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_patch_has_a_finite_signature_restained_or_not(level):
    patch = np.full((128, 128, 3), level, np.uint8)
    for pixels in (patch, recoloured(patch, np.random.default_rng(0))):
        assert np.isfinite(dense_signature(pixels, choose("colour-texture").encoder())).all()
