import cv2
import numpy as np
import pytest

from cbir_ray import Library, Region
from cbir_ray.demo.drawings import kidney
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.slides import encode_image
from tests.drawn import first, kind_of, overlap


@pytest.fixture
def answer(kidneys, drawings):
    return kidneys.query("k0", first(drawings["k0"], "normal"))


def verdicts(drawings, hits, kind):
    """A hit is right if it shows the middle of an object of the kind, and not just its rim."""

    def shows_one(hit):
        middles = (
            Region.of(*box.centre, 1, 1) for k, box in drawings[hit.slide].things if k == kind
        )
        return any(middle.clipped_to(hit.region) for middle in middles)

    return {hit.id: kind_of(drawings, hit) == kind and shows_one(hit) for hit in hits}


def test_no_labels_give_the_current_page(kidneys, answer):
    assert kidneys.feedback(answer.session) == answer


@pytest.mark.parametrize("relevant", [True, False])
def test_one_label_is_enough_and_its_place_is_not_shown_again(kidneys, answer, relevant):
    marked = answer.hits[0]
    hits = kidneys.feedback(answer.session, {marked.id: relevant}).hits
    assert len(hits) == 20
    assert not any(hit.slide == marked.slide and overlap(hit.region, marked.region) for hit in hits)
    assert [hit.score for hit in hits[:5]] != [hit.score for hit in answer.hits[1:6]]


def test_labels_steer_the_search_to_places_that_it_had_not_found(kidneys, drawings):
    answer = kidneys.query("k0", (330, 330, 130, 130), top=5)
    assert "sclerosed" not in {kind_of(drawings, hit) for hit in answer.hits}
    labels = [{"hit": hit.id, "relevant": False} for hit in answer.hits]
    labels += [
        {"slide": name, "region": first(drawings[name], "sclerosed"), "relevant": True}
        for name in ("k1", "k2")
    ]
    hits = kidneys.feedback(answer.session, labels, top=4).hits
    assert [kind_of(drawings, hit) for hit in hits] == ["sclerosed"] * 4


def test_the_latest_label_stands_and_null_takes_it_back(kidneys, answer):
    one, two = (hit.id for hit in answer.hits[:2])
    kidneys.feedback(answer.session, {one: True, two: True})
    labels = kidneys.label(answer.session, {one: False}).labels
    assert {label.hit: label.relevant for label in labels} == {one: False, two: True}
    assert kidneys.feedback(answer.session, {one: None, two: None}) == answer


@pytest.mark.parametrize("hit", ["nonsense", "0123456789ab-0-0-10-10"])
def test_an_unknown_hit_stores_none_of_the_labels(kidneys, answer, hit):
    with pytest.raises(NotFoundError, match="no hit"):
        kidneys.feedback(answer.session, {answer.hits[0].id: True, hit: True})
    assert kidneys.session(answer.session).labels == []


def test_an_unknown_or_removed_session_is_not_found(kidneys, answer):
    kidneys.remove_session(answer.session)
    for session in ("nonsense", answer.session):
        with pytest.raises(NotFoundError, match="no session"):
            kidneys.feedback(session)


def test_a_named_session_outlives_a_restart(kidneys, drawings, answer):
    page = kidneys.feedback(answer.session, verdicts(drawings, answer.hits[:8], "normal"))
    kidneys.name_session(answer.session, "glomeruli")
    with Library(kidneys.path) as again:
        assert again.feedback("glomeruli") == page
        assert [(s.name, s.label_count) for s in again.sessions()] == [("glomeruli", 8)]
        with pytest.raises(InvalidError, match="already named"):
            again.name_session(again.query("k1", (0, 0, 99, 99)).session, "glomeruli")


def test_a_session_outlives_re_indexing_and_runs_on_a_later_slide(
    kidneys, drawn_slides, drawings, answer, tmp_path
):
    kidneys.feedback(answer.session, verdicts(drawings, answer.hits, "normal"))
    later = kidney(832, 832, 9)
    (tmp_path / "later.png").write_bytes(encode_image(later.pixels, "png"))
    assert len(kidneys.index(drawn_slides[0], tmp_path / "later.png", smallest=70).indexed) == 5
    assert [label.lost for label in kidneys.session(answer.session).labels] == [False] * 20
    hits = kidneys.feedback(answer.session, top=3, within={"slide": ["later"]}).hits
    assert [kind_of({"later": later}, hit) for hit in hits] == ["normal"] * 3


def test_a_session_goes_on_from_its_labels_when_its_slide_is_removed(kidneys, drawings, answer):
    elsewhere = [hit for hit in answer.hits if hit.slide != "k0"][:3]
    kidneys.feedback(answer.session, verdicts(drawings, elsewhere, "normal"))
    unlabelled = kidneys.query("k0", (0, 0, 99, 99))
    assert kidneys.remove_slide("k0").sessions == [answer.session]
    assert kind_of(drawings, kidneys.feedback(answer.session).hits[0]) == "normal"
    with pytest.raises(NotFoundError, match="removed or has changed"):
        kidneys.feedback(unlabelled.session)


@pytest.mark.parametrize("kind", ["normal", "sclerosed"])
def test_find_all_counts_every_object_once(kidneys, drawings, kind, tmp_path):
    answer = kidneys.query("k0", first(drawings["k0"], kind), within={"case": ["a"]})
    kidneys.label(answer.session, verdicts(drawings, answer.hits, kind))
    cv2.imwrite(tmp_path / "glass.png", np.full((300, 300, 3), 243, np.uint8))
    assert kidneys.index(tmp_path / "glass.png").no_tissue == ["glass"]
    counts = kidneys.find_all(answer.session)
    truth = {name: [k for k, _ in drawn.things].count(kind) for name, drawn in drawings.items()}
    assert {slide.slide: slide.count for slide in counts.slides} == truth | {"glass": 0}
    assert {kind_of(drawings, hit) for slide in counts.slides for hit in slide.matches} == {kind}
    assert kidneys.find_all(answer.session, within={"slide": ["k3"]}).total == truth["k3"]


def test_find_all_needs_labels(kidneys, answer):
    with pytest.raises(InvalidError, match="mark some hits first"):
        kidneys.find_all(answer.session)


def test_the_heat_map_is_warm_on_matches_and_clear_elsewhere(kidneys, drawings, answer):
    kidneys.label(answer.session, verdicts(drawings, answer.hits, "normal"))
    data = kidneys.heat_map(answer.session, "k3", size=288).data
    alpha = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)[..., 3]
    assert alpha.shape == (208, 288)
    for kind, region in drawings["k3"].things:
        x, y = (int(value / 4) for value in region.centre)
        assert alpha[y, x] > 127 if kind == "normal" else alpha[y, x] == 0
    assert np.median(alpha) == 0
