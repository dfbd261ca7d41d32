"""A patch's signature from the library's encoder: its maps, averaged over the patch."""

import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.encoder import Encoder


def encoded_side(patch: int) -> int:
    """The size at which patches are encoded. The paper's, 400 px at 20×, come to 0.9 µm/px."""
    return min(max(-(-patch // 32) * 32, 128), 224)


def dense_signature(patch: Pixels, encoder: Encoder) -> Floats:
    """Average each map over the patch as it is and turned by 90°: tissue has no upright."""
    groups = encoder.spec.signature
    views = [encoder.encode(np.ascontiguousarray(v), groups) for v in (patch, np.rot90(patch))]
    means = [np.concatenate([view[group].mean(axis=(0, 1)) for group in groups]) for view in views]
    return np.asarray(np.mean(means, axis=0), np.float32)
