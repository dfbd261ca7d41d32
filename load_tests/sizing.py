"""Measures what one slide costs, and calculates from that what a large library would need.

python -m load_tests.sizing SLIDE
"""

import argparse
import math
import os
import tempfile
from pathlib import Path

import psutil

from cbir_ray import Library
from cbir_ray.indexing.isolation import end_idle_children
from cbir_ray.search.shard import Shard
from cbir_ray.serving.settings import Settings

SIZES = (400, 10_000, 100_000)


def cpu_seconds() -> float:
    end_idle_children()
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slide", type=Path)
    with tempfile.TemporaryDirectory() as scratch, Library(scratch) as library:
        began = cpu_seconds()
        library.index(parser.parse_args().slide)
        cpu, archive = cpu_seconds() - began, library.backend.archive
        [slide] = (snapshot := archive.snapshot()).slides.values()
        own = slide.index_files - {slide.space}
        disk = sum(archive.files.path(name).stat().st_size for name in own)

        # The first shard pays for the imports and the kernels, and the others only for the slide.
        shards, resident = [Shard(archive.files, 0) for _ in range(9)], []
        for shard in shards:
            shard.sync(snapshot)
            shard.warm()
            resident.append(psutil.Process().memory_full_info().uss)
        memory = max(resident[-1] - resident[0], 0) / (len(shards) - 1)
        memory = max(memory, archive.files.path(slide.codes).stat().st_size)

    print(
        f"Measured on {slide.width} × {slide.height} pixels, {slide.cells:,} cells: {cpu:.0f} s of "
        f"CPU to index, {disk / 1e6:.0f} MB of index files, {memory / 1e6:.1f} MB of memory.\n"
    )
    print("| Slides (calculated) | Indexing, core-hours | Index, GB | Memory, GB | Shards |")
    print("|---|---|---|---|---|")
    for size in SIZES:
        shards = math.ceil(size * slide.cells / Settings(library=".").shard_cells)
        costs = (size * cost for cost in (cpu / 3600, disk / 1e9, memory / 1e9))
        print(f"| {size:,} | {' | '.join(f'{cost:,.0f}' for cost in costs)} | {shards} |")


if __name__ == "__main__":
    main()
