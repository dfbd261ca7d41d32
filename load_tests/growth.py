"""How a query's time grows with the library, in process and over HTTP.

    python -m load_tests.growth LIBRARY FOLDER [--slides 4 40 400]

LIBRARY holds one slide. Larger libraries are made in FOLDER from its index: ten variants, whose
bases are perturbed and whose windows are coded afresh, and beyond ten, links to those. All share
one file of maps, so the disk is read less than in a real archive.
"""

import argparse
import gc
import os
import shutil
from pathlib import Path

import numpy as np

from cbir_ray import Library
from cbir_ray.index.files import new_name
from cbir_ray.index.packed import PackedWriter, read_packed
from cbir_ray.index.reader import IndexReader
from cbir_ray.ingest.coding import write_codes_of
from cbir_ray.ingest.plan import digest
from load_tests.latency import Poster, random_queries
from load_tests.servers import SERVE, started
from load_tests.table import median_seconds, row

VARIANTS, QUERIES = 10, 100


def linked(files, slide, name, **changes):
    """Another slide with the same maps."""
    copy = slide.model_copy(update={"id": name, "key": digest(name), "maps": new_name("maps")})
    os.link(files.path(slide.maps), files.path(copy.maps))
    return copy.model_copy(update={"case": name, **changes})


def perturbed(files, basis, random):
    _, arrays = read_packed(files.path(basis))
    for name in [name for name in arrays if name.endswith("restore")]:
        mixing = np.eye(len(arrays[name])) + random.normal(0, 0.03, (len(arrays[name]),) * 2)
        arrays[name] = (mixing @ arrays[name]).astype(np.float32)
    with files.writing(basis := new_name("bases")) as file:
        PackedWriter(file).finish(arrays)
    return basis


def grown(source, folder, count):
    """The path of a library of `count` slides like the one in `source`."""
    path = folder / str(count)
    if path.exists():
        return path
    start = source if count == VARIANTS else grown(source, folder, VARIANTS)
    shutil.copytree(start, path, ignore=shutil.ignore_patterns("index"))
    shutil.copytree(start / "index", path / "index", copy_function=os.link)
    with Library(path) as library:
        archive, random = library.backend.archive, np.random.default_rng(0)
        files, slides = archive.files, list(archive.snapshot().slides.values())
        new = []
        for number in range(len(slides), count):
            slide = slides[number % len(slides)]
            if count == VARIANTS:
                basis = perturbed(files, slide.basis, random)
                new.append(linked(files, slide, f"variant{number}", basis=basis))
            else:
                new.append(linked(files, slide, f"link{number}", basis=new_name("bases")))
                os.link(files.path(slide.basis), files.path(new[-1].basis))
                os.link(files.path(slide.codes), files.path(new[-1].codes))
        if count == VARIANTS:
            write_codes_of(IndexReader(files), archive.snapshot().recipe("tissue"), new)
        archive.catalog.publish(new)
        for slide in slides[count:]:
            archive.catalog.remove_slide(slide)
    return path


def query_times(path):
    """The median seconds of a query in process, and over HTTP."""
    queries = random_queries(path, 2 * QUERIES)

    def median(ask):
        median_seconds(ask, queries[:QUERIES])
        return median_seconds(ask, queries[QUERIES:])

    def in_process():
        with Library(path) as library:
            return median(lambda query: library.query(**query))

    inside = in_process()
    # Its codes must be out of memory before the server loads its own.
    gc.collect()
    with started([*SERVE, "--library", path]) as server:
        post = Poster(server.url)
        return inside, median(lambda query: post("/v1/query", query))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--slides", type=int, nargs="+", default=[4, 40, 400])
    args = parser.parse_args()
    before = None
    for count in args.slides:
        times = query_times(grown(args.library, args.folder, count))
        for at, way in enumerate(("Python", "HTTP")):
            ratio = f", {times[at] / before[at]:.1f} times the size before" if before else ""
            target = "2 times, for ten times the slides" if before else ""
            row(f"A query on {count} slides, {way}", f"{times[at] * 1e3:.0f} ms{ratio}", target)
        before = times


if __name__ == "__main__":
    main()
