import numpy as np
import onnxruntime
import pytest

from cbir_ray.encoders.families import MOBILENET
from cbir_ray.encoders.registry import choose

# From timm 1.0.32: the first six channels of the cell in row 1, column 2, and the mean magnitude.
TIMM = {
    "detail": ([-0.3689, 3.1968, 0.7439, 0.9133, -0.375, -0.0849], 0.6583),
    "structure": ([-1.4262, -4.53, 2.9601, 1.2505, -1.4483, 0.1186], 3.65317),
    "gist": ([0.6652, -0.2807, -0.2875, 0.0, 0.2332, -0.0298], 0.17812),
}


def test_the_assembled_graph_gives_the_values_that_timm_gives():
    y, x = np.mgrid[:64, :96]
    image = np.stack([np.sin(x / 5 + y / 7), np.cos(x / 3) * np.sin(y / 4), np.sin(x * y / 200)])
    session = onnxruntime.InferenceSession(choose(MOBILENET).graphs[0])
    outputs = session.run(list(TIMM), {"image": image[None].astype(np.float32)})
    for (cells,), (values, magnitude) in zip(outputs, TIMM.values(), strict=True):
        np.testing.assert_allclose(cells[1, 2, :6], values, atol=1e-3)
        assert np.abs(cells).mean() == pytest.approx(magnitude, rel=1e-3)
