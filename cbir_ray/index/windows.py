"""The coded windows of some slides, held in memory for the coarse stage to scan."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats, Ints
from cbir_ray.catalog.cases import case_numbers
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.geometry import CONTEXT, STRIDE
from cbir_ray.errors import DamagedError
from cbir_ray.index.codes import NO_CODES, Codebook, Codes
from cbir_ray.index.description import with_context
from cbir_ray.index.files import IndexFiles
from cbir_ray.index.ladder import level_and_side
from cbir_ray.index.lists import InvertedLists
from cbir_ray.models.hits import Missing


class Windows(NamedTuple):
    slides: Ints
    """Positions in `WindowIndex.slides`."""
    levels: Ints
    boxes: Doubles
    scores: Floats

    def take(self, chosen: Ints) -> "Windows":
        slides, levels, boxes, scores = self
        return Windows(slides[chosen], levels[chosen], boxes[chosen], scores[chosen])

    def merged(self, other: "Windows") -> "Windows":
        """Both, best first. Ties go to the lower slide, and then stay as they were."""
        both = Windows._make(np.concatenate((self[at], other[at])) for at in range(len(self)))
        return both.take(np.lexsort((both.slides, -both.scores)))


class WindowIndex:
    """The codes of some slides in one space."""

    def __init__(
        self, files: IndexFiles, codebook: Codebook, slides: Sequence[SlideRecord]
    ) -> None:
        self.slides = sorted(slides, key=lambda slide: slide.key)
        self.unreadable: dict[str, Missing] = {}

        def read(slide: SlideRecord) -> Codes:
            try:
                return Codes.read(files.path(slide.codes or ""))
            except DamagedError as error:
                self.unreadable[slide.key] = Missing(reason=str(error), slides=[slide.id])
                return NO_CODES

        self._lists = InvertedLists(codebook, [partial(read, slide) for slide in self.slides])
        levels, sides = level_and_side(np.arange(self._lists.present.shape[1]))
        self._pitch = np.outer([slide.scales[0] * STRIDE for slide in self.slides], 2.0**levels)
        self._side = self._pitch * sides
        octaves = np.where(self._lists.present, np.log2(self._side / CONTEXT), np.inf)
        self.octaves = octaves.astype(np.float32)
        self.numbers = {slide.key: number for number, slide in enumerate(self.slides)}
        self.mpp = np.array([slide.mpp or 0 for slide in self.slides], np.float32)
        self.cases = case_numbers(slide.case for slide in self.slides)

    def numbers_of(self, keys: Iterable[str]) -> list[int]:
        return [self.numbers[key] for key in keys if key in self.numbers]

    def best(self, probe: Floats, wanted: Bools, share: float, depth: int) -> Windows:
        positions, steps, scores = self._lists.best(probe, wanted, share, depth)
        slides = self._lists.slides[positions].astype(np.int64)
        corners = self._lists.corners[positions] * self._pitch[slides, steps, None]
        side = self._side[slides, steps]
        boxes = with_context(np.column_stack((corners, side, side)), 1 / CONTEXT)
        return Windows(slides, level_and_side(steps)[0], boxes, scores)
