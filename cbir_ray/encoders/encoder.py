"""An encoder at work: its spec, and a back end for each of its networks."""

import threading
from collections.abc import Callable, Collection, Sequence

import numpy as np
from cachetools import LRUCache, cached

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.backends import Backend, FeatureMaps, Histograms, OnnxRuntime
from cbir_ray.encoders.families import stored_as
from cbir_ray.encoders.geometry import STRIDE
from cbir_ray.encoders.histograms import HISTOGRAMS
from cbir_ray.encoders.spec import EncoderSpec, Network
from cbir_ray.errors import DamagedError

Read = Callable[[str], bytes]
"""Gives the content of an index file."""


class Encoder:
    """Encodes pictures whose sides are multiples of 32. A network is loaded when first needed."""

    def __init__(self, spec: EncoderSpec, read: Read) -> None:
        self.spec, self._read = spec, read

    def encode(
        self, pixels: Pixels, names: Collection[str], *, framed: bool = False
    ) -> FeatureMaps:
        """Return the named feature maps. `Backend.encode` explains `framed`."""
        return self.encode_batch([pixels], names, framed=framed)[0]

    def encode_batch(
        self, batch: Sequence[Pixels], names: Collection[str], *, framed: bool = False
    ) -> list[FeatureMaps]:
        work: list[tuple[Backend, list[str]]] = [
            (Histograms(), [n for n in names if n in HISTOGRAMS])
        ]
        for network in self.spec.networks:
            if own := [output.name for output in network.outputs if output.name in names]:
                work.append((_load(network, self._read), own))
        results = [backend.encode(batch, own, framed=framed) for backend, own in work]
        return [
            {name: values for maps in parts for name, values in maps.items()}
            for parts in zip(*results, strict=True)
        ]


@cached(LRUCache(3), key=lambda network, read: network, lock=threading.Lock())
def _load(network: Network, read: Read) -> Backend:
    graph = read(network.file)
    if stored_as(graph)[1] != network.checksum:
        raise DamagedError("The library's copy of its encoder is damaged: run `cbir-ray check`.")
    return OnnxRuntime(network, graph)


def on_grid(values: Floats, pixels: Pixels) -> Floats:
    """Interpolate a feature map of any stride onto the picture's grid points."""
    for axis in (0, 1):
        have, want = values.shape[axis], pixels.shape[axis] // STRIDE
        if have != want:
            at = np.minimum(np.arange(want, dtype=np.float32) * (have / want), have - 1)
            before = at.astype(np.int64)
            share = np.expand_dims(at % 1, (1 - axis, 2))
            after = values.take(np.minimum(before + 1, have - 1), axis)
            values = values.take(before, axis) * (1 - share) + after * share
    return values
