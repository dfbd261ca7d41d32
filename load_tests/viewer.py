"""The viewer's load on a server: a page of thumbnails, and queries while someone else pans.

    python -m load_tests.viewer SLIDE_FILE LIBRARY

Thumbnails: pages of 20 regions of 400 px on tissue, as JPEGs of 192 px, each page from new places
so that neither side's cache helps. Ours come over HTTP. OpenSlide and Pillow make theirs one by
one in this process, and pay for no transport.

Panning: another process crosses the tissue at full resolution and fetches each new tile as the
page does, two at a time. Queries are timed with and without it, in alternating rounds.
"""

import argparse
import itertools
import multiprocessing
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import openslide

from cbir_ray import Client
from cbir_ray.models.base import Region
from cbir_ray.models.pictures import TILE_SIDE, Spot
from cbir_ray.slides import decode_image
from load_tests.servers import SERVE, started
from load_tests.table import row

SIDE, SIZE, PAGE, PAGES = 400, 192, 20, 25
SCREEN_TILES = (4, 3)
"""A full-HD window."""
PACES = {"a screenful a second": 1.0, "as fast as tiles arrive": 0.0}
ROUNDS, ROUND_SECONDS = 5, 2


def tissue_points(client, slide, count, seed):
    mask = decode_image(client.mask(slide.id).data)[..., 0] > 127
    points = np.random.default_rng(seed).choice(np.argwhere(mask), count)[:, ::-1]
    points = points * slide.width // mask.shape[1]
    return np.minimum(points, (slide.width - SIDE, slide.height - SIDE)).tolist()


def one_by_one(slide, places):
    for place in places:
        level = slide.get_best_level_for_downsample(SIDE / SIZE)
        side = round(SIDE / slide.level_downsamples[level])
        image = slide.read_region(place.region.box[:2], level, (side, side)).convert("RGB")
        image.thumbnail((SIZE, SIZE))
        image.save(BytesIO(), "JPEG", quality=90)


def milliseconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return 1000 * (time.perf_counter() - started)


def compare_thumbnails(client, slide, path):
    # Each run takes new places, as the server's cache outlives this process.
    points = tissue_points(client, slide, PAGE * PAGES, seed=None)
    places = [Spot(slide=slide.id, region=Region.of(x, y, SIDE, SIDE)) for x, y in points]
    assert all(picture.jpeg for picture in client.thumbnails(places[:1], size=SIZE))
    with openslide.OpenSlide(path) as peer:
        times = [
            (milliseconds(client.thumbnails, page, size=SIZE), milliseconds(one_by_one, peer, page))
            for page in (places[start : start + PAGE] for start in range(0, len(places), PAGE))
        ]
    ours, theirs = np.median(times, axis=0)
    row(f"{PAGE} thumbnails", f"{ours:.0f} ms, {theirs / ours:.1f} times OpenSlide's speed", "2")


def pan(url, slide, seconds_per_screen, panning, fetched):
    across, down = SCREEN_TILES
    columns, rows = slide.width // TILE_SIDE, slide.height // TILE_SIDE
    with Client(url) as client, ThreadPoolExecutor(2) as connections:
        for x, y in itertools.cycle(tissue_points(client, slide, 1000, seed=None)):
            left, top = min(x // TILE_SIDE, columns - across), min(y // TILE_SIDE, rows - down)
            for column in range(left, left + across):
                panning.wait()
                due = time.monotonic() + seconds_per_screen / across
                tiles = [
                    connections.submit(client.tile, slide.id, 0, column, line)
                    for line in range(top, top + down)
                ]
                fetched.value += len([tile.result() for tile in tiles])
                time.sleep(max(0, due - time.monotonic()))


def time_queries(client, slide, points):
    times, end = [], time.monotonic() + ROUND_SECONDS
    while time.monotonic() < end:
        times.append(milliseconds(client.query, slide.id, (*next(points), SIDE, SIDE)))
    return times


def compare_queries(client, url, slide, pace):
    context = multiprocessing.get_context("spawn")
    panning, fetched = context.Event(), context.Value("q", 0)
    panner = context.Process(target=pan, args=(url, slide, PACES[pace], panning, fetched))
    points = itertools.cycle(tissue_points(client, slide, 2000, seed=0))
    alone, beside = [], []
    panner.start()
    try:
        panning.set()
        while not fetched.value and panner.is_alive():
            time_queries(client, slide, points)
        before = fetched.value
        for _ in range(ROUNDS):
            panning.clear()
            time.sleep(0.3)
            alone += time_queries(client, slide, points)
            panning.set()
            beside += time_queries(client, slide, points)
        assert panner.is_alive(), "the panning process failed"
    finally:
        panner.terminate()
        panner.join()
    rate = (fetched.value - before) / (ROUNDS * ROUND_SECONDS)
    change = statistics.median(beside) / statistics.median(alone) - 1
    row(
        f"A query while someone pans {pace}", f"{change:+.0%}, at {rate:.0f} tiles a second", "+50%"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slide", type=Path, help="a slide file that the library holds")
    parser.add_argument("library", type=Path)
    arguments = parser.parse_args()
    with started([*SERVE, "--library", arguments.library]) as server, Client(server.url) as client:
        [slide] = [slide for slide in client.slides() if slide.id == arguments.slide.stem]
        compare_thumbnails(client, slide, arguments.slide)
        for pace in PACES:
            compare_queries(client, server.url, slide, pace)


if __name__ == "__main__":
    main()
