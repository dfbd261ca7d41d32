import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbir_ray.annotations import qupath
from cbir_ray.errors import DamagedError

SQUARE = [[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]


def feature(kind="Point", coordinates=(1, 2), **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def read(document):
    return qupath.read(json.dumps(document), "a.geojson")


def test_real_exports_give_their_classes_or_else_their_names(real_data):
    def labels(name):
        text = (real_data / "annotations" / name).read_text()
        return Counter(shape.label for shape in qupath.read(text, name))

    assert labels("qupath_kidney.geojson") == {"Normal": 46, "Sclerotic": 3}
    assert labels("qupath05.geojson") == {"I": 2, "UT": 1}


def test_every_drawing_tool_of_qupath_is_read(real_data):
    found = {
        path.stem.removeprefix("qupath-"): [each.kind for each in qupath.read(path.read_text(), "")]
        for path in (real_data / "annotations/qupath_shapes").iterdir()
    }
    outlines = dict.fromkeys(["brush", "ellipse", "polygon", "rectangle", "wand"], ["outline"])  # noqa: RUF024
    lines = {"line": ["line"], "polyline": ["line"]}
    assert found == {**outlines, **lines, "point": ["point"], "multipoint": ["point"] * 3}


def test_a_name_is_no_label_where_others_have_a_class():
    shapes = read([feature(name="check this"), feature(classification={"name": "Tumor"})])
    assert [shape.label for shape in shapes] == [None, "Tumor"]


def test_derived_classes_and_child_objects_are_read():
    child = feature(classification={"names": ["Tumor", "Positive"]})
    (shape,) = read({"type": "Feature", "geometry": None, "properties": {"childObjects": [child]}})
    assert shape.label == "Tumor: Positive"


def test_each_part_of_a_multipolygon_keeps_its_holes():
    hole = [[2, 2], [4, 2], [4, 4], [2, 4], [2, 2]]
    assert [shape.area for shape in read(feature("MultiPolygon", [[SQUARE, hole], [SQUARE]]))] == [
        96,
        100,
    ]


@pytest.mark.parametrize("coordinates", [[1], [1, None], [1, "x"], [1e99, 0], [[1, 2]], 10**400])
def test_bad_coordinates_name_their_object(coordinates):
    with pytest.raises(DamagedError, match=r"Object 2 of a\.geojson"):
        read([feature(), feature("Point", coordinates)])


def test_endless_nesting_is_refused():
    with pytest.raises(DamagedError, match="not valid JSON"):
        qupath.read("[" * 100_000, "a.geojson")


WORDS = st.sampled_from(
    "features geometry geometries properties type coordinates classification name names metadata "  # noqa: SIM905
    "measurements score childObjects Point Polygon MultiPolygon GeometryCollection".split()
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=100)
@given(ANY_JSON | st.builds(feature, WORDS, ANY_JSON, classification=ANY_JSON, metadata=ANY_JSON))
def test_any_json_gives_shapes_or_a_message(document):
    try:
        shapes = read(document)
    except DamagedError:
        return
    assert all(shape.region.width >= 1 for shape in shapes)


def test_derived_classes_of_qupath_0_3_stay_apart():
    def positive(parent):
        return feature(classification={"name": "Positive", "parentClass": parent})

    nested = {"name": "CD3", "parentClass": {"name": "Stroma"}}
    shapes = read([positive({"name": "Tumor"}), positive(nested), positive({"colorRGB": -1})])
    labels = ["Tumor: Positive", "Stroma: CD3: Positive", "Positive"]
    assert [shape.label for shape in shapes] == labels
