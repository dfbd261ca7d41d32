"""DICOM whole-slide images, through wsidicom."""

import logging
import os
import weakref
from pathlib import Path

import numpy as np
from wsidicom import WsiDicom
from wsidicom.config import Settings

from cbir_ray import limits
from cbir_ray.arrays import Pixels
from cbir_ray.errors import DamagedError
from cbir_ray.slides.colour import to_rgb
from cbir_ray.slides.dicom_series import icc_profile, pyramids
from cbir_ray.slides.identity import files_of
from cbir_ray.slides.reader import Level, Reader, check_pixels, credible_mpp

# Its messages quote UIDs and specimen identifiers.
logging.getLogger("wsidicom").setLevel(logging.CRITICAL)

# By default each slide keeps 200 MB of tiles of its own.
_SETTINGS = Settings(
    decoded_frame_cache_size=0, encoded_frame_cache_size=0, strict_tile_size_check=False
)


class DicomReader(Reader):
    def __init__(self, path: Path) -> None:
        instances = pyramids(files_of(path))[0]
        damaged = DamagedError(f"{path.name} is damaged: {instances[0].path.name} cannot be read.")
        try:
            slide = WsiDicom.open([one.path for one in instances], settings=_SETTINGS)
            weakref.finalize(self, slide.close)
            self._slide, self._numbers = slide, [level.level for level in slide.levels]
            base = slide.size
            self.levels = [
                Level(
                    level.size.to_tuple(),
                    level.tile_size.to_tuple(),
                    (base.width / level.size.width, base.height / level.size.height),
                )
                for level in slide.levels
            ]
            self.mpp = credible_mpp(slide.mpp.width, slide.mpp.height)
            self.icc_profile = icc_profile(instances[0].path)
        except Exception as error:  # wsidicom's errors have no common base.
            raise damaged from error
        # wsidicom passes over a file that it cannot read.
        if base.width != instances[0].width:
            raise damaged
        for level in self.levels:
            check_pixels(f"One tile of {path.name}", level.tile, limits.MAX_IMAGE_PIXELS)
        columns, rows = self.levels[0].grid
        if not _ends_whole(instances[0].path) and self.tile(0, columns - 1, rows - 1, 1) is None:
            raise DamagedError(f"{instances[0].path} is cut short. Copy it again.")

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        try:
            tile = self._slide.read_tile(self._numbers[level], (column, row), as_array=True)
        except Exception:  # Each of its decoders fails in its own way.
            return None
        return to_rgb(np.atleast_3d(tile), np.iinfo(tile.dtype).max)


def _ends_whole(path: Path) -> bool:
    """Whether the file ends with the delimiter that closes compressed pixel data."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        return file.read(4) == b"\xfe\xff\xdd\xe0"
