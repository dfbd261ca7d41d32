"""Back ends, which have one job: to turn a batch of pictures into feature maps."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

import numba
import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.histograms import HISTOGRAMS
from cbir_ray.encoders.spec import Network
from cbir_ray.errors import UnsupportedError

FeatureMaps = dict[str, Floats]
"""Rows × columns × values for each name, at that map's own stride."""


class Backend(Protocol):
    def encode(
        self, batch: Sequence[Pixels], names: Collection[str], *, framed: bool
    ) -> list[FeatureMaps]:
        """Encode pictures whose sides are multiples of 32. It has to be safe in threads.

        If they are `framed` by a margin whose grid points are thrown away, work may be saved on it.
        """


class Histograms:
    def encode(
        self, batch: Sequence[Pixels], names: Collection[str], *, framed: bool
    ) -> list[FeatureMaps]:
        return [{name: HISTOGRAMS[name](pixels) for name in names} for pixels in batch]


class OnnxRuntime:
    """Runs one picture at a time, which on a processor is faster than running them together."""

    def __init__(self, network: Network, graph: bytes) -> None:
        self._network, self._session = network, _session(graph)
        self._input = self._session.get_inputs()[0].name
        self._in_graph = [output.name for output in self._session.get_outputs()]
        self._mean = 255 * np.array(network.mean)
        self._gain = 1 / (255 * np.array(network.deviation))

    def encode(
        self, batch: Sequence[Pixels], names: Collection[str], *, framed: bool
    ) -> list[FeatureMaps]:
        return [self._encode(pixels, names, framed) for pixels in batch]

    def _encode(self, pixels: Pixels, names: Collection[str], framed: bool) -> FeatureMaps:
        network, (height, width) = self._network, pixels.shape[:2]
        outputs = [output for output in network.outputs if output.name in names]
        wanted = [o.name if o.name in self._in_graph else self._in_graph[0] for o in outputs]
        # Cutting the first pixels off puts each grid point on the middle of its square.
        shift, multiple = network.offset, network.tile or network.multiple
        if framed and shift:
            shown = pixels[shift:-shift, shift:-shift]
        else:
            extra = (0, shift + -height % multiple), (0, shift + -width % multiple), (0, 0)
            shown = pixels[shift:, shift:]
            shown = np.pad(shown, extra, mode="reflect") if np.any(extra) else shown
        maps = {}
        for output, values in zip(outputs, self._run_in_tiles(shown, wanted), strict=True):
            if output.square_root:
                np.sqrt(np.maximum(values, 0, out=values), out=values)
            if framed and shift:
                short = height // output.stride - len(values)
                values = np.pad(values, ((0, short), (0, short), (0, 0)))
            else:
                rows, columns = np.rint(
                    np.divide((height, width), shown.shape[:2]) * values.shape[:2]
                )
                values = values[: int(rows), : int(columns)]
            maps[output.name] = values
        return maps

    def _run_in_tiles(self, pixels: Pixels, wanted: list[str]) -> list[Floats]:
        if not (tile := self._network.tile):
            return self._run(pixels, wanted)
        strips = [
            [self._run(square, wanted) for square in np.hsplit(strip, strip.shape[1] // tile)]
            for strip in np.vsplit(pixels, len(pixels) // tile)
        ]
        return [
            np.vstack([np.hstack([maps[at] for maps in strip]) for strip in strips])
            for at in range(len(wanted))
        ]

    def _run(self, pixels: Pixels, wanted: list[str]) -> list[Floats]:
        image = _normalised(np.ascontiguousarray(pixels), self._mean, self._gain)
        try:
            outputs = self._session.run(wanted, {self._input: image[None]})
        except Exception as error:
            raise UnsupportedError(
                f"The encoder has to take images of any size, or squares of one: {error}"
            ) from None
        if outputs[0].ndim != 4:
            raise UnsupportedError("The encoder's first output has to be a map: 1 × C × h × w.")
        return [
            one if self._network.channels_last else one.transpose(1, 2, 0) for (one,) in outputs
        ]


def fixed_tile(graph: bytes) -> int | None:
    """The side of the only square that a graph takes, if it takes no other size."""
    sides = _session(graph).get_inputs()[0].shape[2:]
    return sides[0] if sides and isinstance(sides[0], int) else None


def _session(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Blocks are encoded side by side, which uses cores better than splitting each layer.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    available = onnxruntime.get_available_providers()
    providers = [p for p in ("CUDAExecutionProvider", "CPUExecutionProvider") if p in available]
    try:
        return onnxruntime.InferenceSession(graph, options, providers)
    except Exception as error:
        raise UnsupportedError(f"The encoder is not a usable ONNX model: {error}") from None


@numba.njit(cache=True, nogil=True, fastmath=True)
def _normalised(pixels: Pixels, means: Any, gains: Any) -> Floats:
    image = np.empty((3, pixels.shape[0], pixels.shape[1]), np.float32)
    values, planes = pixels.reshape(-1), image.reshape(3, -1)
    for channel in range(3):
        mean, gain = np.float32(means[channel]), np.float32(gains[channel])
        for at in range(planes.shape[1]):
            planes[channel, at] = (np.float32(values[3 * at + channel]) - mean) * gain
    return image
