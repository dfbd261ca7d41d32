"""DICOM whole-slide images. wsidicom finds each tile's frame, and we choose levels and colours."""

import logging
import math
import os
import weakref
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import DataElement, dcmread, uid
from upath import UPath
from wsidicom import WsiDicom
from wsidicom.codec import Codec
from wsidicom.config import Settings, use_settings
from wsidicom.file import WsiDicomFileSource
from wsidicom.file.io import WsiDicomReadIO
from wsidicom.geometry import Point

from cbir_ray import limits
from cbir_ray.arrays import Pixels
from cbir_ray.errors import CbirError, DamagedError, UnsupportedError
from cbir_ray.slides import codecs
from cbir_ray.slides.colour import to_rgb
from cbir_ray.slides.dicom_series import icc_profile, pyramids
from cbir_ray.slides.identity import files_of
from cbir_ray.slides.reader import HOW_TO_CONVERT, Level, Reader, check_pixels
from cbir_ray.slides.scale import credible_mpp, in_pyramid

# wsidicom's messages quote UIDs and specimen identifiers.
logging.getLogger("wsidicom").setLevel(logging.CRITICAL)

# By default each slide would keep 200 MB of tiles of its own.
_SETTINGS = Settings(
    decoded_frame_cache_size=0, encoded_frame_cache_size=0, strict_tile_size_check=False
)
# Under YBR_RCT, samples of 8 bits can only be RGB: that transform's differences need 9.
_YCBCR = ("YBR_FULL", "YBR_FULL_422", "YBR_ICT")


class DicomReader(Reader):
    def __init__(self, path: Path) -> None:
        by_size: dict[tuple[int, int], list[Path]] = defaultdict(list)
        for instance in pyramids(files_of(path))[0]:
            by_size[instance.width, instance.height].append(instance.path)
        finest, *coarser = by_size.values()
        try:
            base = _Frames(finest)
            self.icc_profile = icc_profile(finest[0])
        except Exception as error:  # wsidicom's errors have no common base.
            raise _refusal(path.name, finest[0]) from error
        self.mpp = credible_mpp(*base.mpp) if base.mpp else None
        self._frames, levels = [base], [base.level]
        for files in coarser:
            # A reduced level only saves time, so the slide is read without one that fails to open.
            with suppress(Exception):
                frames = _Frames(files)
                if level := frames.as_reduction_of(base):
                    self._frames.append(frames)
                    levels.append(level)
        self.levels = levels
        for level in levels:
            check_pixels(f"One tile of {path.name}", level.tile, limits.MAX_IMAGE_PIXELS)
        columns, rows = base.level.grid
        if not _ends_whole(finest[0]) and base.tile(columns - 1, rows - 1, 1) is None:
            raise DamagedError(f"{finest[0].name} is cut short. Copy it again.")
        is_padded = any(
            abs(one.size[0] * one.downsample[0] - base.level.size[0]) > 1 for one in levels
        )
        if is_padded or any(frames.corrects_colours() for frames in self._frames):
            self.changed_in = 2

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        return self._frames[level].tile(column, row, shrink)


