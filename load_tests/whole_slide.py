"""Indexing one large slide: time, cores, memory and size, and whether planted objects are found.

    python -m load_tests.whole_slide SLIDE LIBRARY [--lazyslide PYTHON]

LIBRARY must not exist yet. A CSV beside the slide with the same stem, and the columns x, y, width
and height, lists objects of one kind that should find each other. Run it on an idle machine.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import openslide
import psutil

from cbir_ray import Library, Region
from cbir_ray.backend.shard import Shard
from cbir_ray.search.stages import warm
from cbir_ray.tables import read_table
from load_tests.servers import CLI
from load_tests.table import row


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


def shard_memory(path):
    """The bytes that one more shard with the library's slides adds to a process."""
    with Library(path) as library:
        archive, resident = library.backend.archive, []
        # The first pays for the imports and the kernels, and the others only for the slides.
        shards = [Shard(archive.files, 0) for _ in range(9)]
        for shard in shards:
            shard.sync(archive.snapshot())
            warm(shard)
            resident.append(psutil.Process().memory_full_info().uss)
    return (resident[-1] - resident[0]) / (len(shards) - 1)


def lazyslide_seconds(python, slide):
    script = Path(__file__).with_name("lazyslide_peer.py")
    return float(subprocess.check_output([python, "-P", script, slide]).split()[-1])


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
    parser.add_argument("--lazyslide", metavar="PYTHON", help="one that has lazyslide and timm")
    args = parser.parse_args()
    if args.library.exists():
        raise SystemExit(f"{args.library} exists already.")

    reading = openslide_pass(args.slide)
    wall, cpu, peak = index(args.slide, args.library)
    row("Indexing", f"{wall:.1f} s, with a peak of {peak / 1e9:.2f} GB", "2 GB")
    row("Its processor time", f"{cpu:.1f} s, {cpu / reading:.2f} times an OpenSlide pass", "1.5")
    with tempfile.TemporaryDirectory() as scratch:
        alone, _, _ = index(args.slide, scratch, [min(os.sched_getaffinity(0))])
    row("On one core", f"{alone:.1f} s, {alone / wall:.2f} times as long", "1.8")
    if args.lazyslide:
        peer = lazyslide_seconds(args.lazyslide, args.slide)
        row("LazySlide with ResNet-50", f"{peer:.0f} s, {peer / wall:.1f} times as long", "8")
    stored = sum(file.stat().st_size for file in args.library.glob("index/*/*"))
    for name, used, most in (("on disk", stored, 35), ("in memory", shard_memory(args.library), 8)):
        share = used / args.slide.stat().st_size
        row(f"The index {name}", f"{used / 1e6:.0f} MB, {share:.1%} of the slide", f"{most}%")

    rows = read_table(args.slide.with_suffix(".csv"), Region.model_fields)
    boxes = [Region.of(*map(line.number, Region.model_fields)) for line in rows]
    with Library(args.library) as library:
        found = statistics.mean(others_found(library, args.slide.stem, boxes))
    row("Each planted object finds", f"{found:.2f} of the other {len(boxes) - 1}", "9")


if __name__ == "__main__":
    main()
