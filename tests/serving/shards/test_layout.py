from collections import Counter

import pytest

from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.layout import Part, Split, choose_split, cut, jump_hash

NAMES = [f"slide {number}" for number in range(2000)]


def snapshot(onprem, cloud=0, points=100):
    tags = [{}] * onprem + [{"cloud": "yes"}] * cloud
    slides = {
        name: SlideRecord.model_construct(id=name, tags=tag, points=points)
        for name, tag in zip(NAMES, tags, strict=False)
    }
    return Snapshot(1, None, slides)


def settings(**fields):
    return Settings(library=".", shard_cells=1000, **fields)


@pytest.mark.parametrize("shards", [1, 2, 4, 9])
def test_a_new_shard_takes_its_share_and_nothing_else_moves(shards):
    moves = [(jump_hash(name, shards), jump_hash(name, shards + 1)) for name in NAMES]
    assert all(after in (before, shards) for before, after in moves)
    sizes = Counter(after for _, after in moves).values()
    assert all(size == pytest.approx(len(NAMES) / (shards + 1), rel=0.2) for size in sizes)


def test_every_slide_is_in_one_shard_and_cloud_shards_hold_only_cloud_slides():
    whole = snapshot(onprem=30, cloud=30)
    shards = cut(whole, Split(3, 2))
    assert sorted(name for own in shards.values() for name in own.slides) == sorted(whole.slides)
    for part, own in shards.items():
        assert {slide.cloud for slide in own.slides.values()} == {part.cloud}


def test_cloud_slides_stay_onprem_until_they_have_a_shard():
    assert len(cut(snapshot(2, 3), Split(1, 0))[Part(False, 0)].slides) == 5


def test_size_adds_shards():
    counts = [choose_split(snapshot(n), settings(), None).onprem for n in (0, 10, 11, 35)]
    assert counts == [1, 1, 2, 4]


def test_shards_merge_only_when_half_empty():
    assert choose_split(snapshot(20), settings(), Split(4, 0)).onprem == 4
    assert choose_split(snapshot(10), settings(), Split(4, 0)).onprem == 2


def test_the_cloud_is_used_only_if_the_operator_allows_it():
    assert choose_split(snapshot(5, 25), settings(), None) == Split(3, 0)
    assert choose_split(snapshot(5, 25), settings(cloud=True), None) == Split(1, 3)


def test_a_fixed_number_of_shards_stands():
    assert choose_split(snapshot(3), settings(shards=4), None) == Split(4, 0)
