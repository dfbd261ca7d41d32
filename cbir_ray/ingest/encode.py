"""Encoding one batch: masks, then a basis from a few patches, then every block."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from cbir_ray.arrays import Doubles, Floats, Pixels
from cbir_ray.backend.batch import Batch, Encoded, Order, Progress, failure
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders import nuisance
from cbir_ray.encoders.encoder import load_encoder
from cbir_ray.encoders.recipe import SMALLEST, TYPICAL_CELLS, recipe
from cbir_ray.errors import CbirError, InvalidError, NotFoundError, TooLargeError
from cbir_ray.index.basis import Basis
from cbir_ray.index.description import parts_of_image, rings_of, surrounded
from cbir_ray.index.files import IndexFiles, new_name
from cbir_ray.index.ladder import level_scales, rungs
from cbir_ray.index.leukocytes import boxes_of, write_leukocytes
from cbir_ray.index.maps import MapsWriter, read_maps
from cbir_ray.index.packed import PackedWriter
from cbir_ray.ingest.blocks import MARGIN, Block, blocks_of, read_leukocyte, read_mirrored
from cbir_ray.models.slides import Failure
from cbir_ray.slides import Mask, Slide, SlidePool, TileCache, tissue_mask
from cbir_ray.slides.leukocytes import find_leukocytes
from cbir_ray.slides.reader import READER_VERSION
from cbir_ray.threads import in_order

T = TypeVar("T")
R = TypeVar("R")

_CACHE_BYTES = 256 * 2**20
_FEWEST_PATCHES, _MOST_PATCHES = 8, 64
_MOST_ENLARGEMENT = 16


class _Survey(NamedTuple):
    order: Order
    mpp: float | None
    scales: list[float]
    packed_mask: bytes
    """Packed, because a batch's masks wait together."""
    patches: float
    """How many patches would cover the mask."""
    leukocytes: Doubles
    """In blood, the centre and side of each one's window."""


