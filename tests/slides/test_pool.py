import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from cbir_ray.slides import SlidePool, TileCache, encode_image, open_slide
from tests.slides.files import tissue, write_svs

IMAGES = [tissue(256, 256, seed) for seed in range(12)]


@pytest.fixture
def paths(tmp_path):
    return [
        write_svs(tmp_path / f"{number}.svs", image, compression="zlib")
        for number, image in enumerate(IMAGES)
    ]


def open_slides():
    return sum(file.path.endswith(".svs") for file in psutil.Process().open_files())


def read(slide):
    return slide.read(slide.bounds)


def test_handles_and_memory_are_bounded_even_while_slides_are_held(paths):
    before = open_slides()
    pool = SlidePool(TileCache(300_000), max_open=3)
    slides = [pool.open(path) for path in paths]
    assert all(map(np.array_equal, map(read, slides), IMAGES))
    assert open_slides() <= before + 3
    assert 0 < pool.cache.bytes <= 300_000
    pool.close()
    assert open_slides() <= before


def test_eviction_during_reads_is_safe(paths):
    pool = SlidePool(TileCache(0), max_open=1)
    with ThreadPoolExecutor(6) as threads:
        results = threads.map(lambda path: read(pool.open(path)), paths * 5)
        assert all(map(np.array_equal, results, IMAGES * 5))


def test_a_changed_file_is_noticed(paths):
    pool = SlidePool(TileCache())
    assert pool.open(paths[0]) is pool.open(paths[0])
    read(pool.open(paths[0]))
    paths[0].write_bytes(paths[1].read_bytes())
    assert np.array_equal(read(pool.open(paths[0])), IMAGES[1])


def test_another_process_gets_handles_of_its_own(paths, monkeypatch):
    pool = SlidePool(TileCache())
    parents = pool.open(paths[0])
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert pool.open(paths[0]) is not parents


def test_the_cache_counts_and_drops_one_slide(paths):
    cache = TileCache()
    first, second = (open_slide(path, cache) for path in paths[:2])
    for slide in (first, second, first):
        read(slide)
    assert (cache.hits, cache.misses) == (4, 8)
    cache.drop(paths[0])
    for slide in (first, second):
        read(slide)
    assert (cache.hits, cache.misses) == (8, 12)


def test_a_plain_image_larger_than_the_cache_is_decoded_once(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_image(IMAGES[0], "png"))
    cache = TileCache(1000)
    for _ in range(3):
        read(open_slide(tmp_path / "a.png", cache))
    assert (cache.hits, cache.misses) == (2, 1)
