import json
import subprocess
import sys

import numpy as np
import pytest

from cbir_ray.errors import ForbiddenError
from cbir_ray.ingest import indexer
from cbir_ray.models.slides import Indexing, IndexReport
from cbir_ray.slides import encode_image
from tests.ingest.archive import index
from tests.slides.files import spoil_tile, tissue, write_svs


def test_bad_files_are_listed_with_their_cause_and_the_rest_is_kept(folder, tmp_path):
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:3000])
    (folder / "words.svs").write_text("This is not a slide.")
    (folder / "glass.png").write_bytes(encode_image(np.full((200, 200, 3), 240, "u1"), "png"))
    spoil_tile(write_svs(folder / "holed.svs", tissue(256, 256), mpp="2"), 1)
    command = [sys.executable, "-m", "cbir_ray.cli", "index", folder, tmp_path / "gone.svs"]
    options = ["--library", tmp_path / "library", "--encoder", "colour-texture", "--json"]
    run = subprocess.run([*command, *options], capture_output=True, text=True)
    report = json.loads(run.stdout)
    assert run.returncode == 1
    assert report["indexed"] == ["a", "b", "c", "glass", "holed"]
    assert report["damaged_tiles"] == {"holed": 1}
    assert {one["path"].rpartition("/")[2]: one["cause"] for one in report["failures"]} == {
        "gone.svs": "missing",
        "cut.png": "damaged",
        "words.svs": "unsupported",
    }
    for line in ("glass: no tissue", "holed: 1 damaged tile", "4 with no scale", "3 failed"):
        assert line in run.stderr


def test_a_slide_with_no_sound_tile_is_damaged_and_not_glass(empty, tmp_path):
    path = write_svs(tmp_path / "a.svs", tissue(128, 128), factors=())
    spoil_tile(path, 0)
    report = index(empty, path)
    assert ([one.cause for one in report.failures], empty.slides()) == (["damaged"], [])


def test_the_report_names_a_file_that_is_still_being_copied(empty, tmp_path):
    path = write_svs(tmp_path / "a.svs", tissue(512, 512), factors=())
    complete = path.read_bytes()
    written = len(complete) // 50
    path.write_bytes(complete[:written] + bytes(len(complete) - written))
    first, second = index(empty, path), index(empty, path)
    assert (first.indexed, second.unchanged) == (["a"], ["a"])
    assert first.damaged_tiles["a"] == second.damaged_tiles["a"] > 0
    path.write_bytes(complete)
    assert index(empty, path) == IndexReport(indexed=["a"])


def test_a_server_reads_no_encoder_from_a_path_in_a_request(empty, folder, tmp_path):
    request = Indexing(paths=[str(folder)], encoder=str(tmp_path / "model.onnx"))
    with pytest.raises(ForbiddenError, match="encoder"):
        indexer.index(empty.backend.archive, request, lambda share, slide: None, [folder])
