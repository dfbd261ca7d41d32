"""Sorts DICOM files into slides by their headers."""

import logging
import warnings
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pydicom
from pydicom.uid import VLWholeSlideMicroscopyImageStorage

from cbir_ray.errors import DamagedError

# Its complaints quote the values of attributes, which can hold patient data.
logging.getLogger("pydicom").disabled = True
warnings.filterwarnings("ignore", module=r"pydicom\.")


class Instance(NamedTuple):
    """One file of a slide's pyramid."""

    path: Path
    series: str
    width: int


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
    tags = ["ImageType", "SeriesInstanceUID", "TotalPixelMatrixColumns"]
    with file.open("rb") as stream:
        try:
            header = pydicom.dcmread(stream, stop_before_pixels=True, specific_tags=[*tags])
            kind = header.file_meta.MediaStorageSOPClassUID
            if kind != VLWholeSlideMicroscopyImageStorage or header.ImageType[2] != "VOLUME":
                return None
            return Instance(file, header.SeriesInstanceUID, int(header.TotalPixelMatrixColumns))
        except Exception as error:  # pydicom raises many kinds.
            # It may be the finest level, without which every coordinate would be wrong.
            raise DamagedError(f"{file} is damaged: its DICOM header is broken.") from error
