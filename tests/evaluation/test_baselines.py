import numpy as np
import pytest
from sklearn.svm import SVC

from cbir_ray.evaluation.baselines import fit_svm, kernel


@pytest.mark.parametrize(("count", "values", "gap"), [(3, 144, 1), (41, 144, 0.2), (60, 2, 0.5)])
def test_the_svm_is_scikit_learns(count, values, gap):
    random = np.random.default_rng(count)
    right = np.arange(count) % 3 == 0
    known = random.normal(gap * right[:, None], size=(count, values)).astype(np.float32)
    new = random.normal(size=(50, values)).astype(np.float32)
    weights, offset = fit_svm(known, right)
    expected = SVC(C=10, class_weight="balanced", tol=1e-6).fit(known, right).decision_function(new)
    assert kernel(new, known) @ weights + offset == pytest.approx(expected, abs=0.01)
