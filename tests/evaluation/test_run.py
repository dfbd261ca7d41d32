import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from cbir_ray import Library
from cbir_ray.cli import app
from cbir_ray.errors import CbirError
from cbir_ray.evaluation import tiles
from cbir_ray.evaluation.corpus import Corpus
from cbir_ray.evaluation.suite import Suite
from cbir_ray.slides import open_slide

HEADER = "slide,x,y,width,height,label"
CLASSES = {"<b>dark</b> $x^$": (120, 40, 90), "pale": (200, 130, 120)}


@pytest.fixture
def suite(tmp_path):
    random, truth = np.random.default_rng(0), []
    for number in range(4):
        field = np.full((320, 320, 3), (190, 150, 215), np.uint8)
        for place, (x, y) in enumerate((x, y) for x in (16, 128, 240) for y in (16, 128, 240)):
            label, colour = list(CLASSES.items())[place % 2]
            cv2.circle(field, (x + 32, y + 32), 28, colour, -1)
            truth.append(f"f{number},{x},{y},64,64,{label}")
        noisy = (field + random.normal(0, 9, field.shape)).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(tmp_path / f"f{number}.png"), noisy)
    (tmp_path / "suite.json").write_text('{"profile": "tissue", "countable": true}')
    (tmp_path / "slides.csv").write_text("path\nf0.png\nf1.png\nf2.png\nf3.png\n")
    (tmp_path / "truth.csv").write_text("\n".join([HEADER, *truth]))
    (tmp_path / "queries.csv").write_text("\n".join([HEADER, *truth[:4]]))
    return tmp_path


def test_the_report_covers_every_experiment(suite):
    output = suite / "report.html"
    options = ["--encoder", "colour-texture", "--queries", "1", "--output", str(output)]
    result = CliRunner().invoke(app, ["evaluate", str(suite), *options], catch_exceptions=False)
    assert result.exit_code == 0
    page = output.read_text()
    assert (page.count("<h2>"), page.count("<img")) == (7, 6)
    assert "2 queries of 2 classes" in page
    assert "&lt;b&gt;dark" in page
    assert "<b>" not in page
    assert float(re.search(r"<td>HAH</td><td>([\d.]+)", page)[1]) > 0.9


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("suite.json", '{"profile": "bone", "countable": true}', "suite.json is not valid"),
        ("slides.csv", "path\ngone.png", "slides.csv"),
        ("slides.csv", "path,slide\nf1.png,f\nf2.png,f", "share an id"),
        ("truth.csv", f"{HEADER}\nf9,0,0,5,5,pale", "line 2: slides.csv has no slide 'f9'"),
        ("truth.csv", f"{HEADER}\nf1,0,0,0,5,pale", "line 2: a box needs"),
        ("queries.csv", f"{HEADER}\nf1,0,0,5,5,absent", "No query"),
    ],
)
def test_a_faulty_suite_is_refused_with_the_cause(suite, name, text, cause):
    (suite / name).write_text(text)
    with pytest.raises(CbirError, match=cause):
        Suite.read(suite).sample(1)


def test_the_tile_baseline_scores_any_embedding(suite):
    read = Suite.read(suite)
    with Library(suite / "library") as library:
        library.index(suite / "slides.csv", encoder="colour-texture")
        records = library.backend.archive.snapshot().slides
    corpus = Corpus(read, read.sample(1), records, lambda slide: open_slide(Path(slide.path)), None)

    def colours(pictures):
        return np.array(pictures, np.float32)[:, 84:140, 84:140].mean(axis=(1, 2))

    def noise(pictures):
        return np.random.default_rng(int(np.sum(pictures))).random((len(pictures), 8), np.float32)

    assert (
        tiles.precisions(corpus, colours, 20, 1)[0]
        > 0.5
        > tiles.precisions(corpus, noise, 20, 1)[0]
    )
