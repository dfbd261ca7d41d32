import csv
import json
import sys
from pathlib import Path

import pytest

from cbir_ray.cli import main
from tests.atlas.sections import section, type_at
from tests.slides.files import write_svs

SEARCH = "search --slide one --region 20,20,200,200"


@pytest.fixture
def run(library, tmp_path, monkeypatch, capsys):
    """Run a command in the test's folder, check its exit status, and give what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CBIR_LIBRARY", str(library.path))

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["cbir-ray", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_from_sampling_to_classifying_a_new_file(run):
    run("atlas sample one two --step 64 --patch 48 --seed 1 --output grid.csv")
    rows = list(csv.DictReader(Path("grid.csv").read_text().splitlines()))
    with Path("grid.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0], delimiter=";")
        table.writeheader()
        table.writerows({**row, "label": type_at(float(row["x"]))} for row in rows)
    assert "holds labels" in run("atlas sample one --output grid.csv", status=1)

    assert "48 px patches" in run("atlas build grid.csv --keep 5")
    assert "whole cases held out" in run("atlas report")
    write_svs(Path("new.svs"), section(9)[:, :256].copy())
    (slide,) = json.loads(run("atlas classify new.svs --json"))["slides"]
    assert (slide["id"], slide["label"]) == ("new", "tumour")

    run("atlas plot --output map.svg")
    run("atlas export --type stroma --output patches")
    assert "stroma (5)" in Path("map.svg").read_text()
    assert len(list(Path("patches/stroma").glob("*.tif"))) == 5
    assert len(json.loads(run("atlas patches --type tumour --json"))["patches"]) == 5


def test_a_grid_never_replaces_labels_that_belong_to_another_library(run):
    labels = "slide,x,y,label\nelsewhere,5,5,tumour\n"
    Path("grid.csv").write_text(labels)
    assert "may hold labels" in run("atlas sample one --output grid.csv", status=1)
    assert Path("grid.csv").read_text() == labels


def test_an_unlabelled_grid_is_replaced_even_if_it_had_no_points(run):
    for ending in ("csv", "xml", "geojson"):
        for slide, seed in (("glass", 1), ("one", 2), ("one", 3)):
            run(f"atlas sample {slide} --step 100 --seed {seed} --output grid.{ending}")
        assert "grid seed" in Path(f"grid.{ending}").read_text()


def test_a_picture_that_cannot_be_written_is_an_error_with_its_cause(run):
    assert ".png" in run("slides mask one --output mask.jpg", status=2)
    run("slides mask one --output new/mask.png")
    assert "Cannot write" in run("slides mask one --output new/mask.png/mask.png", status=1)


def test_with_no_files_an_atlas_is_built_from_the_viewers_labels(run, library):
    (grid,) = library.sample("one", step=100, patch=32, seed=1)
    library.label_grid(grid.id, {0: "fat", 1: "fat"})
    assert "fat 100%" in run("atlas grids")
    run("atlas build --name mine")
    run("atlas remove default")
    assert run("atlas list").splitlines()[1].split()[::4] == ["mine", "2"]


def test_search_writes_one_file_or_one_for_each_slide(run):
    run(f"{SEARCH} --within slide=two --output single.xml")
    hits = json.loads(run(f"{SEARCH} --json --output hits.geojson"))["hits"]
    assert Path("single.xml").read_text().startswith("<Annotations>")
    written = {
        path.name: len(json.loads(path.read_text())["features"]) for path in Path().glob("hits*")
    }
    slides = [hit["slide"] for hit in hits]
    assert written == {f"hits.{slide}.geojson": slides.count(slide) for slide in slides}


def test_an_unknown_ending_is_bad_usage(run):
    assert ".geojson" in run(f"{SEARCH} --output hits.docx", status=2)


def test_a_files_regions_are_queries_and_labels(run, library):
    Path("one.csv").write_text(
        "x,y,width,height,label\n20,20,200,200,Tumour\n300,9,200,200,Stroma\n"
    )
    assert "--class" in run("search --regions one.csv", status=1)
    answer = json.loads(run("search --regions one.csv --class tumour --json"))
    assert answer["hits"] == json.loads(run(f"{SEARCH} --json"))["hits"]

    run(f"sessions import {answer['session']} one.csv --right tumour --wrong stroma")
    run(f"sessions export {answer['session']} --output labels.xml")
    other = library.query("two", (20, 20, 200, 200)).session
    run(f"sessions import {other} labels.xml")
    labels = library.session(other).labels
    assert [(label.region.x, label.relevant) for label in labels] == [(20, True), (300, False)]


def test_tags_are_set_filtered_on_and_shown_beside_hits(run):
    assert "organ=Colon" in run("slides tag two fine --set Organ=Colon --set case=P7")
    run("slides tag fine --unset organ")
    header, first, *_ = run(f"{SEARCH} --within organ~col --within slide!=one").splitlines()
    assert (header.split()[-2:], first.split()[-2:]) == (["case", "organ"], ["P7", "Colon"])
    assert "The nearest is 'Colon'" in run(f"{SEARCH} --within organ=colom", status=1)
    assert "KEY=VALUE" in run("slides tag two --set organ", status=2)
