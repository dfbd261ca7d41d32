"""How far from every reference a patch has to lie, to be unlike any type."""

import numpy as np

from cbir_ray.arrays import Floats, Ints
from cbir_ray.atlas.classification import choose_voters
from cbir_ray.atlas.distances import Distances, Measure
from cbir_ray.atlas.examples import Examples

_SAMPLE = 2000
# The paper's distances have the longer tail within one type.
_MARGINS: dict[Measure, float] = {"euclidean": 1.5, "kullback-leibler": 2.5}


def reach_of(examples: Examples, kept: Ints, measure: Measure) -> float:
    """The greatest of three distances, so that familiar tissue is seldom turned away.

    One is a margin beyond where 95% of the labelled patches find a reference of their type on
    another slide. One is where 90% still do after restaining. For very uniform types, the last is
    half-way to the next type, which is a quarter in distances that grow as squares.
    """
    kept = kept[choose_voters(examples.types[kept])]
    references = Distances(examples.signatures[kept], measure)

    def nearest(tried: Ints, signatures: Floats) -> tuple[Floats, Floats]:
        distances = np.vstack(list(references.to(signatures)))
        same_type = examples.types[tried, None] == examples.types[kept]
        elsewhere = same_type & (examples.slides[tried, None] != examples.slides[kept])
        others = same_type & (tried[:, None] != kept)
        fellows = np.where(elsewhere.any(axis=1, keepdims=True), elsewhere, others)
        own, rival = (distances.min(1, initial=np.inf, where=m) for m in (fellows, ~same_type))
        return own, rival

    tried = np.random.default_rng(0).permutation(len(examples.types))[:_SAMPLE]
    own, rival = nearest(tried, examples.signatures[tried])
    reaches = [1e-3, _MARGINS[measure] * _quantile(own, 0.95), _quantile(rival, 0.5) / 4]
    restained, shifts = examples.restained, examples.stain_shifts
    if restained is not None and shifts is not None and len(restained):
        own, _ = nearest(restained, examples.signatures[restained] + shifts)
        reaches.append(_quantile(own, 0.9))
    return max(reaches)


def _quantile(distances: Floats, share: float) -> float:
    finite = distances[np.isfinite(distances)]
    return float(np.quantile(finite, share)) if len(finite) else 0
