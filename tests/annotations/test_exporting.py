import csv
import io
import json
import pickle
import re
import shutil
import zipfile
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from cbir_ray import Library
from cbir_ray.errors import InvalidError
from cbir_ray.models.base import Region
from cbir_ray.slides import decode_image
from tests.atlas.sections import OFFSET

BOX = (20, 20, 200, 200)


@pytest.fixture
def library(sections, tmp_path):
    with Library(shutil.copytree(sections, tmp_path / "library")) as library:
        yield library


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


@pytest.mark.parametrize("kind", ["geojson", "xml", "csv"])
def test_hits_come_back_from_their_export_where_they_were(library, tmp_path, kind):
    answer = library.query("one", BOX, within={"slide": ["offset"]}, top=3)
    library.export(answer, kind).save(tmp_path / f"hits.{kind}")
    back = library.import_regions(tmp_path / f"hits.{kind}")
    assert [(each.slide, each.region) for each in back] == [
        (h.slide, h.region) for h in answer.hits
    ]


def test_geojson_has_classes_scores_and_the_bounds_shift(library):
    answer = library.query("one", BOX, within={"slide": ["offset"]}, top=1)
    (hit,) = answer.hits
    (feature,) = json.loads(library.export(answer, "geojson").data)["features"]
    corner = [hit.region.x - OFFSET[0], hit.region.y - OFFSET[1]]
    assert feature["geometry"]["coordinates"][0][0] == corner
    assert feature["properties"]["measurements"] == {"score": hit.score}
    assert feature["properties"]["classification"]["name"] == "hit"


def test_labels_join_the_hits_once_unless_left_out(library):
    answer = library.query("one", BOX, top=2)
    drawn = {"slide": "two", "region": (300, 1, 200, 200), "relevant": False}
    library.label(answer.session, [{"hit": answer.hits[1].id, "relevant": True}, drawn])

    def labels(result, **options):
        return [row["label"] for row in rows_of(library.export(result, "csv", **options).data)]

    assert labels(answer) == ["hit", "right", "wrong"]
    assert labels(answer, labels=False) == ["hit", "hit"]
    assert labels(answer.session) == ["right", "wrong"]


def test_a_hit_beyond_any_slide_is_refused(library):
    answer = library.query("one", BOX, top=1)
    far = answer.hits[0].model_copy(update={"region": Region.of(2**30, 0, 2**30, 1)})
    with pytest.raises(InvalidError, match="beyond any slide"):
        library.export(answer.model_copy(update={"hits": [far]}), "csv")


def test_a_training_set_holds_the_labelled_pixels_and_their_cases(library):
    session = library.query("one", BOX).session
    with pytest.raises(InvalidError, match="none yet"):
        library.export(session, "training")
    library.label(session, [{"slide": "two", "region": BOX, "relevant": True}])
    archive = zipfile.ZipFile(io.BytesIO(library.export(session, "training").data))
    (row,) = rows_of(archive.read("manifest.csv"))
    assert (row["label"], row["slide"], row["case"]) == ("right", "two", "B")
    pixels = decode_image(archive.read(row["path"]))
    assert np.array_equal(pixels, decode_image(library.crop("two", BOX).data))


def test_tags_are_exported_as_text_and_never_replace_a_column(library, tmp_path):
    library.tag("two", {"organ": "=cmd()", "@note": "+1", "x": "7", "label": "mine"})
    answer = library.query("one", BOX, within={"slide": ["two"]}, top=1)
    (hit,) = answer.hits
    library.label(answer.session, {hit.id: True})
    training = zipfile.ZipFile(io.BytesIO(library.export(answer, "training").data))
    expected = {"case": "B", "organ": "'=cmd()", "'@note": "'+1", "tag x": "7", "tag label": "mine"}
    expected |= {"x": str(hit.region.x), "label": "right"}
    for table in (library.export(answer, "csv").data, training.read("manifest.csv")):
        assert rows_of(table)[0].items() >= expected.items()
    (feature,) = json.loads(library.export(answer, "geojson").data)["features"]
    assert feature["properties"]["metadata"]["organ"] == "=cmd()"
    assert b'Name="organ" Id="0" Value="=cmd()"' in library.export(answer, "xml").data
    assert "organ: =cmd()" in answer._repr_html_()
    sheet = library.export(answer, "png").data
    library.tag("two", {"organ": "colon"})
    assert library.export(answer, "png").data != sheet


