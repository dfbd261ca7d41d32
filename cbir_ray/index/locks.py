"""Keeps writers of one library out of each other's way. A killed process's locks lapse."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.changeover import waiting
from cbir_ray.errors import UnavailableError
from cbir_ray.index.files import IndexFiles

_SWEPT = ("maps", "bases", "spaces", "codes", "graphs")


@contextmanager
def publishing(files: IndexFiles) -> Iterator[None]:
    """Be the only one to change the catalog's slides."""
    with _lock_file(files, "publishing") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def writing(files: IndexFiles, catalog: Catalog) -> Iterator[None]:
    """Write index files that the catalog does not name yet. The last writer out sweeps up."""
    with _lock_file(files, "writing") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield
        finally:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                pass
            else:
                snapshot = catalog.snapshot()
                slides = [*snapshot.slides.values(), *(w.slide for w in waiting(catalog).values())]
                used = {name for slide in slides for name in slide.index_files}
                for kind in _SWEPT:
                    files.sweep(kind, used | (snapshot.spec.files if snapshot.spec else set()))


@contextmanager
def _lock_file(files: IndexFiles, name: str) -> Iterator[int]:
    try:
        files.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(files.folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise UnavailableError(f"Cannot write to {files.folder}: {error.strerror}.") from None
    try:
        yield lock
    finally:
        os.close(lock)
