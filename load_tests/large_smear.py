"""A drawn smear of many leukocytes: the processor time to find them, and to match boxes to them.

python -m load_tests.large_smear [--cells 100000]
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import tifffile

from cbir_ray.demo.drawings import blood
from cbir_ray.index.leukocytes import Leukocytes, boxes_of
from cbir_ray.slides import open_slide
from cbir_ray.slides.leukocytes import find_leukocytes
from load_tests.table import HEADING, row

TILE, REDUCTION, DRAWN_MPP, SMALLEST_MICRONS = 512, 4, 0.146, 7


def write_smear(path, cells):
    """Repeat one tile until there are enough leukocytes, and return how many there are."""
    drawn = blood(TILE * REDUCTION, TILE * REDUCTION, 0)
    tile = cv2.resize(drawn.pixels, (TILE, TILE), interpolation=cv2.INTER_AREA)
    across = math.ceil(math.sqrt(cells / len(drawn.things)))
    encoded = cv2.imencode(".jpg", tile[..., ::-1])[1].tobytes()
    tifffile.imwrite(
        path,
        iter([encoded] * across**2),
        shape=(across * TILE, across * TILE, 3),
        dtype=np.uint8,
        tile=(TILE, TILE),
        compression="jpeg",
        photometric="ycbcr",
    )
    return across**2 * len(drawn.things)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", type=int, default=100_000)
    args, mpp = parser.parse_args(), DRAWN_MPP * REDUCTION
    print(HEADING)
    with tempfile.TemporaryDirectory() as folder:
        drawn = write_smear(path := Path(folder, "smear.tif"), args.cells)
        with open_slide(path) as slide:
            started = time.process_time()
            _, windows = find_leukocytes(slide, mpp, SMALLEST_MICRONS / mpp)
    name = f"Finding {drawn:,} leukocytes on {(slide.width * mpp / 1000) ** 2:.0f} mm²"
    row(name, f"{len(windows):,} windows in {time.process_time() - started:.0f} s")
    boxes = boxes_of(windows, slide.width, slide.height)
    found = Leukocytes(np.zeros(0, np.uint8), {"mask": [], "boxes": boxes, "scales": np.ones(1)})
    started = time.process_time()
    right = (found.best_fits(boxes + 2.0) == np.arange(len(boxes))).mean()
    row("Matching a box to each", f"{right:.0%} right in {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    main()
