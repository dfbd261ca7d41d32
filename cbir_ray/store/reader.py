"""Index files as the objects that they hold, with the most recently used kept open."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.features.basis import Basis
from cbir_ray.features.recipe import CHANNELS, DIMENSIONS, RINGS, Recipe
from cbir_ray.features.space import unit_views
from cbir_ray.store.codes import Codebook
from cbir_ray.store.files import IndexFiles
from cbir_ray.store.ladder import Rung
from cbir_ray.store.leukocytes import Leukocytes
from cbir_ray.store.maps import Maps, read_maps
from cbir_ray.store.packed import read_packed
from cbir_ray.store.records import SlideRecord


class IndexReader:
    """Reads by an index file's name. A name's content never changes, so nothing goes stale."""

    def __init__(self, files: IndexFiles) -> None:
        self.files = files
        # Each mapped file holds a descriptor, and a process may be allowed only 1,024.
        self.maps = lru_cache(200)(lambda name: read_maps(files.path(name)))
        self.codebook = lru_cache(4)(lambda name: Codebook.read(files.path(name)))
        self.basis = lru_cache(256)(self._basis)
        self.lift = lru_cache(1024)(self._lift)
        self._projection = lru_cache(1024)(self._project)

    def forget(self) -> None:
        """Let go of mapped files, so that the disk space of deleted ones is freed."""
        self.maps.cache_clear()

    def open(self, slide: SlideRecord, recipe: Recipe) -> tuple[Maps | Leukocytes, Floats, Floats]:
        """A slide's maps, and the matrix and offset that take its ring means into its space."""
        return self.maps(slide.maps), *self._projection(slide.basis, recipe, slide.space)

    def leukocytes(self, slide: SlideRecord) -> Leukocytes:
        found = self.maps(slide.maps)
        assert isinstance(found, Leukocytes)
        return found

    def vectors(
        self,
        recipe: Recipe,
        records: Sequence[SlideRecord],
        slides: Ints,
        boxes: Doubles,
        levels: Ints,
    ) -> Floats:
        """The vectors of boxes, each on a level of the slide at its position in `records`."""
        order = np.argsort(slides, kind="stable")
        vectors = np.empty((len(boxes), DIMENSIONS), np.float32)
        for part in np.split(order, np.flatnonzero(np.diff(slides[order])) + 1):
            maps, matrix, offset = self.open(records[slides[part[0]]], recipe)
            pooled = maps.pool(boxes[part], levels[part])
            vectors[part] = pooled.reshape(len(part), -1) @ matrix + offset
        return unit_views(vectors)

    def rung_vectors(self, recipe: Recipe, slide: SlideRecord, rung: Rung) -> Floats:
        maps, matrix, offset = self.open(slide, recipe)
        pooled = maps.pool(rung.boxes(maps), np.full(len(rung.corners), rung.level))
        return unit_views(pooled.reshape(len(pooled), -1) @ matrix + offset)

    def _basis(self, name: str, recipe: Recipe) -> Basis:
        """Only what restoring needs, which is a small part of the file."""
        _, arrays = read_packed(self.files.path(name))
        return Basis(recipe, {k: v for k, v in arrays.items() if k.endswith(("mean", "restore"))})

    def _lift(self, basis: str, recipe: Recipe, space: str) -> tuple[Floats, Floats]:
        return self.codebook(space).space.lift(self.basis(basis, recipe))

    def _project(self, basis: str, recipe: Recipe, name: str) -> tuple[Floats, Floats]:
        space, (matrix, offset) = self.codebook(name).space, self.lift(basis, recipe, name)
        combined = matrix @ space.whiten.reshape(RINGS, CHANNELS, -1)
        return np.concatenate(combined), np.tile(offset, RINGS) @ space.whiten - space.origin
