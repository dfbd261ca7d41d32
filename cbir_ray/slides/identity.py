"""Which files make up a slide, and whether they have changed."""

import hashlib
import re
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from cbir_ray.errors import DamagedError, InvalidError, NotFoundError, UnsupportedError

_MIRAX_PART = re.compile(r"^(?:FILE_\d+|INDEXFILE) *= *([\w.]+)", re.MULTILINE)
WHOLE_UP_TO = 64 * 2**20
"""The size up to which a fingerprint covers every byte of a file."""

_SAMPLES, _SAMPLE_BYTES = 32, 32 * 2**10
_DICOM = (".dcm", ".dicom")
ZARR_METADATA = (".zgroup", ".zattrs", ".zarray", "zarr.json")
# Some file systems keep times to two seconds, so a second write that soon may leave no trace.
_CLOCK_STEP_NS = 2 * 10**9


class _Remembered(NamedTuple):
    stamp: str
    watched: list[Path]
    """The few files and folders of which one changes whenever the slide does."""
    states: list[tuple[int, int]]


_remembered: LRUCache[Path, _Remembered] = LRUCache(2**14)
_remembering = threading.Lock()


def fingerprint(path: Path) -> str:
    """Identify a slide's content, wherever it lies and whatever it is called.

    A file past 64 MB is known by its size and 32 evenly spaced samples, and a Zarr store past
    that size by the size of every chunk and the content of 32.
    """
    with reading(path):
        files = files_of(path)
        digests = _zarr_digests(path, files) if is_zarr(path) else sorted(map(_digest, files))
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def stamp(path: Path) -> str:
    """Return what changes whenever the slide is written to: its size and modification time."""
    with reading(path):
        return _stamp_of(path, files_of(path))


def recent_stamp(path: Path) -> str:
    """Return `stamp(path)` cheaply enough to ask before every tile.

    Finding the files of a DICOM series or a Zarr store means listing folders. That is done again
    only when the folder, a file of the series, or the store's metadata has changed.
    """
    with _remembering:
        known = _remembered.get(path)
    with suppress(OSError):
        if known and _states(known.watched) == known.states:
            return known.stamp
    with reading(path):
        started = time.time_ns()
        files = files_of(path)
        watched = files
        if is_zarr(path):
            watched = [file for file in files if file.name in ZARR_METADATA]
        if path.is_dir() or is_dicom(path):
            watched = [*watched, *{file.parent for file in watched}]
        states, found = _states(watched), _stamp_of(path, files)
    if watched and max(modified for _, modified in states) < started - _CLOCK_STEP_NS:
        with _remembering:
            _remembered[path] = _Remembered(found, watched, states)
    return found


def _states(paths: list[Path]) -> list[tuple[int, int]]:
    return [(one.st_size, one.st_mtime_ns) for one in map(Path.stat, paths)]


def _stamp_of(path: Path, files: list[Path]) -> str:
    found = [file.stat() for file in files]
    for file, one in zip(files, found, strict=True):
        if not stat.S_ISREG(one.st_mode):
            raise UnsupportedError(f"{file.relative_to(path.parent)} is not an ordinary file.")
    return f"{sum(one.st_size for one in found)}-{sum(one.st_mtime_ns for one in found)}"


def still_holds(path: Path, now: str, then: str, content: str) -> bool:
    """Whether a slide still has the fingerprint `content` that it had at the stamp `then`.

    Its content is read only if its present stamp, `now`, is another.
    """
    return now == then or _fingerprint_at(path, now) == content


@lru_cache(maxsize=2**16)
def _fingerprint_at(path: Path, stamp: str) -> str:
    return fingerprint(path)


def files_of(path: Path) -> list[Path]:
    """List the files that make up one slide."""
    if is_zarr(path):
        # A link to a folder is listed and not followed, so that the stamp refuses it.
        return sorted(one for one in path.rglob("*") if one.is_symlink() or not one.is_dir())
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
    """List a folder, without hidden files and those that operating systems leave behind."""
    return sorted(filter(is_visible, folder.iterdir()))


def is_visible(path: Path) -> bool:
    litter = ("thumbs.db", "__macosx", "@eadir", "$recycle.bin", "system volume information")
    return not path.name.startswith(".") and path.name.lower() not in litter


def is_zarr(path: Path) -> bool:
    return path.is_dir() and (
        path.suffix == ".zarr" or any((path / name).is_file() for name in ZARR_METADATA)
    )


def is_dicom(path: Path, start: Callable[[int], bytes] | None = None) -> bool:
    """`start` gives that many of the file's first bytes, if the file is not on this machine."""
    if path.suffix.lower() in _DICOM:
        return True
    if not may_be_dicom(path) or not (start or path.is_file()):
        return False
    return (start or partial(_start_of, path))(132)[128:] == b"DICM"


def may_be_dicom(path: Path) -> bool:
    """Archives also name DICOM files by a bare number or UID."""
    bare = not path.suffix[1:].isalpha() and path.name != "DICOMDIR"
    return bare or path.suffix.lower() in _DICOM


def _start_of(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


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


def _zarr_digests(store: Path, files: list[Path]) -> list[bytes]:
    sizes = [file.stat().st_size for file in files]
    step = 1 if sum(sizes) <= WHOLE_UP_TO else -(-len(files) // _SAMPLES)
    listing = [
        (str(file.relative_to(store)), size) for file, size in zip(files, sizes, strict=True)
    ]
    metadata = [file for file in files if file.name in ZARR_METADATA]
    return [ascii(listing).encode(), *map(_digest, metadata + files[::step])]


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
