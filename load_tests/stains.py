"""Finding leukocytes in other laboratories' stains, through an eyepiece, and in a close-up.

    python -m load_tests.stains SUITE... [--every 1]

Each image of a blood suite is altered in several ways. A leukocyte is found if the centre of a
window lies in its box and the window is 0.4 to 2.5 times as wide. Every other window is false,
including a second one on the same cell and one on a cell that the truth table leaves out.
"""

import argparse
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from cbir_ray.evaluation.suite import Suite
from cbir_ray.slides import decode_image, encode_image, open_slide
from cbir_ray.slides.leukocytes import find_leukocytes, leukocytes_in
from load_tests.table import HEADING, row

SMALLEST = 42
"""The index's smallest box on a smear with no scale, in pixels."""

STAINS = {
    "purple": ((232, 212, 236), (160, 84, 160)),
    "pink": ((246, 234, 238), (232, 130, 160)),
    "blue": ((214, 224, 240), (136, 144, 190)),
}
"""The colours of glass and of a red cell."""


def glass_of(pixels):
    return np.quantile(pixels[::4, ::4], 0.95, axis=(0, 1))


def dyed(glass, red_cell, pixels):
    """Add dye to every cell in proportion to its thickness, until red cells have this colour."""
    density = np.log(glass_of(pixels) / pixels.clip(1)).astype(np.float32)
    own = np.median(density[density[..., 1] > 0.15], axis=0)
    thickness = (density[..., 1:2] / own[1]).clip(0, 1.5)
    density += thickness * (np.log(np.divide(glass, red_cell)) - own)
    return (glass * np.exp(-density)).clip(0, 255).astype(np.uint8)


def turned(degrees, pixels):
    """Turn every hue, as another camera does."""
    hsv = cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + degrees) % 360
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).astype(np.uint8)


def distance_from_centre(pixels):
    """From 0 at the centre to 1 at the corners."""
    rows, columns = np.indices(pixels.shape[:2], np.float32)
    y, x = rows[-1, -1] / 2, columns[-1, -1] / 2
    return (np.hypot(rows - y, columns - x) / np.hypot(y, x))[..., None]


def vignetted(pixels):
    """Take away about half of the light at the corners, and more of the blue than of the red."""
    return (pixels * (1 - distance_from_centre(pixels) ** 2 * (0.45, 0.5, 0.55))).astype(np.uint8)


def through_eyepiece(pixels):
    """Set the field on bare glass, inside a black field stop with a blue fringe."""
    height, width = pixels.shape[:2]
    wide = np.full((2 * height, 2 * width, 3), glass_of(pixels), np.uint8)
    wide[height // 2 :, width // 2 :][:height, :width] = pixels
    light = ((0.60, 0.60, 0.61) - distance_from_centre(wide)) / 0.015
    return (vignetted(wide) * light.clip(0.04, 1)).astype(np.uint8)


def windows_on(pixels, path):
    path.write_bytes(encode_image(pixels, "jpeg"))
    with open_slide(path) as slide:
        return find_leukocytes(slide, None, SMALLEST)[1]


def in_field(alter, pixels, boxes, path):
    return windows_on(alter(pixels), path)


def in_eyepiece(pixels, boxes, path):
    height, width = pixels.shape[:2]
    return windows_on(through_eyepiece(pixels), path) - (width // 2, height // 2, 0)


def at_zoom(zoom, pixels, boxes, path):
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return windows_on(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method), path) / zoom


def in_close_ups(alter, pixels, boxes, path, indexed=False):
    pixels = alter(pixels)
    crops = [(pixels[y : y + height, x : x + width], x, y) for x, y, width, height in boxes]
    found = [
        windows_on(crop, path.with_stem(f"{path.stem}-{x}-{y}")) if indexed else leukocytes_in(crop)
        for crop, x, y in crops
    ]
    return np.vstack(
        [windows + np.array([*box[:2], 0]) for windows, box in zip(found, boxes, strict=True)]
    )


def holds(box, windows):
    return ((windows[:, :2] >= box[:2]) & (windows[:, :2] < np.add(box[:2], box[2:]))).all(axis=1)


def is_found(box, windows):
    scale = windows[:, 2] / np.sqrt(box[2] * box[3])
    return bool((holds(box, windows) & (scale >= 0.4) & (scale <= 2.5)).any())


def trials():
    stains = {"as it is": np.asarray} | {k: partial(dyed, *pair) for k, pair in STAINS.items()}
    for name, stain in stains.items():
        yield name, partial(in_field, stain)
        yield f"{name}, vignetted", partial(in_field, lambda p, stain=stain: vignetted(stain(p)))
        yield f"{name}, cropped to the cell", partial(in_close_ups, stain)
    for degrees in (-30, 30):
        yield f"hue turned by {degrees}°", partial(in_field, partial(turned, degrees))
    for zoom in (0.33, 2.5):
        yield f"{zoom} times the size", partial(at_zoom, zoom)
    yield "each cell as an image to index", partial(in_close_ups, np.asarray, indexed=True)
    yield "through an eyepiece", in_eyepiece


def measure(suite, every, folder):
    slides = sorted({marked.slide for marked in suite.truth})[::every]
    counts = {name: Counter() for name, _ in trials()}
    for slide in slides:
        pixels = decode_image(next((suite.root / "images").glob(f"{slide}.*")).read_bytes())
        boxes = [marked.region.box for marked in suite.truth if marked.slide == slide]
        for number, (name, find) in enumerate(trials()):
            windows = find(pixels, boxes, folder / f"{slide}-{number}.jpg")
            found = sum(is_found(box, windows) for box in boxes)
            counts[name].update(cells=len(boxes), found=found, false=len(windows) - found)
    for name, count in counts.items():
        found, false = count["found"] / count["cells"], count["false"] / max(1, count["found"])
        figure = f"{found:.1%} found, {false:.2f} false for each"
        row(f"{suite.root.name}, {name}", figure, "95%, 0.2")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="use only one image in so many")
    args = parser.parse_args()
    print(HEADING)
    for root in args.suites:
        with tempfile.TemporaryDirectory() as folder:
            measure(Suite.read(root), args.every, Path(folder))


if __name__ == "__main__":
    main()
