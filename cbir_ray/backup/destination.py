"""The folder or S3 prefix that holds one library's backups.

    library-id                     whose backups these are
    index/maps/3f9c…               index files, which never change, so all backups share them
    20270104T144051.123456Z/       one backup: the catalog, the audit log and `backup.json`

`backup.json` is written last and deleted first, so a backup that has one is whole.
"""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated, Any

from pydantic import Field, ValidationError

from cbir_ray.errors import DamagedError, InvalidError
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.base import Model
from cbir_ray.models.slides import S3
from cbir_ray.slides.buckets import opened

INDEX, OWNER, MANIFEST = "index", "library-id", "backup.json"
_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z")

Inside = Annotated[str, Field(pattern=r"^[\w-][\w.-]*(/[\w-][\w.-]*)*$")]
"""A relative path that cannot lead out of its folder."""


class Backup(Model):
    """What one backup holds."""

    created: datetime
    library: str
    """The library's folder at the time."""
    slides: int
    files: dict[Inside, str]
    """The SHA-256 of the catalog and of the audit log."""
    index: dict[Inside, int]
    """The size of each index file. They carry checksums of their own."""

    @property
    def name(self) -> str:
        return self.created.strftime("%Y%m%dT%H%M%S.%fZ")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Destination:
    """`options` are for fsspec, such as `endpoint_url`."""

    def __init__(self, place: str | Path, **options: Any) -> None:
        in_bucket = str(place).startswith(S3)
        if "://" in str(place) and not in_bucket:
            raise InvalidError(f"Backups are kept in a folder or under {S3}, and not at {place}.")
        self.folder = None if in_bucket else Path(place).expanduser().resolve()
        self.url = str(self.folder or place).rstrip("/")
        self._options = options if in_bucket else {}

    def sizes(self, below: str = "") -> dict[str, int]:
        """The size of every file, by its path under the folder `below`."""
        with self._opened(below) as (store, root):
            found = store.find(root, detail=True)
        return {
            name.removeprefix(f"{root}/"): about["size"]
            for name, about in found.items()
            if not name.endswith("/")
        }

    def top_level(self) -> list[str]:
        with self._opened("") as (store, root), suppress(FileNotFoundError):
            paths = [path.rstrip("/") for path in store.ls(root, detail=False)]
            return sorted(path.rpartition("/")[2] for path in paths if path != root)
        return []

    def begun(self) -> list[str]:
        """Name every backup, oldest first, with those that were never finished."""
        return list(filter(_NAME.fullmatch, self.top_level()))

    def finished(self) -> list[str]:
        return [name for name in self.begun() if MANIFEST in self.sizes(name)]

    def backup(self, name: str) -> Backup:
        try:
            return Backup.model_validate_json(self.read(f"{name}/{MANIFEST}"))
        except ValidationError:
            raise DamagedError(f"The backup {name} in {self.url} is damaged.") from None

    def read(self, name: str) -> bytes:
        with self._opened(name) as (store, path):
            return bytes(store.cat_file(path))

    def download(self, name: str, to: IO[bytes]) -> None:
        with self._opened(name) as (store, path), store.open(path) as file:
            shutil.copyfileobj(file, to)

    def upload(self, source: Path, name: str) -> None:
        """Store a file, which appears only once it is whole. In a folder, only we can read it."""
        with self._opened(name) as (store, path):
            if not self.folder:
                store.put_file(str(source), path)
                return
            for parent in reversed(Path(name).parents):
                (self.folder / parent).mkdir(mode=0o700, parents=True, exist_ok=True)
            with source.open("rb") as file, IndexFiles(self.folder).writing(name) as copy:
                shutil.copyfileobj(file, copy)

    def remove(self, name: str) -> None:
        with self._opened(name) as (store, path):
            store.rm_file(path)

    def remove_backup(self, name: str) -> None:
        for file in sorted(self.sizes(name), key=lambda file: file != MANIFEST):
            self.remove(f"{name}/{file}")
        if self.folder:
            shutil.rmtree(self.folder / name, ignore_errors=True)

    @contextmanager
    def _opened(self, name: str) -> Iterator[tuple[Any, str]]:
        with opened(self.url, **self._options) as (store, root):
            yield store, f"{root}/{name}".rstrip("/")
