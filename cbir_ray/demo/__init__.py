"""A small archive that needs no files: one real sample, and drawings that are called generated."""

import csv
from pathlib import Path

import numpy as np
import tifffile
from skimage import data

from cbir_ray.arrays import Pixels
from cbir_ray.demo.drawings import blood, kidney
from cbir_ray.models.base import Profile
from cbir_ray.slides import encode_image

_Row = tuple[str, str, str, str]


def write_demo(folder: Path) -> dict[Profile, Path]:
    """Write the slides, and return a manifest for each profile."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "real-colon-sample.png").write_bytes(
        encode_image(np.asarray(data.immunohistochemistry()), "png")
    )
    tissue: list[_Row] = [("real-colon-sample.png", "sample", "", "scikit-image")]
    for seed in range(1, 5):
        name = f"generated-kidney-{seed}.tif"
        _write_tiff(folder / name, kidney(2048, 1536, seed).pixels)
        tissue.append((name, f"generated-{(seed + 1) // 2}", "1.0", "generated"))
    smears: list[_Row] = []
    for seed in range(1, 3):
        name = f"generated-smear-{seed}.tif"
        _write_tiff(folder / name, blood(1280, 960, seed).pixels)
        smears.append((name, f"generated-{seed + 2}", "0.146", "generated"))
    return {
        "tissue": _manifest(folder / "tissue.csv", tissue),
        "blood": _manifest(folder / "blood.csv", smears),
    }


def _write_tiff(path: Path, pixels: Pixels) -> None:
    tifffile.imwrite(path, pixels, tile=(256, 256), compression="jpeg", photometric="rgb")


def _manifest(path: Path, rows: list[_Row]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "case", "mpp", "origin"), *rows])
    return path
