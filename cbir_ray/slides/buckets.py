"""Slides that lie in S3. Readers need files, so each is copied into the library's folder."""

import os
import posixpath
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cbir_ray.errors import CbirError, ForbiddenError, NotFoundError, UnavailableError
from cbir_ray.models.slides import S3
from cbir_ray.slides.identity import files_of

_FOLDER = ".buckets"
"""Hidden, so that a search of the folder round a library does not take the copies for slides."""
_WITH_SIBLINGS = {".dcm", ".dicom", ".vms", ".vmu"}


@contextmanager
def opened(url: str, **options: Any) -> Iterator[tuple[Any, str]]:
    """Give a URL's file system and its path there, and turn their failures into our error."""
    import fsspec

    # Without credentials, the S3 client would otherwise ask a cloud's metadata address for some.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    try:
        yield fsspec.url_to_fs(url, use_listings_cache=False, **options)
    except CbirError:
        raise
    except Exception as error:  # Each of fsspec's clients has errors of its own.
        cause = str(error).rstrip(".")
        raise UnavailableError(f"Cannot use the storage {url}: {cause}.") from None


def is_under(url: str, roots: Sequence[str | Path]) -> bool:
    """Whether an `s3://` URL lies inside one of those among `roots`."""
    urls = [root for root in map(str, roots) if root.startswith(S3)]
    return any(Path(_key(url)).is_relative_to(_key(root)) for root in urls)


class Buckets:
    """A library's copies, laid out as `bucket/key`.

    Given `roots`, only what lies under the URLs among them is fetched. `announce` is told each
    file's name first, and may raise to stop the copying.
    """

    def __init__(
        self,
        library: Path,
        roots: Sequence[str | Path] | None = None,
        announce: Callable[[str], None] = lambda name: None,
    ) -> None:
        self._folder = Path(os.path.realpath(library), _FOLDER)
        self._roots, self._announce = roots, announce

    def path_of(self, name: str | Path) -> Path:
        """Where the copy of a URL belongs. A path is itself."""
        return self._folder / _key(str(name)) if str(name).startswith(S3) else Path(name)

    def name_of(self, path: Path) -> str:
        """The URL that a copy is of. Any other path is itself."""
        return str(path).replace(f"{self._folder}/", S3, 1)

    def fetch(self, path: Path) -> None:
        """If a path is that of a copy, bring the slide, manifest or folder there up to date."""
        if path == self._folder:
            raise NotFoundError(f"{S3} names no bucket.")
        if not (key := self._key_of(path)):
            return
        suffix = path.suffix.lower()
        if suffix in _WITH_SIBLINGS:
            self._fetch(posixpath.dirname(key), depth=1)
        elif suffix == ".mrxs":
            self._fetch(key[: -len(suffix)])
        if not self._fetch(key):
            raise NotFoundError(f"There is nothing at {S3}{key}.")

    def discard(self, path: Path) -> None:
        """If a slide is a copy, delete it."""
        with suppress(CbirError, OSError):
            for file in files_of(path) if self._key_of(path) else ():
                file.unlink(missing_ok=True)

    def _key_of(self, path: Path) -> str | None:
        path = Path(os.path.normpath(path))
        return str(path.relative_to(self._folder)) if self._folder in path.parents else None

    def _fetch(self, key: str, depth: int | None = None) -> bool:
        if self._roots is not None and not is_under(S3 + key, self._roots):
            raise ForbiddenError(
                f"{S3}{key} is outside the slide folders that the server was given."
            )
        with opened(S3 + key) as (store, _):
            found = store.find(key, maxdepth=depth, detail=True)
        # A key may be any text: one that no path spells must not be written elsewhere.
        files = {name: about for name, about in found.items() if _key(name) == name}
        for name, about in files.items():
            self._copy(name, about["size"], int(about["LastModified"].timestamp()))
        return bool(files)

    def _copy(self, key: str, size: int, modified: int) -> None:
        copy = self._folder / key
        if copy.is_file() and (copy.stat().st_size, copy.stat().st_mtime) == (size, modified):
            return
        self._announce(copy.name)
        partial = copy.with_name(f".{secrets.token_hex(4)}.partial")
        with opened(S3 + key) as (store, _):
            try:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                copy.parent.mkdir(parents=True, exist_ok=True)
                store.get_file(key, str(partial))
                os.utime(partial, (modified, modified))
                partial.replace(copy)
            finally:
                partial.unlink(missing_ok=True)


def _key(url: str) -> str:
    """Resolve dots and doubled slashes, so that a key never leads out of the folder of copies."""
    return posixpath.normpath("/" + url.removeprefix(S3).lstrip("/"))[1:]
