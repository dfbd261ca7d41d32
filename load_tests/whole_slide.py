"""Indexing one large slide: time, cores, memory and size, and whether planted objects are found.

    python -m load_tests.whole_slide SLIDE LIBRARY [--one-core]

LIBRARY must not exist yet. A CSV beside the slide with the same stem, and the columns x, y, width
and height, lists objects of one kind that should find each other. Run it on an idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import openslide
import psutil

from cbir_ray import Library, Region
from cbir_ray.tables import read_table

CLI = [sys.executable, "-m", "cbir_ray.cli"]


def openslide_pass(path):
    """The CPU seconds of reading level 0 once, in blocks of 2048 px, with no conversion."""
    started = time.process_time()
    with openslide.OpenSlide(path) as slide:
        width, height = slide.dimensions
        for y in range(0, height, 2048):
            for x in range(0, width, 2048):
                slide.read_region((x, y), 0, (min(2048, width - x), min(2048, height - y)))
    return time.process_time() - started


def index(slide, library, cores=None):
    """The wall and CPU seconds and the peak memory of `cbir-ray index`, its children included."""
    started, peak, used = time.perf_counter(), 0, {}
    process = psutil.Popen([*CLI, "index", slide, "--library", library])
    if cores:
        process.cpu_affinity(cores)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            used |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit("Indexing failed.")
    return time.perf_counter() - started, sum(used.values()), peak


def seconds(command):
    def once():
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(5))


def others_found(library, slide, boxes):
    """For each box, how many of the others hold the centre of one of its first hits."""
    for query in boxes:
        centres = [
            hit.region.centre for hit in library.query(slide, query, top=len(boxes) - 1).hits
        ]
        yield sum(
            any(0 <= x - box.x < box.width and 0 <= y - box.y < box.height for x, y in centres)
            for box in boxes
            if box != query
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slide", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--one-core", action="store_true", help="also index on one core")
    args = parser.parse_args()
    if args.library.exists():
        raise SystemExit(f"{args.library} exists already.")

    reading = openslide_pass(args.slide)
    wall, cpu, peak = index(args.slide, args.library)
    size = args.slide.stat().st_size
    print(f"OpenSlide's pass: {reading:.1f} CPU s. Indexing: {cpu:.1f} CPU s in {wall:.1f} s")
    print(f"CPU time against the pass: {cpu / reading:.2f} (target 1.5 or less)")
    print(f"Cores busy: {cpu / wall:.2f}. Peak memory: {peak / 1e9:.2f} GB (target under 2)")
    for name, pattern, target in (("Index", "*/*", 35), ("Codes", "codes/*", 8)):
        stored = sum(file.stat().st_size for file in args.library.glob(f"index/{pattern}"))
        print(f"{name}: {stored / 1e6:.0f} MB, {stored / size:.1%} of the slide (target {target}%)")
    if args.one_core:
        core = [min(os.sched_getaffinity(0))]
        alone, _, _ = index(args.slide, args.library / "one-core", core)
        print(f"All cores against one: {alone / wall:.2f} (target 1.8 on two)")

    rows = read_table(args.slide.with_suffix(".csv"), Region.model_fields)
    boxes = [Region.of(*map(row.number, Region.model_fields)) for row in rows]
    with Library(args.library) as library:
        found = statistics.mean(others_found(library, args.slide.stem, boxes))
    print(f"Each object finds {found:.2f} of the other {len(boxes) - 1} (target 9 of 11)")

    where = ["--slide", args.slide.stem, "--region", ",".join(map(str, boxes[0].box))]
    print(f"cbir-ray search: {seconds([*CLI, 'search', *where, '--library', args.library]):.2f} s")
    numpy, usage = seconds([sys.executable, "-c", "import numpy"]), seconds([*CLI, "--help"])
    print(f"cbir-ray --help: {usage:.2f} s, {usage / numpy:.1f} times importing NumPy (target 5)")


if __name__ == "__main__":
    main()
