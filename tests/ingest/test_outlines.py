import json

import numpy as np
import pytest

from cbir_ray.demo.drawings import blood
from cbir_ray.errors import ForbiddenError, InvalidError, NotFoundError
from cbir_ray.ingest import indexer
from cbir_ray.models.slides import Indexing
from cbir_ray.slides import decode_image, encode_image
from tests.ingest.archive import checked, index, records
from tests.slides.files import tissue, write_scn

LEFT, RIGHT = (0, 0, 96, 160), (96, 0, 96, 160)


def ring(x, y, width, height):
    return [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]


def feature(*boxes, label="Tissue"):
    geometry = {"type": "Polygon", "coordinates": [ring(*box) for box in boxes]}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"classification": {"name": label}},
    }


def geojson(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def xml(path, box):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in ring(*box))
    region = f'<Region Type="0"><Vertices>{vertices}</Vertices></Region>'
    path.write_text(
        f"<Annotations><Annotation><Regions>{region}</Regions></Annotation></Annotations>"
    )
    return path


def indexed_at(library, slide, *points):
    white, width = decode_image(library.mask(slide).data)[..., 0] > 0, records(library)[slide].width
    return [
        bool(white[y * white.shape[1] // width, x * white.shape[1] // width]) for x, y in points
    ]


def halves(library, slide):
    return indexed_at(library, slide, (48, 80), (144, 80))


def test_a_manifest_gives_outlines_in_either_format_and_takes_them_away(empty, folder):
    geojson(folder / "left.geojson", feature(LEFT))
    xml(folder / "right.xml", RIGHT)
    manifest = folder / "slides.csv"
    manifest.write_text("path,outline\na.png,left.geojson\nb.png,right.xml\nc.png,")
    index(empty, manifest)
    assert [halves(empty, name) for name in "abc"] == [[True, False], [False, True], [True, True]]
    assert records(empty)["a"].tags == {}
    hits = empty.query("c", (32, 32, 48, 48), within={"slide": ["a"]}, top=50).hits
    assert 0 < max(hit.region.x for hit in hits) < 96
    manifest.write_text("path,outline\na.png,\nb.png,right.xml\nc.png,")
    assert index(empty, manifest).indexed == ["a"]
    assert halves(empty, "a") == [True, True]


def test_only_a_change_of_shape_has_the_slide_encoded_again(library, folder):
    outline = geojson(folder / "a.geojson", feature(LEFT))
    assert index(library, folder, outline=folder).indexed == ["a"]
    geojson(outline, feature(LEFT, label="Tumor"))
    assert index(library, folder).indexed == []
    geojson(outline, feature(RIGHT))
    assert index(library, folder).indexed == ["a"]
    assert halves(library, "a") == [False, True]

    library.backend.archive.files.path(records(library)["a"].maps).unlink()
    checked(library)
    assert halves(library, "a") == [False, True]

    outline.unlink()
    (failure,) = index(library, folder).failures
    assert "a.geojson does not exist" in failure.message
    assert index(library, folder, outline="none").indexed == ["a"]
    assert halves(library, "a") == [True, True]


def test_holes_and_ignored_areas_are_left_out_and_overlaps_are_not(empty, folder):
    shapes = feature(LEFT, (20, 20, 20, 20)), feature((60, 60, 120, 90))
    outline = geojson(folder / "o.json", *shapes, feature((20, 100, 20, 20), label="Ignore*"))
    index(empty, folder / "a.png", outline=outline)
    points = (30, 30), (30, 110), (80, 80), (150, 80), (150, 20)
    assert indexed_at(empty, "a", *points) == [False, False, True, True, False]


def test_qupath_counts_from_the_scanned_area(empty, tmp_path):
    write_scn(tmp_path / "s.scn", tissue(256, 256), (256, 128), (1024, 768))
    outline = geojson(tmp_path / "s.geojson", feature((0, 0, 128, 256)))
    index(empty, tmp_path / "s.scn", outline=outline)
    assert indexed_at(empty, "s", (64, 100), (320, 250), (450, 250)) == [False, True, False]


def test_on_a_smear_the_leukocytes_inside_are_indexed(empty, tmp_path):
    smear = blood(960, 640, 0)
    (tmp_path / "s.png").write_bytes(encode_image(smear.pixels, "png"))
    outline = xml(tmp_path / "s.xml", (0, 0, 600, 640))
    index(empty, tmp_path / "s.png", profile="blood", outline=outline)
    inside = np.array([region.centre[0] < 600 for _, region in smear.things])
    assert 0 < records(empty)["s"].windows == inside.sum() < len(inside)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("o.geojson", "{", "not valid JSON"),
        ("o.geojson", '{"type": "Point", "coordinates": [5, 5]}', "no closed shape"),
        ("o.geojson", json.dumps(feature((5000, 5000, 90, 90))), "encloses nothing"),
        ("o.csv", "x,y\n1,2", "must be QuPath GeoJSON"),
        ("o.xml", None, "o.xml does not exist"),
    ],
)
def test_a_bad_outline_fails_its_slide_alone(empty, folder, name, text, cause):
    if text:
        (folder / name).write_text(text)
    (folder / "slides.csv").write_text(f"path,outline\na.png,{name}\nb.png,")
    report = index(empty, folder / "slides.csv")
    assert report.indexed == ["b"]
    assert cause in report.failures[0].message


def test_a_bad_option_is_refused_before_anything_is_indexed(empty, folder):
    with pytest.raises(InvalidError, match="for one slide, and 3 were given"):
        index(empty, folder, outline=xml(folder / "o.xml", LEFT))
    with pytest.raises(NotFoundError, match="absent does not exist"):
        index(empty, folder, outline=folder / "absent")


def test_a_server_reads_outlines_only_inside_its_slide_folders(empty, folder, tmp_path):
    def served(path, **options):
        request = Indexing(paths=[str(path)], encoder="colour-texture", **options)
        return indexer.index(empty.backend.archive, request, lambda *_: None, [folder])

    outside = xml(tmp_path / "o.xml", LEFT)
    with pytest.raises(ForbiddenError):
        served(folder / "a.png", outline=str(outside))
    (folder / "b.xml").symlink_to(outside)
    (folder / "slides.csv").write_text("path,outline\na.png,../o.xml\nb.png,\nc.png,../absent.xml")
    report = served(folder / "slides.csv", outline=str(folder))
    assert ["is outside" in failure.message for failure in report.failures] == [True] * 3
