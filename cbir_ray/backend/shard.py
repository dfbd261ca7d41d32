"""Some of a library's slides: their codes, their maps and their pixels."""

import threading
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.encoders.spec import Recipe
from cbir_ray.errors import InvalidError, UnavailableError, about_slide
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.base import Profile
from cbir_ray.slides import Mask, Slide, SlidePool, TileCache, still_holds

if TYPE_CHECKING:
    from cbir_ray.encoders.encoder import Encoder
    from cbir_ray.index.reader import IndexReader
    from cbir_ray.index.space import Space
    from cbir_ray.index.windows import WindowIndex


class Shard:
    """Safe in threads. Numba is imported only when a search first needs it."""

    def __init__(self, files: IndexFiles, cache_bytes: int) -> None:
        self.files, self.tiles = files, TileCache(cache_bytes)
        self._slides = SlidePool(self.tiles)
        self._held = Snapshot(-1, None, {})
        self._spaces: Mapping[Profile, str] = {}
        self._searchable = True
        self._coarse: dict[str, tuple[Snapshot, WindowIndex]] = {}
        self._opened: dict[str, Path] = {}
        self._building = threading.Lock()

    @property
    def revision(self) -> int:
        return self._held.revision

    @property
    def by_key(self) -> Mapping[str, SlideRecord]:
        return self._held.by_key

    @property
    def searchable_spaces(self) -> Mapping[Profile, str]:
        return self._held.spaces if self._searchable else {}

    def sync(
        self, snapshot: Snapshot, ids: Collection[str] | None = None, *, searchable: bool = True
    ) -> None:
        """Hold these slides of a snapshot, or all of them, and let go of any others."""
        names = snapshot.slides if ids is None else sorted(ids)
        held = Snapshot(snapshot.revision, snapshot.spec, {n: snapshot.slides[n] for n in names})
        before, self._held, self._spaces = self._held, held, snapshot.spaces
        self._searchable = searchable
        maps = {slide.maps for slide in held.slides.values()}
        gone = [slide for slide in before.slides.values() if searchable and slide.maps not in maps]
        for slide in gone:
            self._slides.drop(self._opened.pop(slide.key, Path(slide.path)))
        if gone and "index" in vars(self):
            self.index.forget()
        self._coarse = {k: v for k, v in self._coarse.items() if k in held.spaces.values()}

    def close(self) -> None:
        self._slides.close()

    @cached_property
    def index(self) -> "IndexReader":
        from cbir_ray.index.reader import IndexReader

        return IndexReader(self.files)

    @property
    def encoder(self) -> "Encoder":
        from cbir_ray.encoders.encoder import Encoder

        assert self._held.spec, "a library with slides has an encoder"
        return Encoder(self._held.spec, self.files.read)

    def recipe(self, profile: Profile) -> Recipe:
        return self._held.recipe(profile)

    def space(self, profile: Profile) -> "Space | None":
        name = self._spaces.get(profile)
        return self.index.codebook(name).space if name else None

    def slide(self, record: SlideRecord) -> Slide:
        """Open a slide, unless its file is no longer what was indexed."""
        with about_slide(record.id):
            path = self._opened[record.key] = self.files.slide_path(record.path)
            slide = self._slides.open(path)
            unchanged = still_holds(path, slide.stamp, record.stamp, record.fingerprint)
        slide.id = record.id
        if not unchanged:
            raise InvalidError(f"The slide {record.id!r} has changed: index it again.")
        return slide

    def mask(self, record: SlideRecord) -> Mask:
        return self.index.maps(record.maps).mask

    def windows(self, profile: Profile, space: str) -> "WindowIndex | None":
        """The codes of this shard's slides in a space, if it has any."""
        from cbir_ray.index.windows import WindowIndex

        held = self._held
        built = self._coarse.get(space)
        if built and built[0] is held:
            return built[1]
        if self._spaces.get(profile, space) != space:
            raise UnavailableError("The index was refitted during the search: try again.")
        slides = [slide for slide in held.slides.values() if slide.space == space]
        with self._building:
            built = self._coarse.get(space)
            if built and built[1].slides == sorted(slides, key=lambda slide: slide.key):
                index = built[1]
            elif slides:
                index = WindowIndex(self.files, self.index.codebook(space), slides)
            else:
                return None
            self._coarse[space] = held, index
            return index
