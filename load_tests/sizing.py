"""Measures what one slide costs, and calculates from that what a large library would need.

python -m load_tests.sizing SLIDE
"""

import argparse
import math
import os
import tempfile
from pathlib import Path

from cbir_ray import Library
from cbir_ray.ingest.isolation import end_idle_children
from cbir_ray.serving.settings import Settings
from load_tests.whole_slide import shard_memory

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
        [slide] = archive.snapshot().slides.values()
        own = slide.index_files - {slide.space}
        disk = sum(archive.files.path(name).stat().st_size for name in own)
        memory = shard_memory(scratch)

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
