"""Windows as 24-byte FAISS codes, and the space and quantisers that they belong to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.encoders.geometry import APPEARANCE, DIMENSIONS, SHAPE
from cbir_ray.index.ladder import Rung
from cbir_ray.index.packed import PackedWriter, read_packed
from cbir_ray.index.space import PART_DIMENSIONS, Space, unit_views

PARTS, BITS = DIMENSIONS // PART_DIMENSIONS, 4
CODE_BYTES = PARTS * BITS // 8

_SHAPES, _APPEARANCES = 64, 64
_SAMPLES_PER_CENTRE = 40
_MADE_UP = 1000


@dataclass(frozen=True)
class Codebook:
    """Everything that is refitted from the maps as a library grows, in one index file.

    A window belongs to the inverted list of its nearest shape and its nearest appearance, and its
    code holds what those two leave out. Pairing them gives 4,096 lists at the cost of 128.
    """

    space: Space
    shapes: Floats
    appearances: Floats
    shares: Floats
    """The share of all windows that each list holds."""
    centroids: Floats
    """Of the product quantiser."""
    random: Floats
    """Made-up vectors that are spread as the windows' are. Real ones could not leave the site."""
    concentricities: Floats
    """The percentiles, from 0 to 100, of how concentric the library's windows are."""
    points: Ints
    """The size of the library when this was fitted."""

    @classmethod
    def fit(cls, space: Space, vectors: Floats, concentric: Sequence[float], points: int) -> Self:
        import faiss

        random = np.random.default_rng(0)
        vectors = random.permutation(vectors)
        most = 1 + len(vectors) // _SAMPLES_PER_CENTRE
        # k-means needs more distinct points than centres, however few windows there are.
        enough = np.resize(vectors, (max(len(vectors), 64 * 2**BITS), DIMENSIONS))
        enough += random.standard_normal(enough.shape, np.float32) / 1000
        centres = []
        for view, count in ((SHAPE, _SHAPES), (APPEARANCE, _APPEARANCES)):
            means = faiss.Kmeans(view.stop - view.start, min(count, most), niter=10)
            means.cp.min_points_per_centroid = 1
            means.train(np.ascontiguousarray(enough[:, view]))
            centres.append(np.asarray(means.centroids, np.float32))
        shapes, appearances = centres
        lists, rest = _assign(enough, shapes, appearances)
        counts = np.bincount(lists, minlength=len(shapes) * len(appearances)) + np.float32(0.1)
        quantiser = faiss.ProductQuantizer(DIMENSIONS, PARTS, BITS)
        quantiser.train(rest)
        shares = (counts / counts.sum()).astype(np.float32)
        centroids = faiss.vector_to_array(quantiser.centroids)
        noise = random.standard_normal((_MADE_UP, DIMENSIONS), np.float32) * rest.std(axis=0)
        made_up = unit_views((enough - rest)[:_MADE_UP] + noise)
        percentiles = np.percentile(concentric or [0], range(101)).astype(np.float32)
        return cls(
            space, shapes, appearances, shares, centroids, made_up, percentiles, np.array([points])
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        _, arrays = read_packed(path)
        space = Space(**{field.name: arrays.pop(field.name) for field in fields(Space)})
        return cls(space, **arrays)

    def write(self, file: IO[bytes]) -> None:
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        PackedWriter(file).finish({**self.space.arrays(), **own})

    @cached_property
    def chance(self) -> Doubles:
        """The covariance of two random windows' similarity in shape and their similarity in
        appearance."""
        products = self.random[1:] * self.random[:-1]
        return np.cov(products[:, SHAPE].sum(axis=1), products[:, APPEARANCE].sum(axis=1))

    def concentric_rank(self, concentricity: float) -> float:
        """The share of the library's windows that are less concentric than this."""
        return float(np.interp(concentricity, self.concentricities, np.linspace(0, 1, 101)))

    @cached_property
    def _quantiser(self) -> Any:
        import faiss

        quantiser = faiss.ProductQuantizer(DIMENSIONS, PARTS, BITS)
        faiss.copy_array_to_vector(self.centroids, quantiser.centroids)
        return quantiser

    def encode(self, vectors: Floats) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
        """Return each vector's code and inverted list."""
        lists, rest = _assign(vectors, self.shapes, self.appearances)
        return self._quantiser.compute_codes(rest), lists

    def tables(self, probe: Floats) -> tuple[Floats, Floats]:
        """What each list, and each value of each byte of a code, adds to a product with a probe."""
        lists = (self.shapes @ probe[SHAPE])[:, None] + self.appearances @ probe[APPEARANCE]
        parts = self.centroids.reshape(PARTS, 2**BITS, -1) @ probe.reshape(PARTS, -1, 1)
        low, high = parts[0::2, :, 0], parts[1::2, :, 0]
        return lists.ravel(), (high[:, :, None] + low[:, None, :]).reshape(CODE_BYTES, -1)


def _assign(
    vectors: Floats, shapes: Floats, appearances: Floats
) -> tuple[NDArray[np.uint16], Floats]:
    """Each vector's list, and what is left of it without that list's centre."""
    rest, nearest = np.empty_like(vectors), []
    for view, centres in ((SHAPE, shapes), (APPEARANCE, appearances)):
        closeness = vectors[:, view] @ centres.T
        closeness -= np.square(centres).sum(axis=1) / 2
        nearest.append(closeness.argmax(axis=1))
        np.subtract(vectors[:, view], centres[nearest[-1]], out=rest[:, view])
    return (nearest[0] * len(appearances) + nearest[1]).astype(np.uint16), rest


class Codes(NamedTuple):
    """One slide's windows, rung after rung."""

    rungs: Ints
    """The level, the side and the number of windows of each rung."""
    corners: NDArray[np.unsignedinteger[Any]]
    codes: NDArray[np.uint8]
    lists: NDArray[np.uint16]

    @classmethod
    def read(cls, path: Path) -> Self:
        body, arrays = read_packed(path)
        return cls(codes=body.reshape(-1, CODE_BYTES), **arrays)


NO_CODES = Codes(
    np.zeros((0, 3), np.int64),
    np.zeros((0, 2), np.uint16),
    np.zeros((0, CODE_BYTES), np.uint8),
    np.zeros(0, np.uint16),
)


def write_codes(
    file: IO[bytes],
    rungs: list[Rung],
    parts: Iterable[tuple[NDArray[np.uint8], NDArray[np.uint16]]],
) -> None:
    """Write what `Codebook.encode` gave for the rungs' windows, in their order."""
    out, lists = PackedWriter(file), []
    for codes, nearest in parts:
        out.add(codes.tobytes())
        lists.append(nearest)
    corners = np.concatenate([rung.corners for rung in rungs])
    arrays: Mapping[str, NDArray[Any]] = {
        "rungs": np.array([(rung.level, rung.side, len(rung.corners)) for rung in rungs]),
        "corners": corners.astype(np.promote_types(np.uint16, np.min_scalar_type(corners.max()))),
        "lists": np.concatenate(lists),
    }
    out.finish(arrays)
