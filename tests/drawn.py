"""Small libraries of drawn slides, in which the place of every object is known."""

import csv

import numpy as np

from cbir_ray.demo.drawings import kidney
from cbir_ray.search.places import same_place
from cbir_ray.slides import encode_image

CASES = {"k0": "a", "k1": "a", "k2": "b", "k3": ""}


def write_kidneys(folder):
    """Write four slides and their manifest. Return it, and each slide's drawing."""
    drawings = {name: kidney(1152, 832, seed) for seed, name in enumerate(CASES)}
    with (folder / "slides.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(("path", "case", "mpp", "stain"))
        for name, drawing in drawings.items():
            (folder / f"{name}.png").write_bytes(encode_image(drawing.pixels, "png"))
            table.writerow((f"{name}.png", CASES[name], 1, "PAS" if name == "k2" else "HE"))
    return folder / "slides.csv", drawings


def first(drawing, kind):
    return next(region for name, region in drawing.things if name == kind)


def overlap(one, other):
    return bool(same_place(np.array(one.box), np.array(other.box)))


def kind_of(drawings, hit):
    """What is drawn at a hit's centre."""
    x, y = hit.region.centre
    for kind, box in drawings[hit.slide].things:
        if box.x <= x < box.x + box.width and box.y <= y < box.y + box.height:
            return kind
    return None
