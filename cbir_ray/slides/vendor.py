"""Scanners' own formats, through OpenSlide."""

from pathlib import Path

import numpy as np
import openslide

from cbir_ray.arrays import Pixels
from cbir_ray.errors import DamagedError
from cbir_ray.models.base import Region
from cbir_ray.slides.colour import to_rgb
from cbir_ray.slides.reader import Level, Reader, credible_mpp

_TILE = 512
# Without this, each handle has 32 MB of its own.
_SHARED_CACHE = openslide.OpenSlideCache(32 * 2**20)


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

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        layout = self.levels[level]
        x, y = column * layout.tile[0], row * layout.tile[1]
        origin = round(x * layout.downsample[0]), round(y * layout.downsample[1])
        # One bad tile fails every later read of a handle, so another thread's may have spoilt
        # this read. Only a failure on a handle of our own shows that this tile is damaged.
        try:
            return to_rgb(np.asarray(self._handle.read_region(origin, level, layout.tile)))
        except openslide.OpenSlideError:
            self._handle = self._open()
        try:
            return to_rgb(np.asarray(self._open().read_region(origin, level, layout.tile)))
        except openslide.OpenSlideError:
            return None

    def _open(self) -> openslide.OpenSlide:
        try:
            handle = openslide.OpenSlide(self._path)
        except openslide.OpenSlideError as error:
            raise DamagedError(f"{self._path.name} is damaged: {error}.") from error
        handle.set_cache(_SHARED_CACHE)
        return handle

    def _number(self, name: str) -> float:
        return float(self._handle.properties.get(f"openslide.{name}", 0))

    def _tile_size(self, level: int) -> tuple[int, int]:
        """Follow the file's own tiles where they are of a handy size."""
        width, height = (int(self._number(f"level[{level}].tile-{s}")) for s in ("width", "height"))
        return (width, height) if 128 <= min(width, height) <= 1024 else (_TILE, _TILE)
