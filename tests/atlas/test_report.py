import numpy as np

from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.report import held_out_report


def report(looks, types, cases):
    """Patches look like one of three things, whatever they are labelled."""
    signatures = 10 * np.eye(3)[looks] + np.random.default_rng(0).normal(size=(len(looks), 3))
    cases, restained = np.array(cases), np.arange(len(looks))
    shifts = np.zeros_like(signatures, "f4")
    examples = Examples(signatures.astype("f4"), np.array(types), cases, restained, shifts)
    return held_out_report(examples, cases, ["a", "b", "c"], 100, "case")


def test_a_case_is_never_judged_by_its_own_patches():
    # The two cases give the same looks opposite labels, so only a leak could score above 0.
    result = report([0, 1] * 20, [0, 1] * 10 + [1, 0] * 10, [0] * 20 + [1] * 20)
    assert (result.accuracy, result.folds) == (0, 2)
    assert result.confusion == [[0, 20, 0], [20, 0, 0], [0, 0, 0]]


def test_a_type_of_one_case_is_named_and_not_scored():
    types = [0, 1] * 20 + [2] * 5
    result = report(types, types, [0] * 20 + [1] * 25)
    assert (result.accuracy, result.patches, result.untestable) == (1, 40, ["c"])


def test_there_is_no_report_where_no_type_spans_two_cases():
    assert report([0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 1, 1]) is None
