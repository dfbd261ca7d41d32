"""Which files make up a slide, and whether they have changed."""

import hashlib
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from cbir_ray.errors import DamagedError, InvalidError, NotFoundError, UnsupportedError

_MIRAX_PART = re.compile(r"^(?:FILE_\d+|INDEXFILE) *= *([\w.]+)", re.MULTILINE)
WHOLE_UP_TO = 64 * 2**20
"""The size up to which a fingerprint covers every byte of a file."""

_SAMPLES, _SAMPLE_BYTES = 32, 32 * 2**10


def fingerprint(path: Path) -> str:
    """Identify a slide's content, wherever it lies and whatever it is called.

    Files past 64 MB are known by their size and 32 evenly spaced samples.
    """
    with reading(path):
        digests = sorted(_digest(file) for file in files_of(path))
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def stamp(path: Path) -> str:
    """Return what changes whenever the slide is written to: its size and modification time."""
    with reading(path):
        found = [file.stat() for file in files_of(path)]
    if not all(stat.S_ISREG(one.st_mode) for one in found):
        raise UnsupportedError(f"{path.name} is not an ordinary file.")
    return f"{sum(one.st_size for one in found)}-{sum(one.st_mtime_ns for one in found)}"


def still_holds(path: Path, now: str, then: str, content: str) -> bool:
    """Whether a file, whose stamp was `then` and is `now`, has the fingerprint `content`."""
    return now == then or _fingerprint_at(path, now) == content


@lru_cache(maxsize=2**16)
def _fingerprint_at(path: Path, stamp: str) -> str:
    return fingerprint(path)


def files_of(path: Path) -> list[Path]:
    """List the files that make up one slide."""
    if path.is_dir() or is_dicom(path):
        return _dicom_files(path)
    if path.suffix.lower() == ".mrxs":
        return _mirax_files(path)
    return [path]


def dicom_slides(folder: Path) -> list[list[Path]]:
    """List the files of each DICOM slide in a folder, the finest level first."""
    files = [file for file in visible(folder) if is_dicom(file) and file.is_file()]
    if not files:
        return []
    from cbir_ray.slides.dicom_series import pyramids

    return [[instance.path for instance in series] for series in pyramids(files)]


def visible(folder: Path) -> list[Path]:
    """List a folder without what operating systems leave in it."""
    litter = ("thumbs.db", "__macosx", "@eadir", "$recycle.bin", "system volume information")
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and path.name.lower() not in litter
    )


def is_dicom(path: Path) -> bool:
    if path.suffix.lower() in (".dcm", ".dicom"):
        return True
    # Archives also name DICOM files by a bare number or UID.
    if path.suffix[1:].isalpha() or path.name == "DICOMDIR" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the operating system's refusals into our errors."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise NotFoundError(f"{error.filename or path} does not exist.") from None
    except OSError as error:
        raise InvalidError(f"{path} cannot be read: {error.strerror}.") from None


def _dicom_files(path: Path) -> list[Path]:
    if path.is_dir():
        slides = dicom_slides(path)
    else:
        path.stat()
        slides = [files for files in dicom_slides(path.parent) if path in files]
    if len(slides) > 1:
        raise InvalidError(f"{path.name} holds {len(slides)} DICOM slides. Name a file of one.")
    if not slides:
        raise UnsupportedError(f"{path.name} holds no DICOM whole-slide image.")
    return slides[0]


def _mirax_files(path: Path) -> list[Path]:
    settings = path.with_suffix("") / "Slidedat.ini"
    files = [path, settings]
    path.stat()
    if settings.exists():
        names = _MIRAX_PART.findall(settings.read_text("latin-1"))
        files += [settings.parent / name for name in names]
    for file in files:
        if not file.exists():
            missing = file.relative_to(path.parent)
            raise DamagedError(f"{path.name} is incomplete: {missing} is missing.")
    return files


def _digest(path: Path) -> bytes:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        if size <= WHOLE_UP_TO:
            hashlib.file_digest(file, lambda: digest)
        else:
            for sample in range(_SAMPLES):
                file.seek((size - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.digest()
