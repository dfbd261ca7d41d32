"""A network's maps and the colour and texture histograms, as named groups of cells."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import numba
import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.histograms import colour_cells, texture_cells
from cbir_ray.encoders.recipe import CELL, HISTOGRAMS, IMAGENET_DEVIATION, IMAGENET_MEAN
from cbir_ray.errors import UnsupportedError

_RECTIFIED = ("detail", "gist")


class Encoder:
    """Encodes images whose sides are multiples of 32. It is safe in threads."""

    def __init__(self, graph: Path | None) -> None:
        self._network = Network(graph) if graph else None

    def encode(
        self, pixels: Pixels, groups: Collection[str], *, framed: bool = False
    ) -> dict[str, Floats]:
        """Return rows × columns × values for each group, at the group's own stride.

        If the image is `framed` by a margin whose cells are thrown away, some work is saved on it.
        """
        maps = {}
        if "colour" in groups:
            maps["colour"] = colour_cells(pixels)
        if "texture" in groups:
            maps["texture"] = texture_cells(pixels)
        if self._network:
            layers = [name for name in groups if name not in HISTOGRAMS]
            maps |= self._network.run(pixels, layers, framed=framed)
        return maps


class Network:
    """An ONNX graph that takes one ImageNet-normalised image as 1 × 3 × height × width."""

    def __init__(self, graph: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Blocks are encoded side by side, which uses cores better than splitting each layer.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        available = onnxruntime.get_available_providers()
        providers = [p for p in ("CUDAExecutionProvider", "CPUExecutionProvider") if p in available]
        try:
            self._session = onnxruntime.InferenceSession(graph.read_bytes(), options, providers)
        except Exception as error:
            raise UnsupportedError(f"The encoder is not a usable ONNX model: {error}") from None
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, pixels: Pixels, groups: list[str], *, framed: bool) -> dict[str, Floats]:
        if "gist" not in self._outputs:
            (cells,) = self._outputs_for(pixels, self._outputs[:1])
            return dict.fromkeys(groups, cells.transpose(1, 2, 0))
        # MobileNet centres a cell on the first of its 16 pixels; a shift puts it on the middle.
        half = CELL // 2
        shifted = pixels[half:-half, half:-half]
        if not framed:
            shifted = np.pad(pixels[half:, half:], ((0, half), (0, half), (0, 0)), mode="reflect")
        maps = dict(zip(groups, self._outputs_for(shifted, groups), strict=True))
        for name, cells in maps.items():
            if name in _RECTIFIED:
                np.sqrt(np.maximum(cells, 0, out=cells), out=cells)
            if framed and name != "gist":
                maps[name] = np.pad(cells, ((0, 1), (0, 1), (0, 0)))
        return maps

    def _outputs_for(self, pixels: Pixels, names: list[str]) -> list[Floats]:
        image = _normalised(np.ascontiguousarray(pixels))
        try:
            outputs = self._session.run(names, {self._input: image[None]})
        except Exception as error:
            raise UnsupportedError(f"The encoder has to take images of any size: {error}") from None
        if outputs[0].ndim != 4:
            raise UnsupportedError("The encoder's first output has to be a map: 1 × C × h × w.")
        return [output[0] for output in outputs]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _normalised(pixels: Pixels) -> Floats:
    image = np.empty((3, pixels.shape[0], pixels.shape[1]), np.float32)
    values, planes = pixels.reshape(-1), image.reshape(3, -1)
    for channel in range(3):
        mean = np.float32(255 * IMAGENET_MEAN[channel])
        scale = np.float32(1 / (255 * IMAGENET_DEVIATION[channel]))
        for at in range(planes.shape[1]):
            planes[channel, at] = (np.float32(values[3 * at + channel]) - mean) * scale
    return image


load_encoder = lru_cache(maxsize=2)(Encoder)


def on_cell_grid(cells: Floats, pixels: Pixels) -> Floats:
    """Interpolate a map of any stride onto the image's cells of 16 pixels."""
    for axis in (0, 1):
        have, want = cells.shape[axis], pixels.shape[axis] // CELL
        if have != want:
            at = np.minimum(np.arange(want, dtype=np.float32) * (have / want), have - 1)
            before = at.astype(np.int64)
            share = np.expand_dims(at % 1, (1 - axis, 2))
            after = cells.take(np.minimum(before + 1, have - 1), axis)
            cells = cells.take(before, axis) * (1 - share) + after * share
    return cells
