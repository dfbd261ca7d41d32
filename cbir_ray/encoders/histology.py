"""The default network for tissue: MobileNetV3, changed for whole slides, with linear heads on it.

The heads were fitted to real slides with no labels, by `cbir_ray.training`. Each reads several of
the network's layers, and keeps the directions in which tissues differ while stains and scanners do
not.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cbir_ray.arrays import Floats
from cbir_ray.encoders.geometry import STRIDE
from cbir_ray.encoders.mobilenet import Graph, Layer

HEADS_FILE = Path(__file__).with_name("histology.safetensors")

HEADS = {
    "layout": ("3.3.out", "4.0.out", "4.1.out"),
    "tissue": (
        *("1.1.out", "2.1.filtered", "2.2.out", "3.0.filtered", "3.3.out"),
        *("4.0.out", "4.1.filtered", "4.1.out", "5.0.out"),
    ),
    "stain": ("1.1.out",),
}
"""The layers that each head reads."""

LAYERS = HEADS["tissue"]

GATE_STRIDE = 64
"""Squeeze-and-excite gates are worked out on a grid of squares of this side, in pixels."""


def assemble(weights: Mapping[str, Floats], heads: Mapping[str, Floats]) -> bytes:
    """Build the graph. `heads` holds `HEAD.LAYER`, which is channels × outputs, and `HEAD.bias`."""
    graph, outputs = _LocalGraph(weights), {}
    layers = graph.layers_on_grid()
    for head, names in HEADS.items():
        total = ""
        for name in names:
            kernel = np.ascontiguousarray(heads[f"{head}.{name}"].T[..., None, None], np.float32)
            if total:
                total = graph.node("Add", total, graph.node("Conv", layers[name], kernel))
            else:
                total = graph.node("Conv", layers[name], kernel, heads[f"{head}.bias"])
        outputs[head] = total
    return graph.finish(outputs)


def assemble_without_heads(weights: Mapping[str, Floats]) -> bytes:
    """Build a graph whose outputs are the layers themselves, to fit heads to."""
    graph = _LocalGraph(weights)
    return graph.finish(graph.layers_on_grid())


class _LocalGraph(Graph):
    def layers_on_grid(self) -> dict[str, str]:
        """The layers that the heads read, each with one vector for each grid point."""
        wanted = {}
        for name, layer in self.layers():
            if name in LAYERS:
                wanted[name] = self._at_stride(layer, STRIDE)
            if name == LAYERS[-1]:
                break
        return wanted

    def padding(self, name: str, kernel: int) -> list[int]:
        """Padding one convolution on its far sides alone centres each grid point on its square."""
        return [0, 0, 1, 1] if name == "blocks.3.0.conv_dw" else super().padding(name, kernel)

    def squeeze_and_excite(self, layer: Layer, name: str) -> str:
        """Gate each place by the 3 × 3 squares round it, about the size of a training photograph.

        As published, the gates follow the mean of the whole picture. A gland would then be encoded
        differently according to what else happened to lie in its block.
        """
        squares = self._at_stride(layer, GATE_STRIDE)
        means = self.node("AveragePool", squares, kernel_shape=[3, 3], pads=[1] * 4)
        gates = Layer(self.gates(means, name), GATE_STRIDE)
        return self.node("Mul", layer.value, self._at_stride(gates, layer.stride))

    def _at_stride(self, layer: Layer, stride: int) -> str:
        if layer.stride < stride:
            size = [stride // layer.stride] * 2
            return self.node("AveragePool", layer.value, kernel_shape=size, strides=size)
        if layer.stride > stride:
            zoom = np.array([1, 1, layer.stride / stride, layer.stride / stride], np.float32)
            return self.node("Resize", layer.value, "", zoom, mode="linear")
        return layer.value
