import io

import numpy as np
from PIL import Image

from cbir_ray.annotations.contact_sheet import SIDE, Picture, contact_sheet


def test_every_picture_appears_in_reading_order():
    pictures = [
        Picture(np.full((40, 60, 3), (level, 1, 2), np.uint8), "é\n" * 300, "0.9", (0, 0, 0))
        for level in range(100, 109)
    ]
    sheet = np.array(Image.open(io.BytesIO(contact_sheet(pictures))))
    found = [np.argwhere((sheet == (level, 1, 2)).all(axis=2)) for level in range(100, 109)]
    assert all(len(pixels) > SIDE**2 / 2 for pixels in found)
    corners = [tuple(pixels[0]) for pixels in found]
    assert corners == sorted(corners)
