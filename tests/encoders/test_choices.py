import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

from cbir_ray import Library
from cbir_ray.encoders import choices
from cbir_ray.encoders.choices import DEFAULT, choose
from cbir_ray.errors import CbirError, InvalidError
from tests.drawn import first, kind_of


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
    weights = hf_hub_download(DEFAULT, "model.safetensors", revision=choices.REVISION)
    shutil.copy(weights, tmp_path)
    assert choose(str(tmp_path)) == choose(DEFAULT)


def test_a_library_keeps_to_one_encoder(kidneys, drawn_slides):
    with pytest.raises(InvalidError, match="indexed with timm/mobilenetv3"):
        kidneys.index(drawn_slides[0], encoder="colour-texture")


@pytest.mark.parametrize(
    ("name", "words"),
    [("nonsense", "no encoder 'nonsense'"), ("gone.onnx", "no encoder file"), (".", "no model")],
)
def test_an_unknown_encoder_is_named(name, words):
    with pytest.raises(CbirError, match=words):
        choose(name)


def write_network(path):
    """Random filters and a ReLU, averaged at a stride of 8."""
    filters = np.random.default_rng(0).normal(size=(24, 3, 5, 5)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["a"], pads=[2] * 4),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("AveragePool", ["b"], ["y"], kernel_shape=[8, 8], strides=[8, 8]),
    ]
    x, y = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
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


def test_a_file_that_is_no_network_is_refused(drawn_slides, tmp_path):
    (tmp_path / "bad.onnx").write_text("nonsense")
    with Library(tmp_path / "library") as library, pytest.raises(InvalidError, match="ONNX"):
        library.index(drawn_slides[0], encoder=str(tmp_path / "bad.onnx"))


@pytest.mark.export
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "timm/resnet18.a1_in1k"])
def test_an_exported_model_can_search(drawn_slides, tmp_path, name):
    assert finds_glomeruli(tmp_path, drawn_slides, name)
