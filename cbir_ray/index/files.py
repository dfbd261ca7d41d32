"""The folder of index files. Each is written once, under a new name, and never changed."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from cbir_ray.errors import UnavailableError


def new_name(kind: str) -> str:
    return f"{kind}/{secrets.token_hex(8)}"


class IndexFiles:
    """Index files on a local or shared disk, by names such as `maps/3f9c…`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def of_library(library: Path) -> "IndexFiles":
        return IndexFiles(library / "index")

    def path(self, name: str) -> Path:
        """Where a file can be read on this machine."""
        return self.folder / name

    def read(self, name: str) -> bytes:
        """A file's content. One that is missing is empty, which no checksum will pass."""
        path = self.path(name)
        return path.read_bytes() if path.exists() else b""

    def slide_path(self, path: str) -> Path:
        """Where a slide, by its path in the catalog, can be read on this machine."""
        return Path(path)

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """Write a file that appears under its name only once all of it is on disk."""
        path = self.folder / name
        partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(partial, "xb", opener=lambda to, how: os.open(to, how, 0o600)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
            # Or a power cut could undo the rename after the catalog has named the file.
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise UnavailableError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        finally:
            partial.unlink(missing_ok=True)

    def tidy(self) -> None:
        """Drop this machine's copies of what has left the library. The originals have none."""

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def sweep(self, kind: str, keep: Collection[str]) -> None:
        """Remove the files of one kind that nothing refers to. Hold the library's write lock."""
        for path in self.folder.glob(f"{kind}/*"):
            if f"{kind}/{path.name}" not in keep:
                path.unlink(missing_ok=True)
