import numpy as np

from cbir_ray.demo.drawings import kidney
from cbir_ray.encoders.histology import HEADS
from cbir_ray.encoders.registry import DEFAULT, choose


def test_a_place_is_encoded_the_same_whatever_lies_far_from_it():
    encoder, pixels = choose(DEFAULT).encoder(), kidney(832, 640, 0).pixels[:256]
    beside_glass = pixels.copy()
    beside_glass[:, 512:] = 245
    one, other = (encoder.encode(picture, HEADS) for picture in (pixels, beside_glass))
    for group in encoder.spec.recipe("tissue").groups:
        assert one[group.name].shape == (16, 52, group.channels)
        moved = np.abs(one[group.name] - other[group.name]) / group.deviations
        assert moved[:, :8].mean() < 0.01 < 0.3 < moved[:, 40:].mean()
