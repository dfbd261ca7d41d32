"""Index files and slides on a node other than the library's: copied once to its own disk."""

import os
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import ray
from filelock import FileLock

from cbir_ray.errors import UnavailableError
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.status import Site
from cbir_ray.serving.remote import reaching
from cbir_ray.serving.serialisation import deserialise
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.storage.file_server import A, FileServer, Question, R, opened

_UPLOAD_SECONDS = 1800


class StagedFiles(IndexFiles):
    """Made by the supervisor and sent to an actor. All the actors of a node share its copies."""

    def __init__(self, settings: Settings, site: Site, file_server: Any) -> None:
        self._staging, self._library = settings.staging, settings.library_id
        self._storage, self._site, self._file_server = settings.storage, site, file_server
        self._slides: dict[str, Path] = {}

    @cached_property
    def folder(self) -> Path:  # type: ignore[override]
        # Nodes that an autoscaler starts on one machine each get a folder, as real ones would.
        node = os.environ.get("RAY_CLOUD_INSTANCE_ID", "node")
        return self._staging.expanduser() / self._library / node

    def path(self, name: str) -> Path:
        if not (self.folder / name).exists():
            self._stage(name, self._ask(FileServer.offer, name))
        return self.folder / name

    def slide_path(self, path: str) -> Path:
        staged = self._slides.get(path)
        if not (staged and staged.exists()):
            staged = Path(path)
            if offer := self._ask(FileServer.offer_slide, path):
                name, files = offer
                for file, place in files.items():
                    self._stage(f"{name}/{file}", place)
                staged = self.folder / name / staged.name
            self._slides[path] = staged
        return staged

    def tidy(self) -> None:
        self._slides = {}
        copies = [path for path in self.folder.glob("*/*") if path.suffix != ".partial"]
        names = [str(path.relative_to(self.folder)) for path in copies]
        for name in self._ask(FileServer.expired, names):
            if (self.folder / name).is_dir():
                shutil.rmtree(self.folder / name, ignore_errors=True)
            else:
                self.remove(name)

    def _ask(self, method: Question[A, R], about: A) -> R:
        result, error = deserialise(self._answer(method, about))
        if error:
            raise error
        return cast(R, result)

    def _answer(self, method: Question[A, R], about: A) -> Any:
        with reaching("file server"):
            asked = self._file_server.answer.remote(method, about, self._site)
            return ray.get(asked, timeout=_UPLOAD_SECONDS)

    def _stage(self, name: str, source: str | Path) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / f"{name.partition('/')[0]}.lock"):
            if (self.folder / name).exists():
                return
            with self.writing(name) as copy:
                if isinstance(source, Path):
                    if not source.exists():
                        raise UnavailableError(
                            f"This node cannot see {source}: share the library's folder with it, "
                            "or set `storage`."
                        )
                    with source.open("rb") as file:
                        shutil.copyfileobj(file, copy)
                else:
                    assert self._storage
                    with opened(self._storage) as (store, _), store.open(source) as file:
                        shutil.copyfileobj(file, copy)


class Outbox(IndexFiles):
    """Takes the files that a worker writes, until they are sent to the library's node."""

    def __init__(self, folder: Path, staged: StagedFiles) -> None:
        super().__init__(folder)
        self._staged = staged

    def path(self, name: str) -> Path:
        return self.folder / name if (self.folder / name).exists() else self._staged.path(name)

    def slide_path(self, path: str) -> Path:
        return self._staged.slide_path(path)
