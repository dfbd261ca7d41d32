"""Three small slides with two kinds of cell at known places."""

import csv

import cv2
import numpy as np

from tests.slides.files import write_svs

WIDTH, HEIGHT, MPP, CELL = 640, 512, 0.5, 32
MARKUP = '<img src=x onerror="alert(1)"> a/b#c?d&e'
SLIDES = {"first": ("A", "PAS"), "second": ("B", "<b>H&E</b>"), MARKUP: ("A", "PAS")}
_CENTRES = [(x, y) for y in range(90, HEIGHT - 50, 110) for x in range(80, WIDTH - 50, 120)]
PURPLE, BROWN = _CENTRES[::2], _CENTRES[1::2]


def box_round(centre):
    return {"x": centre[0] - CELL // 2, "y": centre[1] - CELL // 2, "width": CELL, "height": CELL}


def smear(seed):
    rng = np.random.default_rng(seed)
    pixels = np.full((HEIGHT, WIDTH, 3), (235, 215, 220), np.uint8)
    for x, y in rng.integers((WIDTH, HEIGHT), size=(700, 2)).tolist():
        cv2.circle(pixels, (x, y), 7, (220, 140, 150), -1)
    for centres, colour in ((PURPLE, (80, 30, 140)), (BROWN, (130, 70, 60))):
        for centre in centres:
            cv2.circle(pixels, centre, 14, (190, 170, 220), -1)
            cv2.circle(pixels, centre, int(rng.integers(8, 11)), colour, -1)
    return cv2.GaussianBlur(pixels, (0, 0), 1)


def write_archive(folder):
    """Write the slides, and return their manifest."""
    with (folder / "slides.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "slide", "case", "stain"])
        for seed, (name, facts) in enumerate(SLIDES.items()):
            path = write_svs(folder / f"{seed}.svs", smear(seed), mpp=str(MPP))
            rows.writerow([path.name, name, *facts])
    return folder / "slides.csv"
