"""How an encoder's values change when nothing that matters does.

A network trained on photographs answers differently to a gland on its side, or in a paler stain.
Encoding a slide's own patches again, turned and restained, shows the directions in which that
happens, with no labels. Later steps shrink those directions.
"""

import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.disturbances import restained
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.encoders.histograms import HISTOGRAMS

PATCH = 256
_SPOTS = 4
_FLOOR = 0.5


def disturbances(
    encoder: Encoder, patch: Pixels, maps: dict[str, Floats], seed: int, *, restain: bool
) -> dict[str, Floats]:
    """Encode a square patch again, disturbed; return how each spot's values in `maps` moved."""
    names = [name for name in maps if name not in HISTOGRAMS]
    if not names:
        return {}
    random = np.random.default_rng(seed)
    moves: dict[str, list[Floats]] = {name: [] for name in names}
    for turns, flip in ((1, 1), (2, -1), (3, -1)):
        turned = np.ascontiguousarray(np.rot90(patch, turns)[::flip])
        again = encoder.encode(restained(turned, random) if restain else turned, names)
        for name in names:
            moves[name].append(_spots(maps[name] - np.rot90(again[name][::flip], -turns)))
    return {name: np.concatenate(parts) for name, parts in moves.items()}


def steadying(covariance: Floats) -> Floats:
    """The matrix that shrinks each direction by how much disturbances move it."""
    if not covariance.any():
        return np.eye(len(covariance), dtype=np.float32)
    spread, axes = np.linalg.eigh(covariance)
    return np.asarray((axes * (spread.clip(0) / spread.mean() + _FLOOR) ** -0.5) @ axes.T)


def _spots(values: Floats) -> Floats:
    """Average a map over a few squares, as rings will."""
    side = max(1, len(values) // _SPOTS)
    spots = len(values) // side
    squares = values[: spots * side, : spots * side].reshape(spots, side, spots, side, -1)
    return np.asarray(squares.mean(axis=(1, 3)).reshape(spots**2, -1))
