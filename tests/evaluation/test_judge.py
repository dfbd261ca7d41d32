from pathlib import Path

from cbir_ray.evaluation.judge import Judge
from cbir_ray.evaluation.suite import Marked, Suite
from cbir_ray.models.base import Region


def at(slide, x, side=20, label="cell"):
    return Marked(slide, Region.of(x, 0, side, side), label)


def judge(truth, countable):
    suite = Suite(Path(), "tissue", countable, {"a": "1", "b": "1", "c": "2"}, truth, [])
    return Judge(suite, at("a", 0))


def test_an_object_is_credited_once_and_only_in_another_case_at_about_its_size():
    judging = judge([at("b", 0), at("c", 0), at("c", 50), at("c", 90, label="other")], True)
    right, new = judging([at("b", 0), at("c", 7, 6), at("c", 3), at("c", 0), at("c", 90)])
    assert judging.relevant == 2
    assert right.tolist() == [False, False, True, True, False]
    assert new.tolist() == [False, False, True, False, False]
    assert judging.precision_at_10([at("c", 50)])[1] == 1


def test_an_area_is_credited_once_for_each_query_sized_place():
    judging = judge([at("c", 0, 80)], False)
    assert judging.relevant == 16
    assert judging([at("c", 0), at("c", 8), at("c", 16)]).new.tolist() == [True, False, True]
