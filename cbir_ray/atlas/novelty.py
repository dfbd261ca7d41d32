"""Novelty detection: how far from every reference a patch has to lie to be unlike any type."""

import numpy as np

from cbir_ray.arrays import Floats, Ints
from cbir_ray.atlas.distances import Distances, Measure
from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.kernel_ridge import balanced_subset

_SAMPLE = 2000
# Within one type, the paper's distances have a longer tail, and so need a wider margin.
_MARGINS: dict[Measure, float] = {"euclidean": 1.5, "kullback-leibler": 2.5}


def novelty_threshold(examples: Examples, kept: Ints, measure: Measure) -> float:
    """The distance to the nearest reference beyond which a patch is unlike any type.

    Familiar tissue should seldom be called novel, so this is the greatest of three distances:

    - the one within which 95% of the labelled patches have a reference of their own type on
      another slide, times a margin;
    - the one within which 90% of them still have such a reference after restaining;
    - half-way to the nearest other type, which matters only for very uniform types. These
      distances grow as squares, so half-way is a quarter of the distance.
    """
    kept = kept[balanced_subset(examples.types[kept])]
    references = Distances(examples.signatures[kept], measure)

    def nearest(tried: Ints, signatures: Floats) -> tuple[Floats, Floats]:
        """Each patch's distance to the nearest reference of its own type, and of any other."""
        distances = np.vstack(list(references.to(signatures)))
        same_type = examples.types[tried, None] == examples.types[kept]
        elsewhere = same_type & (examples.slides[tried, None] != examples.slides[kept])
        others = same_type & (tried[:, None] != kept)
        # A type that is on one slide only has to be compared with that slide's other patches.
        comparable = np.where(elsewhere.any(axis=1, keepdims=True), elsewhere, others)
        own, foreign = (distances.min(1, initial=np.inf, where=m) for m in (comparable, ~same_type))
        return own, foreign

    tried = np.random.default_rng(0).permutation(len(examples.types))[:_SAMPLE]
    own, foreign = nearest(tried, examples.signatures[tried])
    candidates = [1e-3, _MARGINS[measure] * _quantile(own, 0.95), _quantile(foreign, 0.5) / 4]
    restained, shifts = examples.restained, examples.stain_shifts
    if restained is not None and shifts is not None and len(restained):
        own, _ = nearest(restained, examples.signatures[restained] + shifts)
        candidates.append(_quantile(own, 0.9))
    return max(candidates)


def _quantile(distances: Floats, share: float) -> float:
    finite = distances[np.isfinite(distances)]
    return float(np.quantile(finite, share)) if len(finite) else 0
