"""Windows as 24-byte FAISS codes, and the space and quantiser that they belong to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Floats, Ints
from cbir_ray.features.recipe import DIMENSIONS
from cbir_ray.features.space import Space
from cbir_ray.store.ladder import Rung
from cbir_ray.store.packed import PackedWriter, read_packed

PARTS, BITS = DIMENSIONS // 3, 4
CODE_BYTES = PARTS * BITS // 8

FLAT_UP_TO = 1_500_000
"""Up to this many windows are all scanned, which takes a few milliseconds."""

_WINDOWS_PER_LIST, _MOST_LISTS = 8000, 1024
_ORDINARY = 1000


@dataclass(frozen=True)
class Codebook:
    """Everything that is refitted from the maps as a library grows, in one index file."""

    space: Space
    centroids: Floats
    """Of the product quantiser."""
    lists: Floats
    """The centre of each inverted list."""
    ordinary: Floats
    """The vectors of some windows picked at random."""
    cells: Ints
    """The size of the library when this was fitted."""

    @classmethod
    def fit(cls, space: Space, vectors: Floats, cells: int, windows: int) -> Self:
        random = np.random.default_rng(0)
        vectors = random.permutation(vectors)
        # k-means needs more distinct points than centres, however few windows there are.
        enough = np.resize(vectors, (max(len(vectors), 64 * 2**BITS), DIMENSIONS))
        enough += random.standard_normal(enough.shape, np.float32) / 1000
        quantiser = faiss.ProductQuantizer(DIMENSIONS, PARTS, BITS)
        quantiser.train(enough)
        lists = np.zeros((1, DIMENSIONS), np.float32)
        if windows > FLAT_UP_TO:
            count = min(windows // _WINDOWS_PER_LIST, _MOST_LISTS, len(enough))
            means = faiss.Kmeans(DIMENSIONS, count, niter=10, spherical=True)
            means.cp.min_points_per_centroid = 1
            means.train(enough)
            lists = np.asarray(means.centroids, np.float32)
        centroids = faiss.vector_to_array(quantiser.centroids)
        return cls(space, centroids, lists, vectors[:_ORDINARY], np.array([cells]))

    @classmethod
    def read(cls, path: Path) -> Self:
        _, arrays = read_packed(path)
        space = Space(**{field.name: arrays.pop(field.name) for field in fields(Space)})
        return cls(space, **arrays)

    def write(self, file: IO[bytes]) -> None:
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        PackedWriter(file).finish({**self.space.arrays(), **own})

    @cached_property
    def quantiser(self) -> Any:
        quantiser = faiss.ProductQuantizer(DIMENSIONS, PARTS, BITS)
        faiss.copy_array_to_vector(self.centroids, quantiser.centroids)
        return quantiser

    def encode(self, vectors: Floats) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
        """Return each vector's code and inverted list."""
        nearest = (vectors @ self.lists.T).argmax(axis=1).astype(np.uint16)
        return self.quantiser.compute_codes(vectors), nearest


class Codes(NamedTuple):
    """One slide's windows, rung after rung."""

    rungs: list[Rung]
    codes: NDArray[np.uint8]
    lists: NDArray[np.uint16]

    @classmethod
    def read(cls, path: Path) -> Self:
        body, arrays = read_packed(path)
        corners = np.split(arrays["corners"], np.cumsum(arrays["rungs"][:, 2]))
        table = arrays["rungs"].tolist()
        rungs = [Rung(row[0], row[1], part) for row, part in zip(table, corners, strict=False)]
        return cls(rungs, body.reshape(-1, CODE_BYTES), arrays["lists"])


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
        "corners": corners.astype(np.min_scalar_type(corners.max())),
        "lists": np.concatenate(lists),
    }
    out.finish(arrays)
