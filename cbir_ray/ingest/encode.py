"""Encoding one batch: a survey of each slide, then a basis from a few patches, then all of it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from cbir_ray.arrays import Pixels
from cbir_ray.backend.batch import Batch, Encoded, Order, Progress, failure
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders import nuisance
from cbir_ray.encoders.backends import FeatureMaps
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.errors import InvalidError, NotFoundError, TooLargeError
from cbir_ray.index.basis import Basis
from cbir_ray.index.files import IndexFiles, new_name
from cbir_ray.index.ladder import level_scales, rungs
from cbir_ray.index.maps import read_maps
from cbir_ray.index.packed import PackedWriter
from cbir_ray.models.slides import Failure
from cbir_ray.profiles import profile_named
from cbir_ray.profiles.protocol import Survey
from cbir_ray.slides import Slide, SlidePool, TileCache
from cbir_ray.slides.outline import outline_mask
from cbir_ray.slides.reader import READER_VERSION
from cbir_ray.threads import in_order

T = TypeVar("T")
R = TypeVar("R")

_CACHE_BYTES = 256 * 2**20
_FEWEST_PATCHES = 8
_MOST_ENLARGEMENT = 16


class _Surveyed(NamedTuple):
    order: Order
    survey: Survey


def encode_batch(batch: Batch, files: IndexFiles, progress: Progress, threads: int) -> Encoded:
    """Write the maps and the basis of a batch. A slide that cannot be read fails alone."""
    return Encoding(batch, files, progress, threads).run()


class Encoding:
    def __init__(self, batch: Batch, files: IndexFiles, progress: Progress, threads: int) -> None:
        self._batch, self._files, self._progress, self._threads = batch, files, progress, threads
        self._profile = profile_named(batch.sources[0].profile)
        self._recipe = batch.spec.recipe(batch.sources[0].profile)
        self._encoder = Encoder(batch.spec, files.read)
        self._slides = SlidePool(TileCache(_CACHE_BYTES))
        self._failures: dict[str, Failure] = {}
        self._done = {order.path: 0.0 for order in batch.sources}

    def run(self) -> Encoded:
        try:
            with threadpool_limits(1):
                found = self._each(self._survey, [(order, order) for order in self._batch.sources])
                basis, name = self._store_basis([each for each in found if each.survey.patches])
                work = [(s.order, s) for s in found if s.order.path not in self._failures]
                slides = self._each(lambda each: self._encode(each, basis, name), work)
        finally:
            self._slides.close()
        return Encoded(slides, list(self._failures.values()))

    def _each(self, function: Callable[[T], R], work: Sequence[tuple[Order, T]]) -> list[R]:
        """Run side by side. What is wrong with one slide fails that slide, and not the batch."""

        def guarded(item: tuple[Order, T]) -> list[R]:
            order, argument = item
            self._report(order)
            try:
                return [function(argument)]
            except (InvalidError, NotFoundError, TooLargeError) as error:
                self._failures[order.path] = failure(order.path, error)
                return []

        threads = max(1, min(self._threads, len(work)))
        return [result for results in in_order(guarded, work, threads) for result in results]

    def _report(self, order: Order) -> None:
        self._progress(sum(self._done.values()) / len(self._done), order.id)

    def _open(self, order: Order) -> Slide:
        return self._slides.open(self._files.slide_path(order.path))

    def _survey(self, order: Order) -> _Surveyed:
        slide, tuning = self._open(order), self._profile.tuning
        mpp = order.given_mpp or slide.mpp
        size = slide.width, slide.height
        scales = level_scales(size, mpp, order.given_smallest, tuning, self._batch.spec.mpp)
        if scales[0] < 1 / _MOST_ENLARGEMENT:
            raise InvalidError(f"{order.id} has too few pixels for so small a window.")
        outline = outline_mask(order.shapes, slide, mpp) if order.shapes else None
        return _Surveyed(order, self._profile.survey(slide, mpp, scales, outline))

    def _store_basis(self, found: list[_Surveyed]) -> tuple[Basis | None, str | None]:
        basis = Basis.fixed(self._recipe) if self._recipe.reduced else self._fit_basis(found)
        if not found or basis is None:
            return None, None
        name = new_name("bases")
        with self._files.writing(name) as file:
            PackedWriter(file).finish(basis.arrays)
        return basis, name

    def _fit_basis(self, found: list[_Surveyed]) -> Basis | None:
        total = sum(each.survey.patches for each in found)
        count = int(np.clip(2 * total, _FEWEST_PATCHES, self._profile.tuning.basis_patches))
        shares = np.bincount(np.arange(count) * len(found) // count).tolist() if found else []
        work = [(s.order, (s, n)) for s, n in zip(found, shares, strict=False) if n]
        patches = [p for some in self._each(lambda job: self._patches(*job), work) for p in some]
        if not patches:
            rest = [each for each in found if each.order.path not in self._failures]
            return self._fit_basis(rest) if rest else None
        samples, moves = zip(
            *in_order(self._sample, enumerate(patches), self._threads), strict=True
        )
        return Basis.fit(self._recipe, samples, moves)

    def _patches(self, each: _Surveyed, count: int) -> list[Pixels]:
        random = np.random.default_rng(int(each.order.fingerprint[:8], 16))
        return self._profile.patches(self._open(each.order), each.survey, count, random)

    def _sample(self, job: tuple[int, Pixels]) -> tuple[FeatureMaps, FeatureMaps]:
        seed, patch = job
        maps, restain = (
            self._encoder.encode(patch, self._recipe.names),
            self._profile.tuning.restain,
        )
        return maps, nuisance.disturbances(self._encoder, patch, maps, seed, restain=restain)

    def _encode(self, each: _Surveyed, basis: Basis | None, basis_name: str | None) -> SlideRecord:
        order, name = each.order, new_name("maps")
        slide, spread = self._open(order), partial(self._spread, order)
        slide.probe_tiles()
        with self._files.writing(name) as file:
            points = self._profile.write(file, slide, each.survey, self._encoder, basis, spread)
        windows = sum(len(rung.corners) for rung in rungs(read_maps(self._files.path(name))))
        return SlideRecord(
            **{k: v for k, v in order._asdict().items() if k not in ("named", "shapes")},
            key="",
            width=slide.width,
            height=slide.height,
            bounds=slide.bounds,
            mpp=each.survey.mpp,
            scales=each.survey.scales,
            maps=name,
            basis=basis_name if windows else None,
            points=points,
            windows=windows,
            damaged_tiles=slide.damaged_tiles,
            reader_version=READER_VERSION,
        )

    def _spread(self, order: Order, function: Callable[[T], R], work: Sequence[T]) -> Iterator[R]:
        """Work through the pieces of one slide side by side, and tell how far that has come."""
        threads = max(1, self._threads // len(self._batch.sources))
        for done, result in enumerate(in_order(function, work, threads), start=1):
            yield result
            self._done[order.path] = done / len(work)
            self._report(order)
