"""MobileNetV3-Large as an ONNX graph, assembled from timm's weights without PyTorch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from cbir_ray.arrays import Floats

_STAGES = ((2, 2), (3, 2), (4, 2), (2, 1), (3, 2))
"""The number of inverted-residual blocks in each stage, and the stride of its first."""


def assemble(weights: Mapping[str, Floats]) -> bytes:
    """Build the graph, with three outputs.

    `detail` is the 480-channel expansion that opens the 112-channel stage, `structure` is that
    stage's result (both at stride 16), and `gist` is the last stage (960 channels at stride 32).
    """
    graph = _Graph(weights)
    x = graph.hard_swish(graph.conv("image", "conv_stem", "bn1", stride=2))
    y = graph.relu(graph.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x = graph.node("Add", x, graph.conv(y, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))
    outputs: dict[str, str] = {}
    for stage, (blocks, stride) in enumerate(_STAGES, start=1):
        activate = graph.relu if stage < 3 else graph.hard_swish
        for block in range(blocks):
            at = f"blocks.{stage}.{block}"
            y = expanded = activate(graph.conv(x, f"{at}.conv_pw", f"{at}.bn1"))
            y = activate(graph.conv(y, f"{at}.conv_dw", f"{at}.bn2", 1 if block else stride))
            if f"{at}.se.conv_reduce.weight" in weights:
                y = graph.squeeze_and_excite(y, f"{at}.se")
            y = graph.conv(y, f"{at}.conv_pwl", f"{at}.bn3")
            x = graph.node("Add", x, y) if block else y
            if stage == 4:
                outputs.setdefault("detail", expanded)
                outputs["structure"] = x
    outputs["gist"] = graph.hard_swish(graph.conv(x, "blocks.6.0.conv", "blocks.6.0.bn1"))
    return graph.finish(outputs)


class _Graph:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, kind: str, *inputs: str | Floats, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: Floats) -> str:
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
            pads=[kernel.shape[2] // 2] * 4,
            group=len(kernel) if kernel.shape[1] == 1 else 1,
        )

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def hard_sigmoid(self, x: str) -> str:
        return self.node("HardSigmoid", x, alpha=1 / 6, beta=0.5)

    def hard_swish(self, x: str) -> str:
        return self.node("Mul", x, self.hard_sigmoid(x))

    def squeeze_and_excite(self, x: str, name: str) -> str:
        gate = self.node("GlobalAveragePool", x)
        for layer, activate in (("conv_reduce", self.relu), ("conv_expand", self.hard_sigmoid)):
            kernel, bias = (self._weights[f"{name}.{layer}.{part}"] for part in ("weight", "bias"))
            gate = activate(self.node("Conv", gate, kernel, bias))
        return self.node("Mul", x, gate)

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        for name, value in outputs.items():
            self._nodes.append(helper.make_node("Transpose", [value], [name], perm=[0, 2, 3, 1]))
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, "height", "width"])
        maps = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "mobilenet-v3", [image], maps, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        return bytes(model.SerializeToString())