@pytest.fixture
def on_two_slides(library):
    """A page with a hit on each of two slides, both labelled."""
    answer = library.query("one", BOX, within={"slide": ["two", "fine"]}, per_slide=1)
    library.label(answer.session, {hit.id: True for hit in answer.hits})
    return answer


@pytest.mark.parametrize("kind", ["geojson", "xml", "csv", "png", "training"])
def test_a_removed_slide_costs_only_its_own_places_and_they_are_named(library, on_two_slides, kind):
    assert library.export(on_two_slides, kind).left_out is None
    library.remove_slide("two")
    file = library.export(on_two_slides, kind)
    lost = "1 label" if kind == "training" else "1 hit and 1 label"
    assert file.left_out == f"Left out: {lost} on two (removed or changed)."
    if kind == "training":
        archive = zipfile.ZipFile(io.BytesIO(file.data))
        assert archive.read("left-out.txt").decode().strip() == file.left_out
        assert [row["slide"] for row in rows_of(archive.read("manifest.csv"))] == ["fine"]
    elif kind != "png":
        assert b"fine" in file.data


def test_a_slide_whose_file_is_gone_is_left_out_only_where_pixels_are_needed(
    library, on_two_slides, tmp_path
):
    catalog = library.backend.archive.catalog
    moved = catalog.snapshot().slide("two").model_copy(update={"path": str(tmp_path / "gone.svs")})
    catalog.publish([moved])
    assert library.export(on_two_slides, "csv").left_out is None
    assert "on two (cannot be read)" in library.export(on_two_slides, "png").left_out


def test_only_the_latest_verdict_on_a_place_is_exported(library):
    session = library.query("one", BOX).session
    for box, relevant in (BOX, True), ((25, 25, 200, 200), False):
        library.label(session, [{"slide": "two", "region": box, "relevant": relevant}])
    assert [row["label"] for row in rows_of(library.export(session, "csv").data)] == ["wrong"]


def test_a_contact_sheet_shows_an_uploaded_query_beside_its_hits(library):
    answer = library.query(image=library.crop("one", BOX).data, top=3)
    sheet = np.array(Image.open(io.BytesIO(library.export(answer, "png").data)))
    pinkness = [np.subtract(*part[60:200, :, :2].mean(axis=(0, 1))) for part in np.hsplit(sheet, 4)]
    assert min(pinkness) > 30


def test_a_point_gets_a_box_and_a_shape_off_the_slide_is_refused(library, tmp_path):
    (tmp_path / "one.csv").write_text("x,y\n100,200\n")
    (found,) = library.import_regions(tmp_path / "one.csv", point_size=40)
    assert found.region.box == (80, 180, 40, 40)
    (tmp_path / "one.csv").write_text("x,y\n100,20000\n")
    with pytest.raises(InvalidError, match="outside the slide 'one'"):
        library.import_regions(tmp_path / "one.csv")


def test_in_a_notebook_an_answer_is_a_gallery(library):
    answer = library.query("one", BOX, top=3)
    for page in (answer, library.feedback(answer.session, top=3)):
        pictures = re.findall(r"base64,([^\"]+)", page._repr_html_())
        assert list(map(b64decode, pictures)) == [t.jpeg for t in library.thumbnails(page.hits)]


def test_a_gallery_keeps_names_as_text_and_outlives_its_library(library):
    answer = library.query("one", BOX, top=1)
    assert pickle.loads(pickle.dumps(answer)) == answer
    renamed = answer.model_copy(
        update={"hits": [answer.hits[0].model_copy(update={"slide": "<b>"})]}
    )
    library.close()
    assert "&lt;b&gt;" in renamed._repr_html_()
