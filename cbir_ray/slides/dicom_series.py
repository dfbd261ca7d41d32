"""Sorts DICOM files into slides by their headers."""

import logging
import warnings
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pydicom
from pydicom.multival import MultiValue
from pydicom.uid import VLWholeSlideMicroscopyImageStorage

from cbir_ray.errors import DamagedError

# pydicom's warnings quote the values of attributes, which can hold patient data.
logging.getLogger("pydicom").disabled = True
warnings.filterwarnings("ignore", module=r"pydicom\.")

_TAGS = (
    *("ImageType", "SeriesInstanceUID", "TotalPixelMatrixColumns", "TotalPixelMatrixRows"),
    *("NumberOfFrames", "SpecimenLabelInImage"),
)


class Instance(NamedTuple):
    """One file of a slide's pyramid."""

    path: Path
    series: str
    width: int
    height: int


def pyramids(files: list[Path]) -> list[list[Instance]]:
    """Group the files by series, widest first. Labels, overviews and reports are left out."""
    by_series: dict[str, list[Instance]] = {}
    for file in files:
        if instance := _instance(file, file.stat().st_mtime_ns):
            by_series.setdefault(instance.series, []).append(instance)
    return [sorted(series, key=lambda one: -one.width) for series in by_series.values()]


def icc_profile(file: Path) -> bytes | None:
    paths = pydicom.dcmread(file, stop_before_pixels=True).get("OpticalPathSequence")
    return paths[0].get("ICCProfile") if paths else None


@lru_cache(maxsize=2**14)
def _instance(file: Path, _modified: int) -> Instance | None:
    with file.open("rb") as stream:
        try:
            header = pydicom.dcmread(stream, stop_before_pixels=True, specific_tags=[*_TAGS])
            if header.file_meta.MediaStorageSOPClassUID != VLWholeSlideMicroscopyImageStorage:
                return None
            size = int(header.TotalPixelMatrixColumns), int(header.TotalPixelMatrixRows)
            return Instance(file, header.SeriesInstanceUID, *size) if _is_level(header) else None
        except Exception as error:  # pydicom raises many kinds.
            # It cannot be skipped: if it is the finest level, every coordinate would be wrong.
            raise DamagedError(f"{file} is damaged: its DICOM header is broken.") from error


def _is_level(header: pydicom.Dataset) -> bool:
    if _states_flavour(header.get("ImageType")):
        return bool(header.ImageType[2] == "VOLUME")
    # Some converters and anonymisers drop Image Type. Labels and overviews have a single frame.
    return int(header.get("NumberOfFrames", 1)) > 1 and header.get("SpecimenLabelInImage") != "YES"


def _states_flavour(image_type: object) -> bool:
    """Whether an Image Type has its third value, which tells a level from a label."""
    return isinstance(image_type, MultiValue) and len(image_type) > 2 and bool(image_type[2])
