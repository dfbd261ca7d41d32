import json
import subprocess
import sys

import pytest

from tests.drawn import first


@pytest.fixture
def run(kidneys):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "cbir_ray.cli", *arguments, "--library", kidneys.path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def test_search_refine_and_count(run, kidneys, drawings):
    region = first(drawings["k0"], "normal")
    box = ",".join(map(str, region.box))
    answer = json.loads(run("search", "--slide", "k0", "--region", box, "--json").stdout)
    assert answer["hits"] == kidneys.query("k0", region).model_dump()["hits"]
    session, hit = answer["session"], answer["hits"][0]["id"]
    assert hit not in run("sessions", "refine", session, "--right", hit).stdout
    counts = json.loads(run("sessions", "count", session, "--within", "case=b", "--json").stdout)
    assert [slide["slide"] for slide in counts["slides"]] == ["k2"]


def test_one_bad_file_fails_the_run_and_the_rest_are_kept(run, drawn_slides, tmp_path):
    (tmp_path / "bad.svs").write_text("nonsense")
    (tmp_path / "good.png").write_bytes(drawn_slides[0].with_name("k0.png").read_bytes())
    paths = [tmp_path / name for name in ("bad.svs", "gone.svs", "good.png")]
    done = run("index", *paths, "--mpp", "1", status=1)
    assert "gone.svs (missing)" in done.stderr
    assert "1 indexed, 0 unchanged, 2 failed." in done.stderr
    run("slides", "remove", "k1", "nine", status=1)
    slides = json.loads(run("slides", "list", "--json").stdout)["slides"]
    assert [slide["id"] for slide in slides] == ["good", "k0", "k2", "k3"]


@pytest.mark.parametrize(
    ("region", "status", "words"), [("1,2,3", 2, "X,Y,W,H"), ("5000,0,99,99", 1, "off the slide")]
)
def test_bad_usage_and_failure_have_their_own_status(run, region, status, words):
    done = run("search", "--slide", "k0", "--region", region, status=status)
    assert words in done.stderr
    assert not done.stdout


def test_help_imports_nothing_heavy():
    code = "import sys, cbir_ray.cli; print({'numpy', 'pydantic', 'ray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
