import csv
import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.annotations.files import file_names, read_annotations, write_annotations
from cbir_ray.annotations.shapes import Annotation, corners
from cbir_ray.errors import InvalidError, NotFoundError

FORMATS = ["geojson", "xml", "csv"]
POINT = json.dumps({"type": "Point", "coordinates": [10, 20]}).encode()


def box(slide, label="tumour", **fields):
    return Annotation("outline", corners(1100, 2200, 30, 40), label=label, slide=slide, **fields)


def facts(shapes):
    return sorted((each.slide, each.label, each.kind, each.region.box) for each in shapes)


LABELS = st.text("aé=+'\"<&,; 0", min_size=1, max_size=6).map(str.strip).filter(bool)
BOXES = st.builds(corners, *[st.integers(0, 10**6)] * 2, *[st.integers(1, 900)] * 2)
SHAPES = st.builds(Annotation, st.just("outline"), BOXES, label=LABELS, slide=st.just("offset"))


@pytest.mark.parametrize("kind", FORMATS)
@given(shapes=st.lists(SHAPES, min_size=1, max_size=4))
def test_boxes_and_labels_survive_the_round_trip(slides, kind, shapes):
    file = write_annotations(shapes, kind, "hits", slides)
    assert facts(read_annotations(f"renamed.{kind}", file.data, slides)) == facts(shapes)


@pytest.mark.parametrize("kind", ["geojson", "xml"])
def test_points_lines_holes_and_scores_survive_the_round_trip(slides, kind):
    shapes = [
        Annotation("point", np.array([[1.5, 2]]), label="a", slide="k7"),
        Annotation("line", np.array([[1.0, 2], [30, 40]]), label="a", slide="k7"),
        box("k7", "a", holes=(corners(1110, 2210, 5, 5),), score=0.25, name="#1"),
    ]
    file = write_annotations(shapes, kind, "hits", slides)
    back = read_annotations(file.name, file.data, slides)
    assert facts(back) == facts(shapes)
    assert (back[2].area, back[2].score, back[2].name) == (30 * 40 - 25, 0.25, "#1")


def test_only_qupath_counts_from_the_corner_of_the_bounds(slides):
    geojson, xml, table = (write_annotations([box("offset")], k, "x", slides).data for k in FORMATS)
    assert json.loads(geojson)["features"][0]["geometry"]["coordinates"][0][0] == [100, 200]
    assert b'X="1100" Y="2200"' in xml
    assert b"offset,1100,2200,30,40" in table


def test_several_slides_get_a_file_each(slides):
    file = write_annotations([box("k7"), box("007")], "geojson", "hits", slides)
    assert zipfile.ZipFile(io.BytesIO(file.data)).namelist() == ["k7.geojson", "007.geojson"]


@pytest.mark.parametrize(
    "name",
    ["k7.geojson", "K7.JSON", "k7.svs - 20x.geojson", "hits.k7.geojson", r"C:\a\scan of k7.json"],
)
def test_a_file_finds_its_slide_by_name(slides, name):
    assert read_annotations(name, POINT, slides)[0].slide == "k7"


@pytest.mark.parametrize("name", ["k70.geojson", "k7.2.geojson", "S12.007.geojson"])
def test_a_file_that_names_no_slide_is_refused_unless_one_is_given(slides, name):
    with pytest.raises(InvalidError, match="which slide"):
        read_annotations(name, POINT, slides)
    assert read_annotations(name, POINT, slides, otherwise="007")[0].slide == "007"


def test_a_given_slide_overrules_the_name_and_a_fallback_does_not(slides):
    assert read_annotations("k7.geojson", POINT, slides, "007")[0].slide == "007"
    assert read_annotations("k7.geojson", POINT, slides, otherwise="007")[0].slide == "k7"


def test_an_unknown_slide_is_named(slides):
    with pytest.raises(NotFoundError, match="'k8'"):
        read_annotations("labels.csv", b"slide,x,y\nk8,1,2\n", slides)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("kind", ["geojson", "xml"])
def test_files_saved_again_on_windows_read_the_same(slides, kind, encoding):
    text = write_annotations([box("k7", "nécrose")], kind, "x", slides).data.decode()
    text = "\r\n" + text.replace("\\u00e9", "é").replace("\n", "\r\n")
    assert read_annotations(f"k7.{kind}", text.encode(encoding), slides)[0].label == "nécrose"


def test_a_table_as_excel_saves_it_reads_the_same(slides):
    text = "My points;;;\r\n\r\nSlide;X;Y;Label\r\n007;10,5;20;nécrose\r\n;;;\r\n"
    (shape,) = read_annotations("points.csv", text.encode("cp1252"), slides)
    assert (shape.slide, shape.label, shape.vertices.tolist()) == ("007", "nécrose", [[10.5, 20]])


def test_text_is_never_a_formula_and_numbers_stay_numbers(slides):
    file = write_annotations([box("k7", "=1+1", name="@x", score=-0.5)], "csv", "x", slides)
    (row,) = csv.DictReader(io.StringIO(file.data.decode()))
    assert (row["label"], row["name"], row["score"]) == ("'=1+1", "'@x", "-0.5")


def test_file_names_are_safe_and_distinct():
    names = file_names(["../a", "a/b", "a:b", "A_B", "é" * 200])
    assert list(names.values()) == ["_._a", "a_b", "a_b_", "A_B__", "é" * 50]


@given(st.sampled_from(FORMATS), st.binary(max_size=40) | st.text("xy,;\n1-{[<").map(str.encode))
def test_any_bytes_give_shapes_or_a_message(slides, kind, data):
    try:
        shapes = read_annotations(f"k7.{kind}", data, slides)
    except InvalidError:
        return
    assert all(shape.slide == "k7" for shape in shapes)


def test_a_file_from_a_mac_finds_a_slide_with_an_accent(slides):
    renamed = {"r\u00e9nal": slides["k7"].model_copy(update={"id": "r\u00e9nal"})}
    assert read_annotations("re\u0301nal.geojson", POINT, renamed)[0].slide == "r\u00e9nal"
