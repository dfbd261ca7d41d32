"""Small smears with two kinds of cell at known places, half of them allowed in the cloud."""

import csv

import cv2

from cbir_ray import Library
from tests.web.archive import BROWN, PURPLE, box_round, smear

ODD = "år 2/b%2F c?#"
PRIVATE = ["secret-0", "secret-1", "secret-2", ODD]
SHARED = ["open-0", "open-1", "open-2", "open-3"]
PURPLE_CELL, BROWN_CELL = box_round(PURPLE[0]), box_round(BROWN[0])
OPTIONS = {"profile": "blood", "encoder": "colour-texture"}


def write_slides(folder, names, manifest="slides.csv"):
    """Write the slides and return their manifest. A name always gives the same pixels."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / manifest).open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "slide", "case", "mpp", "cloud"])
        for name in names:
            path = f"{'odd' if name == ODD else name}.png"
            cv2.imwrite(str(folder / path), smear(list(name.encode()))[..., ::-1])
            rows.writerow([path, name, f"case of {name}", 0.5, "yes" if "open" in name else "no"])
    return folder / manifest


def index_slides(folder, names):
    """Make a library in `folder`, and return its path."""
    with Library(folder / "library") as library:
        report = library.index(write_slides(folder / "slides", names), **OPTIONS)
    assert len(report.indexed) == len(names), report
    return folder / "library"


def is_purple(hit):
    x, y = hit.region.centre
    return any(abs(x - cx) < 16 and abs(y - cy) < 16 for cx, cy in PURPLE)


class Places(dict):
    """The order of BLAS's sums follows its threads and batches, and can tip a rounded score."""

    def __eq__(self, other):
        return self.keys() == other.keys() and all(abs(self[k] - other[k]) < 15e-5 for k in self)


def places(answer):
    assert answer.complete, answer.missing
    return Places({hit.id: hit.score for hit in answer.hits})
