"""Some of a library's slides: their codes, their maps and their pixels."""

import threading
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cbir_ray.errors import DamagedError, InvalidError, UnavailableError
from cbir_ray.features.recipe import DIMENSIONS, Recipe, recipe
from cbir_ray.models.base import Profile
from cbir_ray.models.search import Missing
from cbir_ray.search.probe import Candidates, Probe, Size
from cbir_ray.search.scope import Scope
from cbir_ray.slides import Mask, Slide, SlidePool, TileCache, still_holds
from cbir_ray.store.files import IndexFiles
from cbir_ray.store.records import SlideRecord, Snapshot

if TYPE_CHECKING:
    from cbir_ray.features.encoders.encoder import Encoder
    from cbir_ray.features.space import Space
    from cbir_ray.search.coarse import CoarseIndex
    from cbir_ray.store.reader import IndexReader


class Shard:
    """Safe in threads. Numba is imported only when a search first needs it."""

    def __init__(self, files: IndexFiles, cache_bytes: int) -> None:
        self.files, self.tiles = files, TileCache(cache_bytes)
        self._slides = SlidePool(self.tiles)
        self._held = Snapshot(-1, None, {})
        self._spaces: Mapping[Profile, str] = {}
        self._searchable = True
        self._coarse: dict[str, tuple[Snapshot, CoarseIndex]] = {}
        self._opened: dict[str, Path] = {}
        self._building = threading.Lock()

    @property
    def revision(self) -> int:
        return self._held.revision

    @property
    def by_key(self) -> Mapping[str, SlideRecord]:
        return self._held.by_key

    def sync(
        self, snapshot: Snapshot, ids: Collection[str] | None = None, *, searchable: bool = True
    ) -> None:
        """Hold these slides of a snapshot, or all of them, and let go of any others."""
        names = snapshot.slides if ids is None else sorted(ids)
        held = Snapshot(snapshot.revision, snapshot.encoder, {n: snapshot.slides[n] for n in names})
        before, self._held, self._spaces = self._held, held, snapshot.spaces
        self._searchable = searchable
        maps = {slide.maps for slide in held.slides.values()}
        gone = [slide for slide in before.slides.values() if searchable and slide.maps not in maps]
        for slide in gone:
            self._slides.drop(self._opened.pop(slide.key, Path(slide.path)))
        if gone and "index" in vars(self):
            self.index.forget()
        self._coarse = {k: v for k, v in self._coarse.items() if k in held.spaces.values()}

    def warm(self) -> None:
        """Load the codes and compile the kernels, so that the first query is as fast as any."""
        for profile, space in self._held.spaces.items() if self._searchable else ():
            vector = np.ones(DIMENSIONS, np.float32)
            self.search(Probe(profile, space, vector, Size(1, 1, None, 1), places=1), Scope())

    def close(self) -> None:
        self._slides.close()

    @cached_property
    def index(self) -> "IndexReader":
        from cbir_ray.store.reader import IndexReader

        return IndexReader(self.files)

    @property
    def encoder(self) -> "Encoder":
        from cbir_ray.features.encoders.encoder import load_encoder

        graph = self._held.graph
        return load_encoder(self.files.path(graph) if graph else None)

    def recipe(self, profile: Profile) -> Recipe:
        return recipe(self._held.encoder or "", profile)

    def space(self, profile: Profile) -> "Space | None":
        name = self._spaces.get(profile)
        return self.index.codebook(name).space if name else None

    def slide(self, record: SlideRecord) -> Slide:
        """Open a slide, unless its file is no longer what was indexed."""
        path = self._opened[record.key] = self.files.slide_path(record.path)
        slide = self._slides.open(path)
        if not still_holds(path, slide.stamp, record.stamp, record.fingerprint):
            raise InvalidError(f"The slide {record.id!r} has changed: index it again.")
        return slide

    def mask(self, record: SlideRecord) -> Mask:
        return self.index.maps(record.maps).mask

    def search(self, probe: Probe, scope: Scope) -> Candidates:
        """Run the coarse and the fine stage. A slide with a damaged index file is named."""
        from cbir_ray.search import fine

        coarse = self._coarse_index(probe)
        if coarse is None:
            return Candidates.joined()
        missing = [why for key, why in coarse.unreadable.items() if scope.allows(key)]
        windows, how = coarse.search(probe, scope), self.recipe(probe.profile)
        readable = np.ones(len(coarse.slides), np.bool_)
        for number in np.unique(windows.slides):
            try:
                self.index.open(coarse.slides[number], how)
            except DamagedError as error:
                readable[number] = False
                missing.append(Missing(reason=str(error), slides=[coarse.slides[number].id]))
        slides, levels, boxes, scores = windows.take(np.flatnonzero(readable[windows.slides]))
        if not len(slides):
            return Candidates.joined()._replace(missing=missing)
        found = fine.refine(self.index, how, probe, coarse.slides, slides, levels, boxes)
        return Candidates([coarse.slides[at].key for at in slides], scores, *found, missing)

    def _coarse_index(self, probe: Probe) -> "CoarseIndex | None":
        from cbir_ray.search.coarse import CoarseIndex

        held, space = self._held, probe.space
        built = self._coarse.get(space)
        if built and built[0] is held:
            return built[1]
        if self._spaces.get(probe.profile, space) != space:
            raise UnavailableError("The index was refitted during the search: try again.")
        slides = [slide for slide in held.slides.values() if slide.space == space]
        with self._building:
            built = self._coarse.get(space)
            if built and built[1].slides == sorted(slides, key=lambda slide: slide.key):
                index = built[1]
            elif slides:
                index = CoarseIndex(self.files, self.index.codebook(space), slides)
            else:
                return None
            self._coarse[space] = held, index
            return index
