"""Index files as the objects that they hold, with the most recently used kept open."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from cachetools import LRUCache

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.geometry import CHANNELS, DIMENSIONS, RINGS
from cbir_ray.encoders.spec import Recipe
from cbir_ray.index.basis import Basis
from cbir_ray.index.codes import Codebook
from cbir_ray.index.files import IndexFiles
from cbir_ray.index.ladder import Rung
from cbir_ray.index.maps import Stored, read_maps
from cbir_ray.index.packed import is_mapped, read_packed
from cbir_ray.index.space import over_rings, unit_views

_ROOM, _ROOM_WHEN_MAPPED = 2500, 10
"""A small file is simply held in memory. A mapped one holds a descriptor, of which a process may be
allowed only 1,024, so it takes more of the room."""


class IndexReader:
    """Reads by an index file's name. A name's content never changes, so nothing goes stale."""

    def __init__(self, files: IndexFiles) -> None:
        self.files = files
        self._open = LRUCache[str, tuple[Stored, int]](_ROOM, lambda entry: entry[1])
        self._lock = threading.Lock()
        self.codebook = lru_cache(4)(lambda name: Codebook.read(files.path(name)))
        self.basis = lru_cache(256)(self._basis)
        self.lift = lru_cache(1024)(self._lift)
        self._projection = lru_cache(1024)(self._project)

    def maps(self, name: str) -> Stored:
        with self._lock:
            entry = self._open.get(name)
        if entry is None:
            path = self.files.path(name)
            entry = read_maps(path), _ROOM_WHEN_MAPPED if is_mapped(path) else 1
            with self._lock:
                self._open[name] = entry
        return entry[0]

    def forget(self) -> None:
        """Let go of mapped files, so that the disk space of deleted ones is freed."""
        with self._lock:
            self._open.clear()

    def open(self, slide: SlideRecord, recipe: Recipe) -> tuple[Stored, Floats, Floats]:
        """A slide's maps, and the matrix and offset that take its ring means into its space."""
        return self.maps(slide.maps), *self._projection(slide.basis, recipe, slide.space)

    def measure(
        self,
        recipe: Recipe,
        records: Sequence[SlideRecord],
        slides: Ints,
        boxes: Doubles,
        levels: Ints,
        *,
        with_unwhitened: bool = False,
    ) -> tuple[Floats, Floats]:
        """The vectors and unwhitened points of boxes, each on a level of a slide among
        `records`."""
        order = np.argsort(slides, kind="stable")
        boxes, levels, slides = boxes[order], levels[order], slides[order]
        starts = [0, *(np.flatnonzero(np.diff(slides)) + 1).tolist()]
        runs = zip(slides[starts].tolist(), starts, [*starts[1:], len(slides)], strict=True)
        # Small images share a basis, and are then projected together.
        by_basis: dict[str | None, list[tuple[SlideRecord, slice]]] = {}
        for number, start, end in runs:
            slide = records[number]
            by_basis.setdefault(slide.basis, []).append((slide, slice(start, end)))
        vectors = np.empty((len(boxes), DIMENSIONS), np.float32)
        unwhitened = np.empty((len(boxes) if with_unwhitened else 0, CHANNELS), np.float32)
        for basis, parts in by_basis.items():
            pooled = np.concatenate(
                [self.maps(s.maps).pool(boxes[at], levels[at]) for s, at in parts]
            )
            rows, space = np.concatenate([order[at] for _, at in parts]), parts[0][0].space
            matrix, offset = self._projection(basis, recipe, space)
            vectors[rows] = pooled.reshape(len(rows), -1) @ matrix + offset
            if with_unwhitened:
                lift, shift = self.lift(basis, recipe, space)
                unwhitened[rows] = (over_rings(pooled) @ lift + shift) * self.codebook(
                    space
                ).space.gauge
        return unit_views(vectors), unwhitened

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
