"""An atlas's references as named arrays, which is how they are stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir_ray.atlas.classification import Classifier
from cbir_ray.atlas.diffusion_map import DiffusionMap
from cbir_ray.atlas.metric import Metric
from cbir_ray.atlas.references import References, measure_of


def to_arrays(references: References) -> dict[str, NDArray[Any]]:
    fitted, classifier, metric = references.map, references.classifier, references.metric
    return {
        "signatures": references.signatures,
        "types": references.types,
        "places": references.places,
        "scales": np.array([references.reach, fitted.epsilon, classifier.epsilon]),
        "landmarks": fitted.landmarks,
        "eigenvalues": fitted.eigenvalues,
        "eigenvectors": fitted.eigenvectors,
        "voters": classifier.voters,
        "votes": classifier.votes,
        "voted types": classifier.types,
        **({"mean": metric.mean, "matrix": metric.matrix} if metric else {}),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> References:
    metric = Metric(arrays["mean"], arrays["matrix"]) if "mean" in arrays else None
    measure = measure_of(metric)
    reach, map_epsilon, vote_epsilon = arrays["scales"].tolist()
    fitted = DiffusionMap(
        arrays["landmarks"], measure, map_epsilon, arrays["eigenvalues"], arrays["eigenvectors"]
    )
    classifier = Classifier(
        arrays["voters"], measure, vote_epsilon, arrays["votes"], arrays["voted types"]
    )
    return References(
        arrays["signatures"], arrays["types"], metric, reach, fitted, arrays["places"], classifier
    )
