"""The retrieval paper's two workloads at 90% overlap, against a loop of `cv2.calcHist`.

    python -m load_tests.paper_scan [--share 0.1]

Both sides start from the same JPEG files and run on one core. The loop, timed on a sample, only
makes the histograms of every ring of every window. The scan also compares them, and runs the fine
stage and mean-shift. It is timed with the masks that indexing would have stored, and then without,
so that it too takes every window. Last, two worker processes share that scan.
"""

import argparse
import csv
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.index.rings import ring_map
from cbir_ray.models.base import Region
from cbir_ray.paper.matcher import Stopwatch
from cbir_ray.paper.patch import Patch
from cbir_ray.paper.plan import Scan
from cbir_ray.paper.ranking import Windows
from cbir_ray.paper.settings import Settings
from cbir_ray.slides import TileCache, open_slide, tissue_mask
from cbir_ray.slides.leukocytes import find_leukocytes

DATA = Path(os.environ.get("CBIR_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
cv2.setNumThreads(1)


class Workload(NamedTuple):
    suite: str
    images: int
    width: int
    height: int
    query: int
    rings: int
    images_per_task: int
    find_mask: Callable


class Target(NamedTuple):
    bounds: Region
    mpp: None = None


WORKLOADS = (
    Workload("smears", 925, 1000, 1000, 100, 3, 16, lambda *on: find_leukocytes(*on, 48)[0]),
    Workload("glomeruli", 32, 5024, 3504, 400, 10, 1, tissue_mask),
)


def assemble(work, count, folder):
    """Tile each image from the suite's fields, resized so that their objects fit the query."""
    suite, random = DATA / "suites" / work.suite, np.random.default_rng(0)
    with (suite / "queries.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: int(row["width"]) * int(row["height"]))
    row = rows[len(rows) // 2]
    x, y, width, height = (int(row[key]) for key in ("x", "y", "width", "height"))
    zoom = work.query / (width * height) ** 0.5
    fields = {path.stem: cv2.imread(str(path)) for path in sorted((suite / "images").iterdir())}
    query = fields[row["slide"]][y : y + height, x : x + width, ::-1]
    fields = list(fields.values())
    across, down = min(f.shape[1] for f in fields), min(f.shape[0] for f in fields)
    size = (round(across * zoom), round(down * zoom))
    tiles = [cv2.resize(field[:down, :across], size) for field in fields]
    grid = (-(-work.height // size[1]), -(-work.width // size[0]))
    paths = [folder / f"{work.suite}{number}.jpg" for number in range(count)]
    for path in paths:
        picks = random.integers(len(tiles), size=grid)
        image = cv2.vconcat([cv2.hconcat([tiles[pick] for pick in line]) for line in picks])
        cv2.imwrite(str(path), image[: work.height, : work.width], [cv2.IMWRITE_JPEG_QUALITY, 90])
    return paths, Patch.of_image(cv2.resize(query, (work.query, work.query)), None)


def loop_seconds(work, paths, grid, clock):
    """The time that the loop needs for one image, from windows spread over a few."""
    rings = ring_map(work.query, work.query, work.rings)
    masks = [(rings == ring).astype(np.uint8) for ring in range(work.rings)]
    corners = [(x, y) for y in grid.ys.tolist() for x in grid.xs.tolist()]
    sample = corners[:: work.query**2 // 5000 + 1]
    seconds = []
    for path in paths[:3]:
        started = clock()
        image = cv2.imread(str(path))
        read = clock()
        for x, y in sample:
            window = image[y : y + work.query, x : x + work.query]
            for mask in masks:
                for channel in range(3):
                    cv2.calcHist([window], [channel], mask, [256], [0, 256])
        seconds.append(read - started + (clock() - read) * len(corners) / len(sample))
    return np.mean(seconds)


def search(matcher, blocks, slides):
    stages, cache, found = Stopwatch(), TileCache(0), []
    for block, (path, mask) in zip(blocks, slides, strict=True):
        found += matcher.search([block], open_slide(path, cache), mask, stages)
    return Windows.joined(found), stages.seconds


def run(work, slides, patch, pool=None, workers=1):
    targets = [Target(Region.of(0, 0, work.width, work.height))] * len(slides)
    scan = Scan([patch], targets, Settings(rings=work.rings, overlap=0.9))
    stages, running = Counter(), set()

    def collect(found, spent):
        scan.add(found)
        stages.update(spent)

    for start in range(0, len(scan.blocks), work.images_per_task):
        blocks = scan.blocks[start : start + work.images_per_task]
        task = (scan.matcher, blocks, [slides[block.slide] for block in blocks])
        if pool is None:
            collect(*search(*task))
            continue
        running.add(pool.submit(search, *task))
        if len(running) > workers:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for future in done:
                collect(*future.result())
    for future in running:
        collect(*future.result())
    return scan.ranking.objects(), stages, scan.blocks[0].grid


def with_workers(work, slides, patch, workers):
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        run(work, slides[: 3 * work.images_per_task], patch, pool, workers)
        started = time.perf_counter()
        hits, _, _ = run(work, slides, patch, pool, workers)
        return hits, time.perf_counter() - started


def measure(work, paths, patch, busy):
    clock = time.process_time if busy else time.perf_counter
    whole = [(path, None) for path in paths]
    masked = [(path, work.find_mask(open_slide(path), None)) for path in paths]
    loop = loop_seconds(work, paths, run(work, whole[:1], patch)[2], clock) * len(paths)
    print(f"{len(paths)} × {work.width} × {work.height} px, a {work.query} px query")
    print(f"  the loop: {loop:.0f} s")
    for name, slides in (("the scan", masked), ("without its ROI step", whole)):
        started = clock()
        stages = run(work, slides, patch)[1]
        seconds = clock() - started
        parts = ", ".join(f"{stage} {spent:.2f} s" for stage, spent in stages.items())
        print(f"  {name}: {seconds:.2f} s, {loop / seconds:.0f}× (target 40×); {parts}")
    if not busy:
        (alone, one), (shared, two) = (with_workers(work, whole, patch, n) for n in (1, 2))
        same = "the same" if all(map(np.array_equal, alone, shared)) else "DIFFERENT"
        print(f"  1 worker {one:.2f} s, 2 {two:.2f} s: {one / two:.2f}× (target 1.8×), {same} hits")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1, help="of each workload's images")
    parser.add_argument("--busy", action="store_true", help="use processor time, and one worker")
    args = parser.parse_args()
    for work in WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            count = max(round(work.images * args.share), 1)
            measure(work, *assemble(work, count, Path(folder)), args.busy)


if __name__ == "__main__":
    main()
