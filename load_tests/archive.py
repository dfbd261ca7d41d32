"""Measurements on a library of real slides that need no labels, and pages to judge by eye.

    python -m load_tests.archive LIBRARY QUERIES.csv [--sheets FOLDER] [--uploads N]

QUERIES.csv has the columns slide, x, y, width and height. This prints the time of a query and the
share of a page that its commonest slide takes. With --sheets, each query's first ten hits in other
cases are drawn. With --uploads, so many queries are also sent as screenshots of unstated scale.
"""

import argparse
import csv
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from cbir_ray import Library, Region
from cbir_ray.slides import decode_image, encode_image

SCREENSHOTS = {"enlarged 4 times": (1, 4), "as scanned": (1, 1), "low power": (8, 1 / 8)}
"""For each view: how many times the query's width it shows, and its pixels to one of the
slide's."""


def screenshot(library, slide, region, zoom):
    side = round(max(region.width, region.height) * min(zoom, 1))
    pixels = np.rot90(decode_image(library.crop(slide, region, size=side).data))
    enlarged = cv2.resize(pixels, None, fx=max(zoom, 1), fy=max(zoom, 1))
    return encode_image(enlarged, "jpeg")


def uploads(library, queries):
    slides = {slide.id: slide for slide in library.slides()}
    views = {name: [] for name in (*SCREENSHOTS, "whole slide")}
    for slide, region in queries:
        (x, y), whole = region.centre, slides[slide].bounds
        for name, (field, zoom) in SCREENSHOTS.items():
            width, height = field * region.width, field * region.height
            shown = Region.of(x - width / 2, y - height / 2, width, height).clipped_to(whole)
            views[name].append((slide, shown, zoom))
        views["whole slide"].append((slide, whole, 1000 / max(whole.width, whole.height)))
    for name, own in views.items():
        found, wrong, errors = 0, 0, []
        for slide, region, zoom in own:
            answer = library.query(image=screenshot(library, slide, region, zoom))
            best = answer.hits[0]
            right = best.slide == slide and best.region.clipped_to(region) is not None
            found, wrong = found + (best.source and right), wrong + (best.source and not right)
            errors += [abs(answer.scale * zoom - 1)] if best.source and right else []
        worst = max(errors, default=np.nan)
        print(f"{name}: {found} of {len(own)} sources marked, and {wrong} wrongly")
        print(f"  The scale was off by at most {worst:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--sheets", type=Path)
    parser.add_argument("--uploads", type=int, default=0)
    args = parser.parse_args()
    queries = [
        (row["slide"], Region.of(*(int(row[name]) for name in ("x", "y", "width", "height"))))
        for row in csv.DictReader(args.queries.read_text().splitlines())
    ]
    with Library(args.library) as library:
        seconds, shares = [], []
        for number, (slide, region) in enumerate(queries):
            started = time.perf_counter()
            answer = library.query(slide, region, exclude="case")
            seconds.append(time.perf_counter() - started)
            shares.append(
                max(Counter(hit.slide for hit in answer.hits).values()) / len(answer.hits)
            )
            if args.sheets:
                first = answer.model_copy(update={"hits": answer.hits[:10]})
                library.export(first, "png").save(args.sheets / f"{number}-{slide}.png")
        print(
            f"A query: {np.median(seconds) * 1e3:.0f} ms. One slide's share: {np.mean(shares):.2f}"
        )
        if args.uploads:
            uploads(library, queries[:: max(1, len(queries) // args.uploads)][: args.uploads])


if __name__ == "__main__":
    main()
