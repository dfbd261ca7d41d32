"""Floors for precision on real images. They lie a little under docs/benchmarks.md's figures."""

import pytest

from cbir_ray import Library
from cbir_ray.evaluation import learners
from cbir_ray.evaluation.curves import class_mean
from cbir_ray.evaluation.suite import Suite


@pytest.mark.parametrize(
    ("name", "floors"), [("tissues", (0.62, 0.75)), ("leukocytes", (0.82, 0.9))]
)
def test_the_default_search_keeps_its_precision(real_data, tmp_path, name, floors):
    suite = Suite.read(real_data / "suites" / name)
    with Library(tmp_path) as library:
        assert not library.index(suite.root / "slides.csv", profile=suite.profile).failures
        pages = [
            learners.review(library, suite, q, library.query(**learners.request(suite, q)), 1)
            for q in suite.queries
        ]
    precisions = class_mean([query.label for query in suite.queries], pages)
    assert (precisions >= floors).all(), precisions
