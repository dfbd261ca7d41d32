"""Small slides with dense tissue on the left, striped tissue on the right and glass below."""

import cv2
import numpy as np

from tests.slides.files import tissue, write_scn, write_svs

WIDTH, TISSUE_HEIGHT, HEIGHT, PATCH = 512, 384, 512, 64
OFFSET = (256, 128)


def section(seed):
    pixels = np.full((HEIGHT, WIDTH, 3), 245, np.uint8)
    pixels[:TISSUE_HEIGHT] = tissue(WIDTH, TISSUE_HEIGHT, seed)
    waves = np.sin(np.arange(TISSUE_HEIGHT) / 1.5)[:, None, None] * 25
    grain = np.random.default_rng(seed).normal(0, 4, (TISSUE_HEIGHT, WIDTH // 2, 1))
    pixels[:TISSUE_HEIGHT, WIDTH // 2 :] = np.array([215, 120, 150]) + waves + grain
    return pixels


def type_at(x):
    return "tumour" if x < WIDTH / 2 else "stroma"


def write_slides(folder):
    """Write the slides, and return their manifest. `fine` is at 40×, and `offset` has bounds."""
    write_svs(folder / "one.svs", section(1))
    write_svs(folder / "two.svs", section(2))
    write_svs(folder / "fine.svs", cv2.resize(section(3), None, fx=2, fy=2), mpp="0.25")
    write_scn(folder / "offset.scn", section(4), OFFSET, (1024, 768))
    squares = np.random.default_rng(0).integers(0, 2, (32, 32, 1)) * np.array([20, 110, 30]) + 20
    write_svs(folder / "foreign.svs", squares.astype(np.uint8).repeat(8, 0).repeat(8, 1))
    write_svs(folder / "glass.svs", np.full((256, 256, 3), 245, np.uint8))
    rows = ["one.svs,A", "two.svs,B", "fine.svs,C", "offset.scn,D", "foreign.svs,", "glass.svs,"]
    (folder / "slides.csv").write_text("\n".join(["path,case", *rows]))
    return folder / "slides.csv"


def points(*slides):
    """Labelled points whose patches tile the tissue."""
    return [
        {"slide": slide, "x": x, "y": y, "label": type_at(x)}
        for slide in slides
        for x in range(PATCH // 2, WIDTH, PATCH)
        for y in range(PATCH // 2, TISSUE_HEIGHT, PATCH)
    ]
