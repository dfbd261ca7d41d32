"""Scanners' own formats, and the TIFFs that our reader does not take, through OpenSlide."""

import re
from pathlib import Path

import numpy as np
import openslide

from cbir_ray.arrays import Pixels
from cbir_ray.errors import CbirError, DamagedError, UnsupportedError
from cbir_ray.models.base import Region
from cbir_ray.slides.colour import to_rgb
from cbir_ray.slides.reader import HOW_TO_CONVERT, Level, Reader, StagePosition
from cbir_ray.slides.scale import credible_mpp

_TILE = 512
# Without a shared cache, each handle would keep 32 MB of tiles of its own.
_SHARED_CACHE = openslide.OpenSlideCache(32 * 2**20)
# OpenSlide has one kind of error, so only its words tell a sound file that it cannot read from a
# damaged one. The last two are how it refuses Ventana DP 200 scans and depth stacks.
_UNSUPPORTED = re.compile(
    r"unsupported|not supported|bad direction attribute|cannot handle", re.IGNORECASE
)


class OpenSlideReader(Reader):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._handle = handle = self._open()
        self.levels = [
            Level(size, self._tile_size(number), (downsample, downsample))
            for number, (size, downsample) in enumerate(
                zip(handle.level_dimensions, handle.level_downsamples, strict=True)
            )
        ]
        self.mpp = credible_mpp(self._number("mpp-x"), self._number("mpp-y"))
        x, y, width, height = (self._number(f"bounds-{s}") for s in ("x", "y", "width", "height"))
        self.bounds = Region.of(x, y, width, height) if width and height else None
        self.icc_profile = handle.color_profile.tobytes() if handle.color_profile else None
        if "hamamatsu.XOffsetFromSlideCentre" in handle.properties and self.mpp:
            x, y = (float(handle.properties[f"hamamatsu.{a}OffsetFromSlideCentre"]) for a in "XY")
            pixel = 1000 * self._number("mpp-x"), 1000 * self._number("mpp-y")
            self.stage_position = StagePosition((x, y), pixel)

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        layout = self.levels[level]
        x, y = column * layout.tile[0], row * layout.tile[1]
        origin = round(x * layout.downsample[0]), round(y * layout.downsample[1])
        return self.read(origin, level, layout.tile)

    def read(self, origin: tuple[int, int], level: int, size: tuple[int, int]) -> Pixels | None:
        """Read `size` pixels of a level from a level-0 `origin`, or return None if damaged."""
        # After one bad tile, OpenSlide fails every read on that handle, and the bad tile may have
        # been another thread's. Only a second failure, on a fresh handle, shows damage here.
        try:
            return to_rgb(np.asarray(self._handle.read_region(origin, level, size)))
        except openslide.OpenSlideError:
            self._handle = self._open()
        try:
            return to_rgb(np.asarray(self._open().read_region(origin, level, size)))
        except openslide.OpenSlideError as error:
            # Some formats name their compression only in each tile.
            if _UNSUPPORTED.search(str(error)) and "compression" in str(error):
                raise self._refusal(error) from error
            return None

    def _open(self) -> openslide.OpenSlide:
        try:
            handle = openslide.OpenSlide(self._path)
        except openslide.OpenSlideError as error:
            raise self._refusal(error) from error
        handle.set_cache(_SHARED_CACHE)
        return handle

    def _refusal(self, error: Exception) -> CbirError:
        name = self._path.name
        cause = str(error).replace(str(self._path.parent) + "/", "")
        if _UNSUPPORTED.search(cause):
            return UnsupportedError(f"OpenSlide cannot read {name} ({cause}). {HOW_TO_CONVERT}")
        return DamagedError(f"{name} is damaged: {cause}.")

    def _number(self, name: str) -> float:
        return float(self._handle.properties.get(f"openslide.{name}", 0))

    def _tile_size(self, level: int) -> tuple[int, int]:
        """Use the file's own tile size, unless its tiles are too small or large to cache well."""
        width, height = (int(self._number(f"level[{level}].tile-{s}")) for s in ("width", "height"))
        return (width, height) if 128 <= min(width, height) <= 1024 else (_TILE, _TILE)
