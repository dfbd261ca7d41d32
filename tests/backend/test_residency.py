from types import SimpleNamespace

import pytest

from cbir_ray.backend.archive import Task
from cbir_ray.backend.residency import NO_SLIDE, UNKNOWN, Origin
from cbir_ray.catalog.records import Place
from cbir_ray.models.base import Region

SNAPSHOT = SimpleNamespace(cloud_keys=frozenset({"open", "open too"}))
OPEN, SECRET = SimpleNamespace(key="open"), SimpleNamespace(key="secret")


@pytest.mark.parametrize(
    ("keys", "leaves"),
    [(["open", "open too"], True), (["open", "secret"], False), (["open", None], False)],
)
def test_a_query_leaves_only_if_all_its_examples_are_on_tagged_slides(keys, leaves):
    assert Origin.of_query(SimpleNamespace(keys=keys)).may_leave(SNAPSHOT) == leaves


def test_mixed_data_stays_if_any_part_has_to():
    tagged = Origin.of_keys(["open"])
    assert (tagged | NO_SLIDE).may_leave(SNAPSHOT)
    assert not (tagged | UNKNOWN).may_leave(SNAPSHOT)
    assert not (Origin.of_keys(["secret"]) | tagged).may_leave(SNAPSHOT)


def test_a_label_at_a_peer_confines_nothing():
    place = Place("theirs", Region.of(0, 0, 9, 9))
    assert Origin.of_places([place._replace(peer="partner")]).may_leave(SNAPSHOT)
    assert not Origin.of_places([place]).may_leave(SNAPSHOT)


def test_a_task_stays_unless_it_names_its_origin_and_all_that_it_reads_may_leave():
    assert Task([OPEN], print, NO_SLIDE).may_leave(SNAPSHOT)
    assert not Task([OPEN], print).may_leave(SNAPSHOT)
    assert not Task([OPEN, SECRET], print, NO_SLIDE).may_leave(SNAPSHOT)
