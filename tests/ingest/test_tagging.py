import pytest

from cbir_ray import Client
from cbir_ray.catalog.tokens import add_token
from cbir_ray.errors import ForbiddenError, InvalidError, NotFoundError
from cbir_ray.serving.http.app import create_app
from load_tests.servers import in_thread
from tests.drawn import first


def test_tags_are_merged_and_an_open_session_sees_them_at_once(kidneys, drawings):
    session = kidneys.query("k0", first(drawings["k0"], "normal")).session
    tagged = kidneys.tag(["k3", "k2"], {" Organ ": " Kidney ", "case": "c"})
    assert [(slide.id, slide.case, slide.tags) for slide in tagged] == [
        ("k3", "c", {"stain": "HE", "organ": "Kidney"}),
        ("k2", "c", {"stain": "PAS", "organ": "Kidney"}),
    ]
    kidneys.tag("k2", {"organ": None})
    hits = kidneys.feedback(session, within={"organ": ["kidney"]}).hits
    assert {(hit.slide, hit.case, hit.tags["organ"]) for hit in hits} == {("k3", "c", "Kidney")}


@pytest.mark.parametrize("nothing", [None, "", "N/A"])
def test_a_case_is_taken_away_as_in_a_manifest(kidneys, nothing):
    assert kidneys.tag("k0", {"case": nothing})[0].case is None


def test_a_bad_request_changes_no_slide(kidneys):
    before = kidneys.slides()
    with pytest.raises(NotFoundError, match="no slide 'k9'"):
        kidneys.tag(["k0", "k9"], {"organ": "kidney"})
    with pytest.raises(InvalidError, match="slide is not a tag"):
        kidneys.tag("k0", {"Slide": "other"})
    assert kidneys.slides() == before


def test_tags_outlive_indexing_the_file_again(kidneys, drawn_slides):
    tagged = kidneys.tag("k0", {"organ": "kidney"})
    assert kidneys.index(drawn_slides[0].parent / "k0.png").unchanged == ["k0"]
    assert kidneys.slides()[:1] == tagged


def test_only_an_admin_decides_what_may_leave_the_premises(kidneys):
    catalog = kidneys.backend.archive.catalog
    reader, admin = add_token(catalog, "reader"), add_token(catalog, "admin", admin=True)
    with in_thread(create_app(kidneys.backend)) as url:
        with Client(url, reader) as client, pytest.raises(ForbiddenError):
            client.tag("k0", {"cloud": "yes"})
        assert not catalog.snapshot().cloud_keys
        with Client(url, admin) as client:
            assert client.tag("k0", {"cloud": "yes"}) == kidneys.slides()[:1]
    assert catalog.snapshot().cloud_keys == {catalog.snapshot().slide("k0").key}
