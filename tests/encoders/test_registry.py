import os
import shutil
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

from cbir_ray import Library
from cbir_ray.encoders.registry import DEFAULT, choose, mobilenet_weights, read_weights
from cbir_ray.errors import CbirError, InvalidError
from tests.drawn import first, kind_of
from tests.slides.files import tissue


def offline(*arguments, **settings):
    command = [sys.executable, "-m", "cbir_ray.cli", *arguments]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"} | settings
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_without_the_model_the_error_names_the_ways_out(drawn_slides, tmp_path):
    empty = str(tmp_path / "cache")
    done = offline("index", drawn_slides[0], "--library", tmp_path / "new", HF_HUB_CACHE=empty)
    assert done.returncode == 1
    assert "--encoder FOLDER" in done.stderr
    assert "--encoder colour-texture" in done.stderr


def test_a_library_needs_neither_the_hub_nor_its_cache(kidneys, drawn_slides, tmp_path):
    slide = shutil.copy(drawn_slides[0].with_name("k0.png"), tmp_path / "copy.png")
    done = offline(
        "index", slide, "--mpp", "1", "--library", kidneys.path, HF_HUB_CACHE=str(tmp_path)
    )
    assert done.returncode == 0, done.stderr


def test_a_folder_of_the_weights_is_the_default_encoder(tmp_path):
    shutil.copy(mobilenet_weights(), tmp_path)
    folder, default = choose(str(tmp_path)), choose(DEFAULT)
    assert (folder.spec.name, folder.graphs) == (default.spec.name, default.graphs)


def test_a_cached_model_is_found_without_asking_the_hub(monkeypatch):
    cached = mobilenet_weights()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert mobilenet_weights() == cached


def test_other_weights_get_another_name_and_other_files(tmp_path):
    weights, _ = read_weights(mobilenet_weights())
    weights["conv_stem.weight"] = weights["conv_stem.weight"] * 2
    save_file(weights, tmp_path / "model.safetensors")
    other = choose(str(tmp_path)).spec
    assert other.name.startswith("mobilenet:")
    assert not other.files & choose(DEFAULT).spec.files


@pytest.mark.parametrize(
    ("name", "words"),
    [("nonsense", "no encoder 'nonsense'"), ("gone.onnx", "no encoder file"), (".", "no model")],
)
def test_an_unknown_encoder_is_named(name, words):
    with pytest.raises(CbirError, match=words):
        choose(name)


def write_network(path, tile=None):
    """Random filters and a ReLU, averaged at a stride of 8."""
    filters = np.random.default_rng(0).normal(size=(24, 3, 5, 5)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["a"], pads=[2] * 4),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("AveragePool", ["b"], ["y"], kernel_shape=[8, 8], strides=[8, 8]),
    ]
    x, y = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    if tile:
        x = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, tile, tile])]
    graph = helper.make_graph(nodes, "g", x, y, [numpy_helper.from_array(filters, "filters")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    path.write_bytes(model.SerializeToString())
    return str(path)


def finds_glomeruli(folder, drawn_slides, encoder):
    manifest, drawings = drawn_slides
    with Library(folder / "library") as library:
        assert not library.index(manifest, encoder=encoder).failures
        hits = library.query("k0", first(drawings["k0"], "normal"), top=5).hits
    return [kind_of(drawings, hit) for hit in hits] == ["normal"] * 5


def test_colour_and_texture_alone_can_search(drawn_slides, tmp_path):
    assert finds_glomeruli(tmp_path, drawn_slides, "colour-texture")


def test_any_onnx_network_can_search(drawn_slides, tmp_path):
    assert finds_glomeruli(tmp_path, drawn_slides, write_network(tmp_path / "mine.onnx"))


def test_a_network_of_fixed_size_is_run_tile_by_tile(tmp_path):
    whole, tiled = (choose(write_network(tmp_path / f"{n}.onnx", n)).encoder() for n in (None, 64))
    pixels = tissue(160, 96)
    one, other = (encoder.encode(pixels, ["network"])["network"] for encoder in (whole, tiled))
    assert one.shape == other.shape == (12, 20, 24)
    np.testing.assert_allclose(one[1:7, 9:15], other[1:7, 9:15], atol=1e-3)


def test_a_file_that_is_no_network_is_refused(drawn_slides, tmp_path):
    (tmp_path / "bad.onnx").write_text("nonsense")
    with Library(tmp_path / "library") as library, pytest.raises(InvalidError, match="ONNX"):
        library.index(drawn_slides[0], encoder=str(tmp_path / "bad.onnx"))


@pytest.mark.export
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "timm/resnet18.a1_in1k"])
def test_an_exported_model_can_search(drawn_slides, tmp_path, name):
    assert finds_glomeruli(tmp_path, drawn_slides, name)
