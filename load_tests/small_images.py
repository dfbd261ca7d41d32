"""Many small images, beside one image with the same pixels: what each file costs.

    python -m load_tests.small_images SLIDE FOLDER [--count 10000]

The images are JPEG files of 128 × 128 px, cut from the slide's tissue into FOLDER.
"""

import argparse
import math
from pathlib import Path

import cv2
import numpy as np

from cbir_ray import Library, Region
from cbir_ray.slides import encode_image, open_slide, tissue_mask
from load_tests.table import median_seconds, row, seconds

SIDE, SMALLEST, QUERIES = 128, 42, 100


def cut(path, folder, count):
    (folder / "many").mkdir(parents=True)
    across = math.isqrt(count - 1) + 1
    mosaic = np.full((across * SIDE, across * SIDE, 3), 255, np.uint8)
    with open_slide(path) as slide:
        mask = tissue_mask(slide, slide.mpp)
        inner = cv2.erode(mask.cells.astype(np.uint8), np.ones((33, 33), np.uint8))
        corners = np.random.default_rng(0).choice(np.argwhere(inner), count) * mask.step
        for number, (y, x) in enumerate(sorted(corners.tolist())):
            pixels = slide.read(Region.of(x, y, SIDE, SIDE))
            (folder / f"many/{number}.jpg").write_bytes(encode_image(pixels, "jpeg"))
            top, left = (SIDE * at for at in divmod(number, across))
            mosaic[top : top + SIDE, left : left + SIDE] = pixels
    (folder / "one.jpg").write_bytes(encode_image(mosaic, "jpeg"))
    return across


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slide", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=10_000)
    args = parser.parse_args()
    across = cut(args.slide, args.folder, args.count)
    numbers = np.random.default_rng(0).integers(args.count, size=QUERIES).tolist()
    with Library(args.folder / "library") as many, Library(args.folder / "mosaic") as one:
        apart = seconds(many.index, args.folder / "many")
        whole = seconds(one.index, args.folder / "one.jpg", smallest=SMALLEST)
        name = f"{args.count:,} small images"
        row(f"{name}: indexing", f"{apart:.0f} s, {apart / whole:.1f} times their mosaic's")
        row(f"{name}: indexing again", f"{seconds(many.index, args.folder / 'many'):.1f} s")
        ready = {slide.id for slide in many.slides() if slide.state == "ready"}
        numbers = [number for number in numbers if str(number) in ready]
        apart = median_seconds(lambda n: many.query(str(n), (24, 24, 80, 80)), numbers)
        boxes = [(n % across * SIDE + 24, n // across * SIDE + 24, 80, 80) for n in numbers]
        whole = median_seconds(lambda box: one.query("one", box), boxes)
        row(f"{name}: a query", f"{apart * 1e3:.0f} ms, {apart / whole:.1f} times their mosaic's")


if __name__ == "__main__":
    main()
