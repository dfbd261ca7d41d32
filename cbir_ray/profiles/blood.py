"""Blood: each leukocyte is found, and encoded centred, at one size and four ways up.

Sliding windows would match how a cell is framed more than what it is.
"""

import math
from collections.abc import Callable, Sequence
from typing import IO

import cv2
import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats, Ints, Pixels
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.encoders.geometry import SMALLEST, STRIDE
from cbir_ray.index.basis import Basis
from cbir_ray.index.blocks import read_mirrored
from cbir_ray.index.description import parts_of_image, rings_of, surrounded
from cbir_ray.index.leukocytes import Leukocytes, boxes_of, drawn_round, write_leukocytes
from cbir_ray.index.maps import Stored
from cbir_ray.index.tuning import Tuning
from cbir_ray.models.base import Region
from cbir_ray.profiles.protocol import Pooled, SlideProfile, Spread, Survey
from cbir_ray.slides import Mask, Slide
from cbir_ray.slides.leukocytes import find_leukocytes, leukocytes_in

_GLASS_QUANTILE = 0.95
"""Even the tightest crop of a round cell shows some glass in its corners."""


class Blood:
    tuning = Tuning(
        # A small lymphocyte is about as wide as a red cell, and smears are often photographed.
        smallest_microns=7,
        most_enlargement=8,
        unscaled_steps=((0, 0.5),),
        # A leukocyte's window already has a margin round the cell.
        context=1,
        typical_side=6,
        basis_patches=192,
        # Colour is part of what a cell is, and every ring of a centred cell says something.
        restain=False,
        ring_weights=(1, 1, 0.9, 0.5),
        ring_discount=0,
        shape_whitening=0.6,
        appearance_whitening=0.7,
        appearance=(0.35, 0.35),
        leeway=(1.9, 1.9),
        zooms=(1,),
        learners=(0.1, 0.35, 0.85),
        # Leukocytes of one kind hardly vary in size.
        strictness=(0.4, 0.4),
        match_share=0.5,
        mistake_cap=0,
        # Cells of every size belong in a summary.
        summary_step=0,
        summary_steps=48,
        paper_rings=3,
    )

    def survey(
        self, slide: Slide, mpp: float | None, scales: list[float], outline: Mask | None
    ) -> Survey:
        mask, windows = find_leukocytes(slide, mpp, scales[0] * SMALLEST, outline)
        return Survey(mpp, scales, mask.to_bytes(), len(windows), windows)

    def patches(
        self, slide: Slide, survey: Survey, count: int, random: np.random.Generator
    ) -> list[Pixels]:
        """Each cell is as likely as its area."""
        areas = survey.objects[:, 2] ** 2
        windows = random.choice(survey.objects, count, p=areas / areas.sum())
        return [surrounded(self._read(slide, window)) for window in windows]

    def write(
        self,
        file: IO[bytes],
        slide: Slide,
        survey: Survey,
        encoder: Encoder,
        basis: Basis | None,
        spread: Spread,
    ) -> int:
        def rings(window: Doubles) -> Floats:
            assert basis
            pixels, side = self._read(slide, window), self.tuning.typical_side
            return basis.reduce(rings_of(parts_of_image(encoder, basis.recipe, pixels, side)))

        boxes = boxes_of(survey.objects, slide.width, slide.height)
        encoded = spread(rings, list(survey.objects))
        write_leukocytes(file, survey.mask, survey.scales, boxes, encoded)
        return len(boxes)

    def pool(self, stored: Stored, region: Region) -> Pooled | None:
        """A region stands for the leukocyte that it was drawn round, however loosely."""
        if not len(boxes := _leukocytes(stored).shown_by(region)):
            return None
        (rings,) = stored.pool(boxes.astype(np.float64), np.zeros(1, np.int64))
        return Pooled(Region.of(*boxes[0].tolist()), rings)

    def framings(self, picture: Pixels) -> list[Pixels]:
        """The leukocyte that a picture shows, as the index would frame it, and the picture."""
        windows, (height, width) = leukocytes_in(picture), picture.shape[:2]
        whole = Region.of(0, 0, width, height)
        for x, y, side in windows[drawn_round(whole, boxes_of(windows, width, height))]:
            span, reach = round(side), math.ceil(side)
            # Mirroring a tight crop would surround the cell with copies of itself.
            glass = np.quantile(picture, _GLASS_QUANTILE, axis=(0, 1)).tolist()
            margins = reach, reach, reach, reach
            padded = cv2.copyMakeBorder(picture, *margins, cv2.BORDER_CONSTANT, value=glass)
            left, top = round(x - side / 2) + reach, round(y - side / 2) + reach
            return [np.asarray(padded[top : top + span, left : left + span], np.uint8), picture]
        return [picture]

    def refine(
        self, stored: Sequence[Stored], slides: Ints, windows: Doubles, climb: Callable[[], Boxes]
    ) -> Boxes:
        """A leukocyte's window is where it belongs already, and only gets its exact box."""
        boxes = np.empty((len(slides), 4), np.int64)
        for number, found in enumerate(map(_leukocytes, stored)):
            boxes[slides == number] = found.boxes[found.best_fits(windows[slides == number])]
        return boxes

    def object_centres(self, stored: Stored) -> Doubles:
        boxes = _leukocytes(stored).boxes
        return np.round(boxes[:, :2] + boxes[:, 2:] / 2)

    def _read(self, slide: Slide, window: Doubles) -> Pixels:
        """Read a window, given by its centre and side, at the size at which cells are encoded."""
        side = round(self.tuning.typical_side * STRIDE)
        scale = window[2] / side
        x, y = (round(centre / scale - side / 2) for centre in window[:2])
        return read_mirrored(slide, scale, x, y, side, side)


def _leukocytes(stored: Stored) -> Leukocytes:
    assert isinstance(stored, Leukocytes)
    return stored


PROFILE: SlideProfile = Blood()
