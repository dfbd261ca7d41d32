"""Spreading evidence over the graph that joins each place to the places most like it.

Two laboratories' slides of one tissue can lie far apart, with other slides of it in between. Plain
similarity stops at the gap, but evidence that is passed from neighbour to neighbour gets across.
The method is that of Zhou et al., "Ranking on data manifolds" (NIPS 2003).
"""

import numpy as np

from cbir_ray.arrays import Floats

_SHARPNESS = 3
"""An edge weighs its similarity to this power, so that weak ones hardly count."""


def strongest(similarities: Floats, count: int) -> Floats:
    """Edge weights for the `count` greatest similarities of each row, and zero for the others."""
    count = min(count, similarities.shape[-1])
    least = np.partition(similarities, -count, axis=-1)[..., -count, None]
    kept = np.where(similarities >= least, similarities.clip(0), 0)
    return np.asarray(kept**_SHARPNESS, np.float32)


def edges(similarities: Floats, degree: int) -> Floats:
    """The symmetric graph in which each place is joined to its `degree` nearest others."""
    directed = strongest(similarities - 2 * np.eye(len(similarities), dtype=np.float32), degree)
    return (directed + directed.T) / np.float32(2)


def diffused(graph: Floats, seeds: Floats, persistence: float) -> Floats:
    """How much of a random walk from the seeds, which goes on with this chance, is at each
    place."""
    scale = (graph.sum(axis=1) + np.float32(1e-6)) ** -0.5
    walk = np.float32(persistence) * scale[:, None] * graph * scale
    return np.asarray(np.linalg.solve(np.eye(len(graph), dtype=np.float32) - walk, seeds))
