from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbir_ray.annotations.parsing import parse
from cbir_ray.errors import InvalidError, UnsupportedError


def region(tool, *vertices, extra=""):
    points = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in vertices)
    return f'<Region Type="{tool}" {extra}><Vertices>{points}</Vertices></Region>'


def document(*regions, layer="Fibroadenoma"):
    inner = f'<Annotation Name="{layer}"><Regions>{"".join(regions)}</Regions></Annotation>'
    return f"<Annotations>{inner}</Annotations>"


def read_text(text):
    return parse("a.xml", text.encode())[1]


def read(*regions, **options):
    return read_text(document(*regions, **options))


def square(low, high):
    return (low, low), (high, low), (high, high), (low, high)


def test_a_real_export_gives_its_layers_outlines(real_data):
    shapes = read_text((real_data / "annotations/imagescope_layers.xml").read_text())
    assert Counter(shape.kind for shape in shapes) == {"outline": 5}
    assert shapes[0].label == "normal duct"
    assert shapes[0].area == pytest.approx(11182, rel=0.01)  # as ImageScope measured it


@pytest.mark.parametrize(
    ("tool", "vertices", "kind"),
    [
        (0, [(0, 0), (30, 5)], "line"),
        (0, [(0, 0), (10, 3), (20, 4), (30, 2)], "line"),
        (0, [(0, 0), (30, 0), (0, 0)], "line"),
        (0, [(0, 0), (30, 0), (15, 25)], "outline"),
        (0, [(5, 5)], "point"),
        (1, [(0, 0), (300, 5)], "outline"),
        (2, [(0, 0), (30, 20)], "outline"),
        (3, [(5, 5), (30, 20)], "point"),
        (4, [(0, 0), (30, 20)], "line"),
    ],
)
def test_each_tool_gives_its_kind_of_shape(tool, vertices, kind):
    assert [(shape.kind, shape.label) for shape in read(region(tool, *vertices))] == [
        (kind, "Fibroadenoma")
    ]


def test_an_ellipse_fills_the_box_of_its_two_vertices():
    (shape,) = read(region(2, (100, 100), (140, 120)))
    assert shape.region.box == (100, 100, 40, 20)
    assert shape.area == pytest.approx(np.pi * 20 * 10, rel=0.01)


def test_the_negative_pen_cuts_a_hole_but_leaves_an_island():
    hole = region(0, *square(20, 80), extra='NegativeROA="1"')
    shapes = read(region(0, *square(0, 100)), hole, region(0, *square(40, 60)))
    assert [shape.area for shape in shapes] == [100**2 - 60**2, 20**2]


def test_in_an_unnamed_layer_the_text_is_the_label():
    (shape,) = read(region(2, (0, 0), (9, 9), extra='Text="Mitosis"'), layer="")
    assert shape.label == "Mitosis"


@pytest.mark.parametrize(
    ("layer", "of_layer", "of_region", "label"),
    [
        ("", 'Name="Epithelial" Value=""', "", "Epithelial"),
        ("Layer 1", 'Name="Description" Value="Tumour"', "", "Tumour"),
        ("", 'Name="Description" Value=""', 'Name="1" Value="Benign"', "Benign"),
        ("", 'Name="Description" Value=""', 'Name="1" Value="0.25"', None),
        ("Stroma", 'Name="Description" Value="by AB"', 'Name="1" Value="unsure"', "Stroma"),
    ],
)
def test_in_an_unnamed_layer_an_attribute_is_the_label(layer, of_layer, of_region, label):
    def attributes(text):
        return f"<Attributes><Attribute {text}/></Attributes>"

    text = document(region(0, *square(0, 9)), layer=layer)
    text = text.replace("<Regions>", attributes(of_layer) + "<Regions>")
    (shape,) = read_text(text.replace("<Vertices>", attributes(of_region) + "<Vertices>"))
    assert shape.label == label


def test_decimal_commas_are_read():
    assert read(region(0, ("10,5", "20,25")))[0].vertices.tolist() == [[10.5, 20.25]]


def test_entities_are_never_expanded():
    text = '<!DOCTYPE a [<!ENTITY word "secret">]>' + document(layer="&word;")
    with pytest.raises(UnsupportedError, match="entities"):
        read_text(text)


def test_other_xml_is_named_as_such():
    with pytest.raises(UnsupportedError, match="<svg>"):
        read_text("<svg/>")


@settings(max_examples=100)
@given(st.integers(0, 400), st.integers(0, 9), st.sampled_from([*'<>"/&9e-, ', "", "nan", "1e99"]))
def test_a_damaged_file_gives_shapes_or_a_message(start, length, inserted):
    whole = document(region(0, *square(0, 50)), region(2, (1, 2), (30, 40)), region(3, (1, 2)))
    try:
        shapes = read_text(whole[:start] + inserted + whole[start + length :])
    except InvalidError:
        return
    assert all(shape.region.width >= 1 for shape in shapes)