class _Frames:
    """One level. Each is opened alone, since wsidicom refuses a pyramid that is not in halves."""

    def __init__(self, files: list[Path]) -> None:
        with use_settings(_SETTINGS):
            streams = [_LevelFile(file.open("rb"), filepath=UPath(file)) for file in files]
            slide = WsiDicom(WsiDicomFileSource(streams), settings=_SETTINGS)
        weakref.finalize(self, slide.close)
        instance = slide.levels[0].default_instance
        self._data = data = instance.image_data
        self._plane = instance.default_z, instance.default_path
        self._is_jpeg = data.transfer_syntax == uid.JPEGBaseline8Bit and data.samples_per_pixel == 3
        tile = data.tile_size.to_tuple()
        shrinks = codecs.JPEG_SHRINKS if self._is_jpeg and math.gcd(*tile) % 8 == 0 else (1,)
        self.level = Level(data.image_size.to_tuple(), tile, shrinks=shrinks)
        self.mpp: tuple[float, float] | None = instance.mpp and instance.mpp.to_tuple()
        system = data.image_coordinate_system
        self._origin_mm = system and (system.origin.x, system.origin.y)

    def as_reduction_of(self, base: "_Frames") -> Level | None:
        """Return this level with its downsample, or None if it shows another area of the glass."""
        if self._origin_mm and base._origin_mm:
            # An origin is the centre of the first pixel, so it moves a little from level to level.
            allowed = _SETTINGS.pyramids_origin_threshold + (self.mpp[0] / 1000 if self.mpp else 0)
            if math.dist(self._origin_mm, base._origin_mm) > allowed:
                return None
        stated = self.mpp[0] / base.mpp[0] if self.mpp and base.mpp else None
        return in_pyramid(self.level, base.level, stated)

    def tile(self, column: int, row: int, shrink: int) -> Pixels | None:
        try:
            if (frame := self._frame(column, row)) is None:
                width, height = self.level.tile
                return np.full((height // shrink, width // shrink, 3), 255, np.uint8)
            if self._is_jpeg:
                tagged_rgb = self._data.photometric_interpretation == "RGB"
                return codecs.decode_jpeg(frame, self.level.tile, shrink, tagged_rgb)
            samples = self._data.decoder.decode(frame)
            if self._decodes_to_ycbcr(frame):
                return codecs.from_ycbcr(samples)
            return to_rgb(np.atleast_3d(samples), np.iinfo(samples.dtype).max)
        except Exception:  # Each of wsidicom's decoders fails in its own way.
            return None

    def corrects_colours(self) -> bool:
        """Whether our colours are other than wsidicom's, judging by the first frame."""
        with suppress(Exception):
            frame = self._frame(0, 0) or b""
            if self._is_jpeg and self._data.photometric_interpretation == "RGB":
                return codecs.jpeg_is_subsampled(frame) or frame[6:10] == b"JFIF"
            return self._decodes_to_ycbcr(frame)
        return True

    def _frame(self, column: int, row: int) -> bytes | None:
        """Return a tile's encoded frame, or None where a sparse image was not scanned."""
        place = Point(column, row), *self._plane
        return None if self._data.is_sparse(*place) else self._data.get_encoded_tile(*place)

    def _decodes_to_ycbcr(self, frame: bytes) -> bool:
        if self._data.photometric_interpretation not in _YCBCR:
            return False
        if self._data.transfer_syntax in uid.JPEG2000TransferSyntaxes:
            return not codecs.jpeg_2000_decodes_to_rgb(frame)
        # The decoders of JPEG and JPEG XL convert to RGB themselves.
        return bool(self._data.transfer_syntax == uid.RLELossless)


class _LevelFile(WsiDicomReadIO):  # type: ignore[misc]
    """A file that is known to be a level. wsidicom would skip it if it had no Image Type."""

    def read_elements_until(self, stop_tag: Any, into: dict[Any, Any]) -> Any:
        stopped_at = super().read_elements_until(stop_tag, into)
        element = DataElement("ImageType", "CS", ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"])
        into[element.tag] = element
        return stopped_at


def _refusal(name: str, file: Path) -> CbirError:
    """Tell a sound file whose pixels wsidicom cannot decode from a damaged one."""
    with suppress(Exception):  # A header that lacks any of these is damaged.
        header = dcmread(file, stop_before_pixels=True)
        syntax, colours = header.file_meta.TransferSyntaxUID, header.PhotometricInterpretation
        known = Codec.is_supported(syntax, header.SamplesPerPixel, header.BitsStored, colours)
        if not known or header.get("PlanarConfiguration") or header.PixelRepresentation:
            return UnsupportedError(
                f"{name} has a kind of pixel that cannot be read: {header.BitsStored} bits, "
                f"{colours} colours, {syntax.name}. {HOW_TO_CONVERT}"
            )
    return DamagedError(f"{name} is damaged: {file.name} cannot be read.")


def _ends_whole(path: Path) -> bool:
    """Whether the file ends with the delimiter that closes compressed pixel data."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        return file.read(4) == b"\xfe\xff\xdd\xe0"
