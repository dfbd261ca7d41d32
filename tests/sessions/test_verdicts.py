"""Which labels count, and what an answer says of those that do not."""

import pytest

from cbir_ray import Region
from cbir_ray.demo.drawings import blood
from cbir_ray.errors import InvalidError, UnavailableError
from cbir_ray.sessions import described
from cbir_ray.slides import encode_image
from tests.drawn import first, kind_of, overlap


@pytest.fixture
def own(drawings):
    return first(drawings["k0"], "normal")


@pytest.fixture
def answer(kidneys, drawings, own):
    answer = kidneys.query("k0", own)
    kidneys.label(answer.session, {h.id: kind_of(drawings, h) == "normal" for h in answer.hits})
    return answer


def beside(slide, region, relevant):
    """A label on the same place as a region, under another box."""
    moved = region.model_copy(update={"x": region.x + 9})
    return {"slide": slide, "region": moved, "relevant": relevant}


def counted(library, session, slide, region):
    (count,) = library.find_all(session, within={"slide": [slide]}).slides
    return sum(overlap(match.region, region) for match in count.matches)


@pytest.mark.parametrize("place", ["the query", "a hit"])
def test_the_latest_verdict_on_a_place_decides_whether_it_counts(kidneys, answer, own, place):
    slide, region = (
        ("k0", own) if place == "the query" else (answer.hits[0].slide, answer.hits[0].region)
    )
    assert counted(kidneys, answer.session, slide, region) == 1
    kidneys.label(answer.session, [beside(slide, region, False)])
    assert counted(kidneys, answer.session, slide, region) == 0
    kidneys.label(answer.session, [{"slide": slide, "region": region, "relevant": True}])
    assert counted(kidneys, answer.session, slide, region) == 1


def test_an_overruled_label_teaches_nothing(kidneys, answer):
    hit = answer.hits[0]
    labels = kidneys.label(answer.session, [beside(hit.slide, hit.region, False)]).labels
    assert [label.hit for label in labels if label.overruled] == [hit.id]
    with_both = kidneys.find_all(answer.session)
    kidneys.label(answer.session, {hit.id: None})
    assert kidneys.find_all(answer.session) == with_both


def test_a_query_that_is_labelled_wrong_gives_way_to_what_is_labelled_right(kidneys, drawings, own):
    session = kidneys.query("k0", own).session
    assert kidneys.feedback(session, [beside("k0", own, False)]).hits
    right = beside("k1", first(drawings["k1"], "sclerosed"), True)
    hits = kidneys.feedback(session, [right], top=4).hits
    assert [kind_of(drawings, hit) for hit in hits] == ["sclerosed"] * 4


def test_labels_on_a_removed_slide_are_named_until_they_are_taken_back(kidneys, answer):
    lost = [hit.id for hit in answer.hits if hit.slide == "k2"]
    kidneys.remove_slide("k2")
    for result in (kidneys.feedback(answer.session), kidneys.find_all(answer.session)):
        (gap,) = result.missing
        assert (result.complete, gap.slides, gap.labels) == (False, ["k2"], lost)
        assert str(gap).startswith(f"Not used: {len(lost)} labels on k2. The slide was removed")
    assert kidneys.feedback(answer.session, dict.fromkeys(lost)).complete


def test_the_loss_of_the_querys_slide_is_named(kidneys, answer):
    kidneys.remove_slide("k0")
    assert "the query was cut from" in kidneys.find_all(answer.session).missing[-1].reason


def test_a_session_outlives_a_slide_that_its_filter_names(kidneys, own):
    within = {"stain": ["pas", "he"], "slide": ["k1", "k2"]}
    answer = kidneys.query("k0", own, within=within)
    kidneys.label(answer.session, {next(h.id for h in answer.hits if h.slide == "k1"): True})
    kidneys.remove_slide("k2")
    page, counts = kidneys.feedback(answer.session), kidneys.find_all(answer.session, within=within)
    assert {hit.slide for hit in page.hits} == {"k1"}
    assert [gap.slides for gap in page.missing] == [[], ["k2"]]
    assert counts.missing == page.missing
    for method in ("dense", "hah"):
        with pytest.raises(InvalidError, match=r"No slide's stain is 'pas'. The nearest is 'HE'"):
            kidneys.query("k0", own, within=within, method=method)


def test_hits_and_counts_carry_their_slides_case_and_tags(kidneys, answer, own):
    scan = kidneys.query("k0", own, method="hah", within={"case": ["B"]}, top=3)
    (count,) = kidneys.find_all(answer.session, within={"case": ["b"]}).slides
    found = [count, *count.matches, *scan.hits, *kidneys.feedback(scan.session).hits]
    found += [hit for hit in answer.hits if hit.slide == "k2"]
    assert all((each.case, each.tags) == ("b", {"stain": "PAS"}) for each in found)


def test_a_slide_that_cannot_be_scored_is_not_shown_as_having_no_matches(kidneys, answer, tmp_path):
    (tmp_path / "smear.png").write_bytes(encode_image(blood(640, 480, 0).pixels, "png"))
    kidneys.index(tmp_path / "smear.png", profile="blood", mpp=0.146)
    with pytest.raises(InvalidError, match="indexed as blood, and the session searches tissue"):
        kidneys.heat_map(answer.session, "smear")
    for ask in (kidneys.feedback, kidneys.find_all):
        assert ask(answer.session, within={"slide": ["smear"]}).missing[0].slides == ["smear"]
    catalog = kidneys.backend.archive.catalog
    catalog.publish([catalog.snapshot().slide("k3").model_copy(update={"space": None})])
    with pytest.raises(InvalidError, match="Indexing has not finished"):
        kidneys.heat_map(answer.session, "k3")


def test_of_many_drawn_labels_only_the_latest_are_described_and_each_only_once(
    kidneys, own, monkeypatch
):
    session = kidneys.query("k0", own).session
    regions = [Region.of(300 + 3 * (n % 50), 300 + 3 * (n // 50), 99, 99) for n in range(2000)]
    kidneys.label(session, [{"slide": "k1", "region": r, "relevant": False} for r in regions])
    batches, describe = [], described.describe_places

    def times_out_once(archive, snapshot, places):
        batches.append([place.region for place in places])
        if len(batches) == 4:
            raise UnavailableError("The search actor did not answer in time.")
        return describe(archive, snapshot, places)

    monkeypatch.setattr(described, "describe_places", times_out_once)
    assert len(kidneys.feedback(session).missing[0].labels) == 350
    assert kidneys.feedback(session).complete
    assert kidneys.find_all(session, within={"slide": ["k3"]}).complete
    del batches[3]
    assert [region for batch in batches for region in batch] == regions[-500:]
    assert max(map(len, batches)) == described.PLACES_PER_CALL
