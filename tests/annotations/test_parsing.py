import gzip
import io
import json
import zipfile

import pytest

from cbir_ray import limits
from cbir_ray.annotations.files import read_annotations
from cbir_ray.errors import DamagedError, InvalidError, TooLargeError
from tests.slides.files import tissue, write_ndpi, write_svs

POINT = json.dumps({"type": "Point", "coordinates": [10, 20]}).encode()


def facts(shapes):
    return [(shape.label, shape.kind, shape.region.box) for shape in shapes]


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, POINT)
    return data.getvalue()


def with_file(slides, path):
    return {"k7": slides["k7"].model_copy(update={"path": str(path)})}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("k7.geojson.gz", gzip.compress(POINT)),
        ("export.zip", zipped("k7.geojson", "__MACOSX/._k7.geojson")),
    ],
    ids=["gzip", "zip"],
)
def test_a_compressed_file_is_read_and_finds_its_slide(slides, name, data):
    (shape,) = read_annotations(name, data, slides)
    assert (shape.slide, shape.vertices.tolist()) == ("k7", [[10, 20]])


@pytest.mark.parametrize(
    ("name", "data", "error"),
    [
        ("k7.geojson.gz", gzip.compress(POINT)[:-12], DamagedError),
        ("k7.geojson.gz", gzip.compress(POINT + b" " * 2000), TooLargeError),
        ("k7.zip", zipped("k7.geojson")[:40], DamagedError),
        ("k7.zip", zipped(), InvalidError),
        ("k7.zip", zipped(*(f"k7.{n}.geojson" for n in range(100))), TooLargeError),
    ],
    ids=["cut gzip", "too large unpacked", "cut zip", "no files", "too large together"],
)
def test_a_bad_compressed_file_is_refused(slides, monkeypatch, name, data, error):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(error, match="k7"):
        read_annotations(name, data, slides)


@pytest.mark.parametrize("name", ["field.geojson.gz", "asap.xml"])
def test_the_reported_files_give_their_tumour(real_data, slides, name):
    shapes = read_annotations(name, (real_data / "odd-files" / name).read_bytes(), slides, "k7")
    assert facts(shapes) == [("Tumour", "outline", (900, 1000, 300, 300))]


def test_asap_gives_each_type_of_shape_with_its_group(slides):
    def annotation(kind, group, *points):
        inner = "".join(
            f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(points)
        )
        start = f'<Annotation Name="A" Type="{kind}" PartOfGroup="{group}">'
        return f"{start}<Coordinates>{inner}</Coordinates></Annotation>"

    inner = [
        annotation("Spline", "Tumour", (0, 0), ("29,5", 0), (15, 20)),
        annotation("PointSet", "Mitosis", (1, 2), (3, 4)),
        annotation("Measurement", "None", (0, 0), (5, 5)),
    ]
    text = f"<ASAP_Annotations><Annotations>{''.join(inner)}</Annotations></ASAP_Annotations>"
    assert facts(read_annotations("k7.xml", text.encode(), slides)) == [
        ("Tumour", "outline", (0, 0, 30, 20)),
        ("Mitosis", "point", (1, 2, 1, 1)),
        ("Mitosis", "point", (3, 4, 1, 1)),
        (None, "line", (0, 0, 5, 5)),
    ]


NDPA = b"""<annotations>
<ndpviewstate><title>Tumour</title><annotation type="freehand"><closed>1</closed><pointlist>
<point><x>3000000</x><y>-2000000</y></point><point><x>3010000</x><y>-2000000</y></point>
<point><x>3010000</x><y>-1995000</y></point></pointlist></annotation></ndpviewstate>
<ndpviewstate><title/><annotation type="circle">
<x>2990000</x><y>-2000000</y><radius>5000</radius></annotation></ndpviewstate>
<ndpviewstate><title>Mitosis</title><annotation type="pin">
<x>2950000</x><y>-2025000</y></annotation></ndpviewstate>
<ndpviewstate><annotation type="linearmeasure">
<x1>3000000</x1><y1>-2000000</y1><x2>3001000</x2><y2>-1999000</y2></annotation></ndpviewstate>
<ndpviewstate><title>A saved view</title></ndpviewstate>
</annotations>"""


def test_ndpa_counts_nanometres_from_the_centre_of_the_glass(slides, tmp_path):
    path = write_ndpi(tmp_path / "a.ndpi", tissue(256, 128), (3_000_000, -2_000_000))
    assert facts(read_annotations("a.ndpi.ndpa", NDPA, with_file(slides, path))) == [
        ("Tumour", "outline", (128, 64, 20, 10)),
        (None, "outline", (98, 54, 20, 20)),
        ("Mitosis", "point", (28, 14, 1, 1)),
        (None, "line", (128, 64, 2, 2)),
    ]


def test_the_reported_ndpa_gives_its_outline(real_data, slides, tmp_path):
    path = write_ndpi(tmp_path / "a.ndpi", tissue(512, 512), (500_000, 600_000))
    data = (real_data / "odd-files/a.ndpi.ndpa").read_bytes()
    shapes = read_annotations("a.ndpi.ndpa", data, with_file(slides, path))
    assert facts(shapes) == [("T", "outline", (154, 54, 300, 300))]


def test_ndpa_is_never_placed_by_guessing(slides, tmp_path):
    converted = write_svs(tmp_path / "a.svs", tissue(256, 128))
    with pytest.raises(InvalidError, match="Hamamatsu file that it was drawn on"):
        read_annotations("k7.ndpa", NDPA, with_file(slides, converted))
    with pytest.raises(InvalidError, match="'k7' cannot be read") as caught:
        read_annotations("k7.ndpa", NDPA, with_file(slides, tmp_path / "Smith.ndpi"))
    assert "Smith" not in str(caught.value)


def test_each_file_in_a_zip_goes_to_the_slide_that_it_names(slides):
    data = zipped("k7.geojson", "007.geojson")
    assert [shape.slide for shape in read_annotations("hits.zip", data, slides)] == ["k7", "007"]
    with pytest.raises(InvalidError, match="cannot be given one slide"):
        read_annotations("hits.zip", data, slides, "k7")
    with pytest.raises(InvalidError, match="does not say which slide"):
        read_annotations("hits.zip", zipped("k7.geojson", "other.geojson"), slides, None, "k7")
