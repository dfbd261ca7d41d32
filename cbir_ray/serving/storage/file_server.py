"""The actor that tells other nodes where to get a file, and refuses what may not leave."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from fsspec.implementations.local import LocalFileSystem

from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.records import Snapshot
from cbir_ray.errors import CbirError, ForbiddenError
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.status import Site
from cbir_ray.serving.remote import singleton
from cbir_ray.serving.serialisation import serialise
from cbir_ray.serving.settings import Settings, Storage
from cbir_ray.slides import buckets
from cbir_ray.slides.hamamatsu import files_to_read
from cbir_ray.slides.identity import stamp

A = TypeVar("A")
R = TypeVar("R")

_SLIDES = "slides"
_NETWORKS = "graphs/"
"""An encoder's network holds nothing of any slide."""


def slide_name(path: str | Path, stamp: str) -> str:
    """Name the folder for copies of one version of a slide, as index files are named."""
    digest = hashlib.sha256(os.fsencode(f"{path}\0{stamp}")).hexdigest()
    return f"{_SLIDES}/{digest[:16]}"


def opened(storage: Storage) -> AbstractContextManager[tuple[Any, str]]:
    return buckets.opened(storage.url, **storage.options)


class FileServer:
    """The library's folder has every index file. The storage holds copies for other nodes."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._catalog = settings, Catalog(settings.library)
        self._files = IndexFiles.of_library(settings.library)
        self._indexing: dict[str, dict[str, bool]] = {}
        self._uploads: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def expect(self, group: str, slides: dict[str, bool]) -> None:
        """Learn the paths that a job is indexing, and whether each may go to the cloud."""
        self._indexing = {**self._indexing, group: slides}
        if not slides:
            del self._indexing[group]

    def answer(self, method: "Question[A, Any]", about: A, site: Site) -> bytes:
        """Call a method for another node, and serialise its result and its error."""
        try:
            return serialise(method(self, about, site), None)
        except CbirError as error:
            return serialise(None, error)

    def offer(self, name: str, site: Site) -> str | Path:
        """Return an index file's place in the storage, or else its path in the shared folder."""
        movable = name.startswith(_NETWORKS) or name in names_for(self._catalog.snapshot(), "cloud")
        path = self._files.path(name)
        return self._upload(path, name) if self._stores(movable, site) and path.exists() else path

    def offer_slide(self, path: str, site: Site) -> tuple[str, dict[str, str]] | None:
        """Return a slide's name and its files' places in the storage; None to read it in place."""
        known = [s.cloud for s in self._catalog.snapshot().slides.values() if s.path == path]
        known += [slides[path] for slides in self._indexing.values() if path in slides]
        if not self._stores(bool(known) and all(known), site):
            return None
        name = slide_name(path, stamp(Path(path)))
        files = {str(f.relative_to(Path(path).parent)): f for f in files_to_read(Path(path))}
        return name, {to: self._upload(file, f"{name}/{to}") for to, file in files.items()}

    def expired(self, names: Sequence[str], site: Site) -> list[str]:
        """Pick out the copies that a site has no more use for, or no more right to."""
        keep = set(names_for(self._catalog.snapshot(), site))
        for slides in self._indexing.values():
            allowed = [Path(path) for path, cloud in slides.items() if cloud or site == "onprem"]
            keep |= {slide_name(path, stamp(path)) for path in allowed if path.exists()}
        return [name for name in names if name not in keep and not name.startswith(_NETWORKS)]

    def tidy(self) -> None:
        """Take out of the storage whatever was removed, or is no longer allowed there."""
        if not (storage := self._settings.storage):
            return
        with opened(storage) as (store, root):
            root = f"{root}/{self._settings.library_id}"
            files = [file.removeprefix(f"{root}/") for file in store.find(root)]
            owners = {file: "/".join(file.split("/")[:2]) for file in files}
            gone = set(self.expired(list(owners.values()), "onprem" if storage.onprem else "cloud"))
            for file in files:
                if owners[file] in gone:
                    store.rm_file(f"{root}/{file}")

    def _stores(self, movable: bool, site: Site) -> bool:
        if site == "cloud" and not movable:
            raise ForbiddenError("That file belongs to a slide that has to stay on-prem.")
        storage = self._settings.storage
        return storage is not None and (movable or storage.onprem)

    def _upload(self, file: Path, name: str) -> str:
        assert self._settings.storage
        with self._uploads[name], opened(self._settings.storage) as (store, root):
            place = f"{root}/{self._settings.library_id}/{name}"
            if not store.exists(place) or store.size(place) != file.stat().st_size:
                if isinstance(store, LocalFileSystem):
                    store.makedirs(place.rpartition("/")[0], exist_ok=True)
                store.put_file(str(file), place)
            return place


Question = Callable[[FileServer, A, Site], R]
"""A method of the file server that other nodes call."""


def find_file_server(settings: Settings) -> Any:
    """Start it when it is first needed. A server on one machine never needs it."""
    return singleton(FileServer, settings, max_concurrency=16, max_task_retries=-1)


@lru_cache(maxsize=2)
def names_for(snapshot: Snapshot, site: Site) -> Collection[str]:
    """List the index files and slide copies that a site may hold."""
    slides = [slide for slide in snapshot.slides.values() if slide.cloud or site == "onprem"]
    names = {slide_name(slide.path, slide.stamp) for slide in slides}
    return names.union(*(slide.index_files for slide in slides))
