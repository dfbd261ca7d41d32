"""MobileNetV3-Large as an ONNX graph, assembled from timm's weights without PyTorch."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from cbir_ray.arrays import Floats

_STAGES = ((2, 2), (3, 2), (4, 2), (2, 1), (3, 2))
"""The number of inverted-residual blocks in each stage, and the stride of its first."""


class Layer(NamedTuple):
    """A value in the graph, with its stride in pixels."""

    value: str
    stride: int


def assemble(weights: Mapping[str, Floats]) -> bytes:
    """Build the network as it was published, with three outputs.

    `detail` is the 480-channel expansion that opens the 112-channel stage, `structure` is that
    stage's result (both at stride 16), and `gist` is the last stage (960 channels at stride 32).
    """
    graph = Graph(weights)
    layers = {name: layer.value for name, layer in graph.layers()}
    gist = graph.hard_swish(graph.conv(layers["5.2.out"], "blocks.6.0.conv", "blocks.6.0.bn1"))
    return graph.finish(
        {"detail": layers["4.0.expanded"], "structure": layers["4.1.out"], "gist": gist}
    )


class Graph:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def layers(self) -> Iterator[tuple[str, Layer]]:
        """Add the blocks one by one, for as long as the caller goes on asking for layers.

        A layer is named by its stage, its block, and `expanded`, `filtered` or `out`.
        """
        x = self.hard_swish(self.conv("image", "conv_stem", "bn1", stride=2))
        y = self.relu(self.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
        x, stride = self.node("Add", x, self.conv(y, "blocks.0.0.conv_pw", "blocks.0.0.bn2")), 2
        for stage, (blocks, first_step) in enumerate(_STAGES, start=1):
            activate = self.relu if stage < 3 else self.hard_swish
            for block in range(blocks):
                at, step = f"blocks.{stage}.{block}", 1 if block else first_step
                y = activate(self.conv(x, f"{at}.conv_pw", f"{at}.bn1"))
                yield f"{stage}.{block}.expanded", Layer(y, stride)
                stride *= step
                y = activate(self.conv(y, f"{at}.conv_dw", f"{at}.bn2", step))
                yield f"{stage}.{block}.filtered", Layer(y, stride)
                if f"{at}.se.conv_reduce.weight" in self._weights:
                    y = self.squeeze_and_excite(Layer(y, stride), f"{at}.se")
                y = self.conv(y, f"{at}.conv_pwl", f"{at}.bn3")
                x = self.node("Add", x, y) if block else y
                yield f"{stage}.{block}.out", Layer(x, stride)

    def node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def conv(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """A convolution with its batch normalisation folded in."""
        weights, kernel = self._weights, self._weights[f"{name}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return self.node(
            "Conv",
            x,
            kernel * gain[:, None, None, None],
            weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"],
            strides=[stride] * 2,
            pads=self.padding(name, kernel.shape[2]),
            group=len(kernel) if kernel.shape[1] == 1 else 1,
        )

    def padding(self, name: str, kernel: int) -> list[int]:
        return [kernel // 2] * 4

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def hard_sigmoid(self, x: str) -> str:
        return self.node("HardSigmoid", x, alpha=1 / 6, beta=0.5)

    def hard_swish(self, x: str) -> str:
        return self.node("Mul", x, self.hard_sigmoid(x))

    def squeeze_and_excite(self, layer: Layer, name: str) -> str:
        means = self.node("GlobalAveragePool", layer.value)
        return self.node("Mul", layer.value, self.gates(means, name))

    def gates(self, means: str, name: str) -> str:
        for layer, activate in (("conv_reduce", self.relu), ("conv_expand", self.hard_sigmoid)):
            kernel, bias = (self._weights[f"{name}.{layer}.{part}"] for part in ("weight", "bias"))
            means = activate(self.node("Conv", means, kernel, bias))
        return means

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        """Serialise the graph. Its outputs have their channels last."""
        for name, value in outputs.items():
            self._nodes.append(helper.make_node("Transpose", [value], [name], perm=[0, 2, 3, 1]))
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, "height", "width"])
        maps = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "mobilenet-v3", [image], maps, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        return bytes(model.SerializeToString())