class Encoding:
    def __init__(self, batch: Batch, files: IndexFiles, progress: Progress, threads: int) -> None:
        self._batch, self._files, self._progress, self._threads = batch, files, progress, threads
        self._profile = batch.sources[0].profile
        self._recipe = recipe(batch.encoder, self._profile)
        self._encoder = load_encoder(files.path(batch.graph) if batch.graph else None)
        self._slides = SlidePool(TileCache(_CACHE_BYTES))
        self._failures: dict[str, Failure] = {}
        self._done: dict[str, float] = {}

    def run(self) -> Encoded:
        try:
            with threadpool_limits(1):
                surveys = self._each(
                    self._survey, [(order, order) for order in self._batch.sources]
                )
                basis, name = self._fit_basis([survey for survey in surveys if survey.patches])
                work = [(s.order, s) for s in surveys if s.order.path not in self._failures]
                slides = self._each(lambda survey: self._encode(survey, basis, name), work)
        finally:
            self._slides.close()
        return Encoded(slides, list(self._failures.values()))

    def _each(self, function: Callable[[T], R], work: Sequence[tuple[Order, T]]) -> list[R]:
        """Run side by side. What is wrong with one slide fails that slide, and not the batch."""

        def guarded(item: tuple[Order, T]) -> list[R]:
            order, argument = item
            self._progress(sum(self._done.values()) / len(self._batch.sources), order.id)
            try:
                return [function(argument)]
            except (InvalidError, NotFoundError, TooLargeError) as error:
                self._fail(order, error)
                return []

        self._done = {order.path: self._done.get(order.path, 0) for order in self._batch.sources}
        threads = max(1, min(self._threads, len(work)))
        return [result for results in in_order(guarded, work, threads) for result in results]

    def _fail(self, order: Order, error: CbirError) -> None:
        self._failures[order.path] = failure(order.path, error)

    def _open(self, order: Order) -> Slide:
        return self._slides.open(self._files.slide_path(order.path))

    def _survey(self, order: Order) -> _Survey:
        slide = self._open(order)
        mpp = order.given_mpp or slide.mpp
        scales = level_scales(slide.width, slide.height, mpp, order.profile, order.given_smallest)
        if scales[0] < 1 / _MOST_ENLARGEMENT:
            raise InvalidError(f"{order.id} has too few pixels for so small a window.")
        if order.profile == "blood":
            mask, leukocytes = find_leukocytes(slide, mpp, scales[0] * SMALLEST)
            return _Survey(order, mpp, scales, mask.to_bytes(), len(leukocytes), leukocytes)
        mask = tissue_mask(slide, mpp)
        patches = mask.area / (scales[0] * nuisance.PATCH) ** 2
        return _Survey(order, mpp, scales, mask.to_bytes(), patches, np.zeros((0, 3)))

    def _fit_basis(self, surveys: list[_Survey]) -> tuple[Basis | None, str | None]:
        total = sum(survey.patches for survey in surveys)
        count = int(np.clip(2 * total, _FEWEST_PATCHES, _MOST_PATCHES))
        shares = np.bincount(np.arange(count) * len(surveys) // count).tolist() if surveys else []
        work = [(s.order, (s, n)) for s, n in zip(surveys, shares, strict=False) if n]
        patches = [p for some in self._each(lambda job: self._patches(*job), work) for p in some]
        if not patches:
            rest = [survey for survey in surveys if survey.order.path not in self._failures]
            return self._fit_basis(rest) if rest else (None, None)
        samples, moves = zip(
            *in_order(self._sample, enumerate(patches), self._threads), strict=True
        )
        basis, name = Basis.fit(self._recipe, samples, moves), new_name("bases")
        with self._files.writing(name) as file:
            PackedWriter(file).finish(basis.arrays)
        return basis, name

    def _patches(self, survey: _Survey, count: int) -> list[Pixels]:
        """Read patches centred on the mask, from the two finest levels, where most windows are."""
        slide, mask = self._open(survey.order), Mask.from_bytes(survey.packed_mask)
        random = np.random.default_rng(int(survey.order.fingerprint[:8], 16))
        if len(survey.leukocytes):
            # Large cells are likelier, since platelets and specks are not what is searched for.
            areas = survey.leukocytes[:, 2] ** 2
            windows = random.choice(survey.leukocytes, count, p=areas / areas.sum())
            return [surrounded(read_leukocyte(slide, window)) for window in windows]
        cells = random.choice(np.flatnonzero(mask.cells), count)
        centres = (np.column_stack(np.unravel_index(cells, mask.cells.shape)) + 0.5) * mask.step
        scales = random.choice(survey.scales[:2] + survey.scales[:1], count).tolist()
        side = nuisance.PATCH
        return [
            read_mirrored(slide, s, int(x / s) - side // 2, int(y / s) - side // 2, side, side)
            for (y, x), s in zip(centres, scales, strict=True)
        ]

    def _sample(self, job: tuple[int, Pixels]) -> tuple[dict[str, Floats], dict[str, Floats]]:
        seed, patch = job
        maps = self._encoder.encode(patch, self._recipe.names)
        return maps, nuisance.disturbances(self._encoder, self._recipe, patch, maps, seed)

    def _encode(self, survey: _Survey, basis: Basis | None, basis_name: str | None) -> SlideRecord:
        order, name = survey.order, new_name("maps")
        slide = self._open(order)
        slide.probe_tiles()
        with self._files.writing(name) as file:
            write = self._write_leukocytes if self._profile == "blood" else self._write_maps
            cells = write(file, survey, slide, basis)
        windows = sum(len(rung.corners) for rung in rungs(read_maps(self._files.path(name))))
        return SlideRecord(
            **{field: value for field, value in order._asdict().items() if field != "named"},
            key="",
            width=slide.width,
            height=slide.height,
            bounds=slide.bounds,
            mpp=survey.mpp,
            scales=survey.scales,
            maps=name,
            basis=basis_name if windows else None,
            cells=cells,
            windows=windows,
            damaged_tiles=slide.damaged_tiles,
            reader_version=READER_VERSION,
        )

    def _write_maps(
        self, file: IO[bytes], survey: _Survey, slide: Slide, basis: Basis | None
    ) -> int:
        def cells_of(block: Block) -> NDArray[np.uint8]:
            assert basis
            pixels = block.read(slide)
            maps = self._encoder.encode(pixels, self._recipe.names, framed=True)
            return basis.pack(maps, pixels)[MARGIN:-MARGIN, MARGIN:-MARGIN]

        mask = Mask.from_bytes(survey.packed_mask)
        writer = MapsWriter(file, slide.width, slide.height, survey.scales)
        blocks = list(blocks_of(slide, mask, survey.scales)) if basis else []
        for block, cells in zip(blocks, self._reported(survey, cells_of, blocks), strict=True):
            writer.add(block.level, block.column, block.row, cells, block.wanted)
        writer.finish(mask)
        return writer.cells

    def _write_leukocytes(
        self, file: IO[bytes], survey: _Survey, slide: Slide, basis: Basis | None
    ) -> int:
        def rings(window: Doubles) -> Floats:
            assert basis
            pixels, cells = read_leukocyte(slide, window), TYPICAL_CELLS["blood"]
            return basis.reduce(
                rings_of(parts_of_image(self._encoder, self._recipe, pixels, cells))
            )

        boxes = boxes_of(survey.leukocytes, slide.width, slide.height)
        encoded = self._reported(survey, rings, list(survey.leukocytes))
        write_leukocytes(file, Mask.from_bytes(survey.packed_mask), survey.scales, boxes, encoded)
        return len(boxes)

    def _reported(
        self, survey: _Survey, function: Callable[[T], R], work: Sequence[T]
    ) -> Iterator[R]:
        """Work through the pieces of one slide side by side, and tell how far that has come."""
        threads = max(1, self._threads // len(self._batch.sources))
        for done, result in enumerate(in_order(function, work, threads), start=1):
            yield result
            self._done[survey.order.path] = done / len(work)
            self._progress(sum(self._done.values()) / len(self._done), survey.order.id)


def encode_batch(batch: Batch, files: IndexFiles, progress: Progress, threads: int) -> Encoded:
    """Write the maps and the basis of a batch. A slide that cannot be read fails alone."""
    return Encoding(batch, files, progress, threads).run()
