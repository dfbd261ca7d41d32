"""Slides that lie in S3. Readers need files, so each is copied into the library's folder."""

import os
import posixpath
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from cbir_ray.errors import CbirError, ForbiddenError, NotFoundError, UnavailableError
from cbir_ray.models.slides import S3
from cbir_ray.slides.hamamatsu import files_to_read, images_of, is_hamamatsu
from cbir_ray.slides.identity import is_dicom, is_visible, may_be_dicom
from cbir_ray.slides.listing import is_store, slides_among

_FOLDER = ".buckets"
"""Hidden, so that a search of the folder round a library does not take the copies for slides."""


class _Object(NamedTuple):
    key: str
    size: int
    modified: int

    def is_at(self, copy: Path) -> bool:
        """Whether a file is an up-to-date copy. Its name may be one that no file can have."""
        with suppress(OSError):
            return (copy.stat().st_size, copy.stat().st_mtime) == (self.size, self.modified)
        return False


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
        self.held_back: set[Path] = set()
        """The paths of slides that `fetch` could not bring whole, and of their files."""

    def path_of(self, name: str | Path) -> Path:
        """Where the copy of a URL belongs. A path is itself."""
        return self._folder / _key(str(name)) if str(name).startswith(S3) else Path(name)

    def name_of(self, path: Path) -> str:
        """The URL that a copy is of. Any other path is itself."""
        return str(path).replace(f"{self._folder}/", S3, 1)

    def fetch(self, path: Path) -> list[tuple[Path, CbirError]]:
        """If a path is that of a copy, bring the slide, or a folder's slides, up to date.

        Return the objects that could not be fetched. Each holds back only its own slide.
        """
        if not self._is_copy(path):
            return []
        path = Path(os.path.normpath(path))
        found = self._list(path)
        if path not in found:
            slides = slides_among(found, path)
        elif path.suffix.lower() == ".mrxs":
            slides = {path: [path, *(parts := self._list(path.with_suffix(""), needed=False))]}
            found |= parts
        elif is_hamamatsu(path):
            slides, found = {path: [path]}, self._list(path.parent, depth=1)
        elif may_be_dicom(path) and self._is_dicom(found[path]):
            found = self._list(path.parent, depth=1)
            slides = {path.parent: list(filter(may_be_dicom, filter(is_visible, found)))}
        else:
            slides = {path: [path]}
        failures = (self._fetch_slide(slide, files, found) for slide, files in slides.items())
        return [failure for failure in failures if failure]

    def fetch_files(self, path: Path, suffixes: tuple[str, ...]) -> None:
        """Bring up to date a file that is no slide, or those of a folder with these endings."""
        if self._is_copy(path):
            path = Path(os.path.normpath(path))
            for file, listed in self._list(path, depth=1).items():
                if file == path or file.name.lower().endswith(suffixes):
                    self._copy(file, listed)

    def discard(self, path: Path) -> None:
        """If a slide is a copy, delete it."""
        with suppress(CbirError, OSError):
            for file in files_to_read(path) if self._key_of(path) else ():
                file.unlink(missing_ok=True)

    def _is_copy(self, path: Path) -> bool:
        if path == self._folder:
            raise NotFoundError(f"{S3} names no bucket.")
        return bool(self._key_of(path))

    def _key_of(self, path: Path) -> str | None:
        path = Path(os.path.normpath(path))
        return str(path.relative_to(self._folder)) if self._folder in path.parents else None

    def _list(
        self, path: Path, depth: int | None = None, *, needed: bool = True
    ) -> dict[Path, _Object]:
        """List the objects at or under a copy's path, by where their own copies belong."""
        key = str(self._key_of(path))
        if self._roots is not None and not is_under(S3 + key, self._roots):
            raise ForbiddenError(
                f"{S3}{key} is outside the slide folders that the server was given."
            )
        with opened(S3 + key) as (store, _):
            listing = store.find(key, maxdepth=depth, detail=True)
        # A key may be any text: one that no path spells must not be written elsewhere.
        found = {
            self._folder / name: _Object(name, it["size"], int(it["LastModified"].timestamp()))
            for name, it in listing.items()
            if _key(name) == name
        }
        if needed and not found:
            raise NotFoundError(f"There is nothing at {S3}{key}.")
        return found

    def _fetch_slide(
        self, slide: Path, files: list[Path], found: dict[Path, _Object]
    ) -> tuple[Path, CbirError] | None:
        dicom, file = slide not in found and not is_store(slide, found), slide
        try:
            for file in files:
                if not dicom or self._is_dicom(found[file]):
                    self._copy(file, found[file])
            for file in images_of(slide):
                if file in found:
                    self._copy(file, found[file])
        except CbirError as error:
            # Part of a slide may open as if it were whole, with blank tiles or a level less.
            self.held_back.update([slide, *files])
            return file, error
        return None

    def _is_dicom(self, listed: _Object) -> bool:
        def start(count: int) -> bytes:
            if listed.size < count:
                return b""
            self._announce(posixpath.basename(listed.key))
            with opened(S3 + listed.key) as (store, _):
                return bytes(store.cat_file(listed.key, start=0, end=count))

        copy = self._folder / listed.key
        return is_dicom(copy, None if listed.is_at(copy) else start)

    def _copy(self, copy: Path, listed: _Object) -> None:
        if listed.is_at(copy):
            return
        self._announce(copy.name)
        partial = copy.with_name(f".{secrets.token_hex(4)}.partial")
        with opened(S3 + listed.key) as (store, _):
            try:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                copy.parent.mkdir(parents=True, exist_ok=True)
                store.get_file(listed.key, str(partial))
                os.utime(partial, (listed.modified, listed.modified))
                partial.replace(copy)
            finally:
                partial.unlink(missing_ok=True)


def _key(url: str) -> str:
    """Resolve dots and doubled slashes, so that a key never leads out of the folder of copies."""
    return posixpath.normpath("/" + url.removeprefix(S3).lstrip("/"))[1:]
