"""Turns a user's outline into a mask."""

import cv2
import numpy as np

from cbir_ray.errors import InvalidError
from cbir_ray.models.outlines import Outline
from cbir_ray.slides.mask import Mask, empty_mask
from cbir_ray.slides.slide import Slide


def outline_mask(outline: Outline, slide: Slide, mpp: float | None) -> Mask:
    mask = empty_mask(slide, mpp)
    origin = slide.bounds.box[:2] if outline.from_bounds else (0, 0)
    for polygons, value in ((outline.kept, 1), (outline.left_out, 0)):
        # They are filled one by one, since OpenCV takes an overlap for a hole.
        for polygon in polygons:
            rings = [(np.add(ring, origin) // mask.step).astype(np.int32) for ring in polygon]
            cv2.fillPoly(mask.cells.view(np.uint8), rings, (value,))
    if not mask.area:
        raise InvalidError(
            f"The outline {outline.name} encloses nothing on the slide, which is {slide.width} × "
            f"{slide.height} pixels. Was it drawn on another slide?"
        )
    return mask
