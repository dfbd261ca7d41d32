"""What each file format has to supply: a pyramid of tiles."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from cbir_ray.arrays import Pixels
from cbir_ray.errors import TooLargeError
from cbir_ray.models.base import Region

CREDIBLE_MPP = (0.04, 10.0)
"""From a camera behind a 100× lens to a 1× overview. Default print resolutions give 21 or more."""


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
        """How many tiles there are."""
        return -(-self.size[0] // self.tile[0]), -(-self.size[1] // self.tile[1])


class Reader(ABC):
    """An open file. It is safe in threads, and closes when the last reference to it goes."""

    levels: Sequence[Level]
    mpp: float | None = None
    bounds: Region | None = None
    icc_profile: bytes | None = None

    @abstractmethod
    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        """Decode one tile, or return None if it is damaged."""


def credible_mpp(across: float | None, down: float | None = None) -> float | None:
    """Return the microns per pixel that a file states, unless no microscope would give them."""
    if not across:
        return None
    down = down or across
    mpp = (across + down) / 2
    square = abs(across - down) <= 0.1 * mpp
    return float(mpp) if square and CREDIBLE_MPP[0] <= mpp <= CREDIBLE_MPP[1] else None


def check_pixels(what: str, size: tuple[int, int], limit: int) -> None:
    """Refuse an image by its stated size, before any memory is spent on it."""
    if size[0] * size[1] > limit:
        stated = f"{size[0]:,} × {size[1]:,} px"
        raise TooLargeError(f"{what} is {stated}, past the limit of {limit // 10**6} megapixels.")
