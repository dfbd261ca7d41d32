"""What each file format has to supply: a pyramid of tiles."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from cbir_ray.arrays import Pixels
from cbir_ray.errors import TooLargeError
from cbir_ray.models.base import Region

READER_VERSION = 2
"""Raise it with any fix that changes a slide's pixels, and set `Reader.changed_in` for the slides
that the fix touches. Those are then encoded again when they are next indexed or checked."""

HOW_TO_CONVERT = (
    "Convert it to OME-TIFF or OME-Zarr, with the scanner's software, QuPath or bioformats2raw."
)


@dataclass(frozen=True)
class Level:
    """One level of a pyramid. Pairs are (across, down)."""

    size: tuple[int, int]
    tile: tuple[int, int]
    downsample: tuple[float, float] = (1.0, 1.0)
    shrinks: tuple[int, ...] = (1,)
    """The factors by which the decoder can reduce a tile for less than a full decoding costs."""

    @property
    def grid(self) -> tuple[int, int]:
        """How many tiles there are, across and down."""
        return -(-self.size[0] // self.tile[0]), -(-self.size[1] // self.tile[1])

    def spread(self, count: int) -> list[tuple[int, int]]:
        """Return the column and row of up to `count` tiles, evenly from the first to the last."""
        columns, rows = self.grid
        indices = sorted({(columns * rows - 1) * n // (count - 1) for n in range(count)})
        return [(index % columns, index // columns) for index in indices]


@dataclass(frozen=True)
class StagePosition:
    """Where a scan lies on the glass. Pairs are (across, down), in nanometres."""

    centre: tuple[float, float]
    """The centre of the image, counted from the centre of the glass."""
    pixel: tuple[float, float]
    """The size of a level-0 pixel."""


class Reader(ABC):
    """An open file. It is safe in threads, and closes when the last reference to it goes."""

    levels: Sequence[Level]
    mpp: float | None = None
    bounds: Region | None = None
    icc_profile: bytes | None = None
    stage_position: StagePosition | None = None
    changed_in: int = 1
    """The last `READER_VERSION` in which this file's pixels changed."""

    @abstractmethod
    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        """Decode one tile, or return None if it is damaged."""


def is_associated_image(name: str) -> bool:
    """Whether an image's name marks it as a photograph of the glass, which can show the label."""
    return bool(re.fullmatch(r"(label|macro|overview|thumbnail)( image)?", name.strip().lower()))


def check_pixels(what: str, size: tuple[int, int], limit: int) -> None:
    """Refuse an image by its stated size, before any memory is spent on it."""
    if size[0] * size[1] > limit:
        stated = f"{size[0]:,} × {size[1]:,} px"
        raise TooLargeError(f"{what} is {stated}, past the limit of {limit // 10**6} megapixels.")
