"""An atlas's references as named arrays, which is how they are stored.

The names are part of the library's format. `voters` and `votes` are the classifier's support and
coefficients.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir_ray.atlas.diffusion_map import DiffusionMap
from cbir_ray.atlas.kernel_ridge import Classifier
from cbir_ray.atlas.metric import Metric
from cbir_ray.atlas.references import References, measure_of


def to_arrays(references: References) -> dict[str, NDArray[Any]]:
    fitted, classifier, metric = references.map, references.classifier, references.metric
    return {
        "signatures": references.signatures,
        "types": references.types,
        "places": references.places,
        "scales": np.array([references.threshold, fitted.epsilon, classifier.epsilon]),
        "landmarks": fitted.landmarks,
        "eigenvalues": fitted.eigenvalues,
        "eigenvectors": fitted.eigenvectors,
        "voters": classifier.support,
        "votes": classifier.coefficients,
        "voted types": classifier.types,
        **({"mean": metric.mean, "matrix": metric.matrix} if metric else {}),
    }


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> References:
    metric = Metric(arrays["mean"], arrays["matrix"]) if "mean" in arrays else None
    measure = measure_of(metric)
    threshold, map_epsilon, ridge_epsilon = arrays["scales"].tolist()
    fitted = DiffusionMap(
        arrays["landmarks"], measure, map_epsilon, arrays["eigenvalues"], arrays["eigenvectors"]
    )
    classifier = Classifier(
        arrays["voters"], measure, ridge_epsilon, arrays["votes"], arrays["voted types"]
    )
    return References(
        arrays["signatures"],
        arrays["types"],
        metric,
        threshold,
        fitted,
        arrays["places"],
        classifier,
    )
