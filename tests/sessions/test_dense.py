from collections import Counter
from itertools import combinations

import cv2
import numpy as np
import pytest

from cbir_ray import Library, Region
from cbir_ray.backend.scope import Scope
from cbir_ray.demo.drawings import blood, kidney
from cbir_ray.errors import InvalidError, NotFoundError, TooLargeError
from cbir_ray.models.search import Query
from cbir_ray.search import stages
from cbir_ray.sessions.dense import DenseSearch
from cbir_ray.sessions.start import new_session
from cbir_ray.slides import encode_image
from tests.drawn import first, kind_of, overlap


def png(pixels):
    return encode_image(np.ascontiguousarray(pixels), "png")


def cut(drawing, region):
    return drawing.pixels[region.y : region.y + region.height, region.x : region.x + region.width]


@pytest.fixture
def glomerulus(drawings):
    return "k0", first(drawings["k0"], "normal")


@pytest.mark.parametrize("kind", ["normal", "sclerosed"])
def test_finds_the_same_kind_of_thing(kidneys, drawings, kind):
    answer = kidneys.query("k0", first(drawings["k0"], kind), top=6)
    assert answer.complete
    assert [kind_of(drawings, hit) for hit in answer.hits] == [kind] * 6


def test_hits_are_ordered_distinct_on_their_slides_and_not_the_query(kidneys, glomerulus):
    hits = kidneys.query(*glomerulus, top=60).hits
    assert len(hits) == 60
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert not any(
        a.slide == b.slide and overlap(a.region, b.region) for a, b in combinations(hits, 2)
    )
    assert not any(hit.slide == "k0" and overlap(hit.region, glomerulus[1]) for hit in hits)
    assert all(hit.region.clipped_to(Region.of(0, 0, 1152, 832)) == hit.region for hit in hits)


def test_with_nothing_excluded_the_query_finds_itself_first(kidneys, glomerulus):
    best = kidneys.query(*glomerulus, exclude="none").hits[0]
    assert best.slide == "k0"
    assert overlap(best.region, glomerulus[1])


@pytest.mark.parametrize(
    ("options", "slides"),
    [
        ({"exclude": "slide"}, {"k1", "k2", "k3"}),
        ({"exclude": "case"}, {"k2", "k3"}),
        ({"within": {"slide": ["k3"]}}, {"k3"}),
        ({"within": {"case": ["a"]}}, {"k0", "k1"}),
        ({"within": {"Stain": ["HE"], "case": ["a", "b"]}, "exclude": "slide"}, {"k1"}),
    ],
)
def test_filters_leave_a_full_page(kidneys, glomerulus, options, slides):
    hits = kidneys.query(*glomerulus, top=30, **options).hits
    assert len(hits) == 30
    assert {hit.slide for hit in hits} == slides


def test_caps_apply_before_the_top(kidneys, glomerulus):
    by_slide = Counter(hit.slide for hit in kidneys.query(*glomerulus, per_slide=2).hits)
    assert by_slide == {"k0": 2, "k1": 2, "k2": 2, "k3": 2}
    by_case = Counter(hit.slide for hit in kidneys.query(*glomerulus, per_case=3).hits)
    assert (by_case["k0"] + by_case["k1"], by_case["k2"], by_case["k3"]) == (3, 3, 3)


def test_a_filter_that_nothing_passes_gives_an_empty_page(kidneys, glomerulus):
    answer = kidneys.query(*glomerulus, within={"stain": ["PAS"], "case": ["a"]})
    assert (answer.hits, answer.complete) == ([], True)


@pytest.mark.parametrize(
    "box",
    [
        (300, 300, 50, 50),
        (100, 300, 900, 60),
        (0, 0, 1152, 832),
        (-40, -40, 200, 200),
        (500, 0, 4, 832),
    ],
)
def test_a_region_of_any_size_and_shape_is_answered(kidneys, box):
    assert kidneys.query("k0", box, top=3).hits


def test_hits_have_the_shape_of_the_query(kidneys):
    for hit in kidneys.query("k0", (300, 300, 300, 100), top=5).hits:
        assert max(hit.region.box[2:]) / min(hit.region.box[2:]) == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("query", "error", "words"),
    [
        ({"slide": "nine", "region": (0, 0, 99, 99)}, NotFoundError, "no slide 'nine'"),
        ({"slide": "k0", "region": (2000, 0, 99, 99)}, InvalidError, "lies off the slide"),
        ({"slide": "k0", "region": (0, 0, 40, 40)}, InvalidError, "at least 42: draw a larger"),
        ({"slide": "k0", "region": (0, 0, 0, 99)}, InvalidError, "region.width"),
        ({"slide": "k0", "region": (0, 0, 10**6, 99)}, TooLargeError, "at most 200,000"),
        ({"slide": "k3", "region": (0, 0, 99, 99), "exclude": "case"}, InvalidError, "has no case"),
        ({"slide": "k0", "region": (0, 0, 99, 99), "tpo": 3}, InvalidError, "no such field"),
        (
            {"slide": "k0", "region": (0, 0, 99, 99), "within": {"x": ["1"]}},
            InvalidError,
            "tag 'x'",
        ),
        ({"slide": "k0"}, InvalidError, "a slide and a region, or an image"),
        ({"image": b"not a picture"}, InvalidError, "image"),
        ({"image": png(np.zeros((8, 8, 3), np.uint8))}, InvalidError, "draw a larger"),
    ],
)
def test_a_bad_query_is_told_why(kidneys, query, error, words):
    with pytest.raises(error, match=words):
        kidneys.query(**query)


@pytest.mark.parametrize("zoom", [0.5, 1, 2])
def test_a_turned_upload_finds_its_source_and_its_scale(kidneys, drawings, glomerulus, zoom):
    crop = cv2.resize(np.rot90(cut(drawings["k0"], glomerulus[1])), None, fx=zoom, fy=zoom)
    answer = kidneys.query(image=png(crop), top=5)
    assert any(hit.slide == "k0" and overlap(hit.region, glomerulus[1]) for hit in answer.hits)
    assert answer.scale == pytest.approx(1 / zoom, rel=0.3)
    stated = kidneys.query(image=png(crop), mpp=1 / zoom, top=5)
    assert stated.scale is None
    assert {kind_of(drawings, hit) for hit in stated.hits} == {"normal"}


def test_a_stranger_is_less_surprising_than_a_true_match(kidneys, drawings, glomerulus):
    smear = blood(640, 480, 0)
    stranger = kidneys.query(image=png(cut(smear, smear.things[0][1]))).hits[0]
    assert kidneys.query(*glomerulus).hits[0].surprise > 3 > stranger.surprise


def test_several_examples_are_all_left_out(kidneys, drawings, glomerulus):
    other = first(drawings["k2"], "normal")
    picture = png(cut(drawings["k3"], first(drawings["k3"], "normal")))
    examples = [{"slide": "k2", "region": other}, {"image": picture}]
    hits = kidneys.query(*glomerulus, examples=examples, exclude="slide", top=5).hits
    assert {hit.slide for hit in hits} <= {"k1", "k3"}
    assert {kind_of(drawings, hit) for hit in hits} == {"normal"}


def test_a_slide_at_another_magnification_is_matched_in_microns(kidneys, glomerulus, tmp_path):
    drawing = kidney(832, 832, 9)
    (tmp_path / "fine.png").write_bytes(png(cv2.resize(drawing.pixels, None, fx=2.5, fy=2.5)))
    kidneys.index(tmp_path / "fine.png", mpp=0.4)
    best = kidneys.query(*glomerulus, within={"slide": ["fine"]}).hits[0]
    shrunk = Region.of(*(value / 2.5 for value in best.region.box))
    assert any(kind == "normal" and overlap(shrunk, box) for kind, box in drawing.things)
    assert shrunk.side == pytest.approx(glomerulus[1].side, rel=0.35)


def test_adding_and_removing_a_slide_leaves_the_others_alone(kidneys, glomerulus, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in kidneys.path.glob("index/*/*")}

    before, hits = files(), kidneys.query(*glomerulus).hits
    (tmp_path / "new.png").write_bytes(png(kidney(832, 832, 9).pixels))
    kidneys.index(tmp_path / "new.png", mpp=1)
    assert before.items() < files().items()
    assert "new" in {hit.slide for hit in kidneys.query(*glomerulus).hits}
    kidneys.remove_slide("new")
    assert files() == before
    assert kidneys.query(*glomerulus).hits == hits


def test_blood_and_tissue_share_a_library_and_keep_apart(kidneys, glomerulus, tmp_path):
    smears = {f"b{seed}": blood(960, 640, seed) for seed in range(3)}
    for name, smear in smears.items():
        (tmp_path / f"{name}.png").write_bytes(png(smear.pixels))
    kidneys.index(*tmp_path.glob("b*.png"), profile="blood", mpp=0.146)
    cell = first(smears["b0"], "lymphocyte")
    for query in ({"slide": "b0", "region": cell}, {"image": png(cut(smears["b0"], cell))}):
        hits = kidneys.query(**query, top=4).hits
        assert [kind_of(smears, hit) for hit in hits] == ["lymphocyte"] * 4
    assert all(hit.slide.startswith("k") for hit in kidneys.query(*glomerulus, top=50).hits)


@pytest.fixture(scope="module")
def smears(tmp_path_factory):
    folder, drawn = (
        tmp_path_factory.mktemp("smears"),
        {f"b{n}": blood(960, 640, n) for n in range(3)},
    )
    for name, smear in drawn.items():
        (folder / f"{name}.png").write_bytes(png(smear.pixels))
    with Library(folder / "library") as library:
        library.index(*folder.glob("b*.png"), profile="blood", mpp=0.146)
        yield library, drawn


def test_how_a_leukocyte_is_framed_makes_no_difference(smears):
    library, drawn = smears
    x, y, side, _ = first(drawn["b0"], "neutrophil").box
    boxes = (x, y, side, side), (x - 60, y - 10, side + 70, side + 90), (x + 20, y + 20, 60, 60)
    pages = [library.query("b0", box, top=3).hits for box in boxes]
    assert pages[0] == pages[1] == pages[2]
    assert [kind_of(drawn, hit) for hit in pages[0]] == ["neutrophil"] * 3


def test_every_leukocyte_is_one_hit_and_red_cells_can_be_asked_about(smears):
    library, drawn = smears
    assert library.query("b0", (0, 0, 60, 60)).hits
    hits = library.query("b0", first(drawn["b0"], "eosinophil"), exclude="none", top=100).hits
    assert Counter(kind_of(drawn, hit) for hit in hits) == Counter(
        kind for smear in drawn.values() for kind, _ in smear.things
    )


def test_a_query_that_may_go_to_the_cloud_is_expanded_only_from_slides_that_may(
    kidneys, drawn_slides, glomerulus, tmp_path
):
    rows = [f"{drawn_slides[0].parent}/k{n}.png,1,{'yes' if n < 2 else ''}" for n in range(4)]
    (tmp_path / "slides.csv").write_text("\n".join(["path,mpp,cloud", *rows]))
    assert not kidneys.index(tmp_path / "slides.csv").indexed
    archive, snapshot = kidneys.backend.archive, kidneys.backend.archive.snapshot()

    def neighbours(slide):
        session = new_session(kidneys.backend, Query(slide=slide, region=glomerulus[1]))
        trained = DenseSearch(session).train(archive, snapshot, [], Scope())
        near = {snapshot.by_key[key].id for key in trained.target.neighbours.keys}
        return trained.origin.may_leave(snapshot), near

    assert neighbours("k0") == (True, {"k0", "k1"})
    assert neighbours("k2") == (False, {"k0", "k1", "k2", "k3"})


@pytest.mark.parametrize("cells", [0, 1, 2])
def test_a_library_of_one_smear_with_hardly_a_leukocyte_works(tmp_path, cells):
    pixels = np.full((200, 400, 3), 235, np.uint8)
    for x, radius in [(20, 40), (300, 30)][:cells]:
        cv2.circle(pixels, (x, 100), radius, (92, 44, 148), cv2.FILLED)
    (tmp_path / "smear.png").write_bytes(png(pixels))
    with Library(tmp_path / "library") as library:
        report = library.index(tmp_path / "smear.png", profile="blood", encoder="colour-texture")
        assert (report.failures, bool(report.no_tissue)) == ([], not cells)
        answer = library.query(image=png(pixels[40:160, :120]))
        assert answer.complete
        assert [np.isfinite([hit.score, hit.surprise]).all() for hit in answer.hits] == [
            True
        ] * cells
        if cells:
            library.label(answer.session, {answer.hits[0].id: True})
            assert 1 <= library.find_all(answer.session).total <= cells
            assert library.heat_map(answer.session, "smear").data


@pytest.mark.parametrize("size", [(1, 1), (30, 20), (64, 64), (700, 12)])
def test_a_library_of_one_tiny_image_works(tmp_path, drawings, size):
    pixels = drawings["k0"].pixels[400 : 400 + size[1], 200 : 200 + size[0]]
    (tmp_path / "tiny.png").write_bytes(png(pixels))
    with Library(tmp_path / "library") as library:
        report = library.index(tmp_path / "tiny.png", encoder="colour-texture")
        assert (report.indexed, report.failures) == (["tiny"], [])
        answer = library.query(image=png(drawings["k0"].pixels[300:364, 300:364]))
        assert answer.complete
        assert bool(answer.hits) != bool(report.no_tissue)
        assert all(np.isfinite(hit.score) for hit in answer.hits)


def test_a_changed_file_gives_no_stale_hits(kidneys, glomerulus, tmp_path):
    (tmp_path / "new.png").write_bytes(png(kidney(832, 832, 9).pixels))
    kidneys.index(tmp_path / "new.png", mpp=1)
    (tmp_path / "new.png").write_bytes(png(kidney(832, 832, 10).pixels))
    answer = kidneys.query(*glomerulus)
    assert "new" not in {hit.slide for hit in answer.hits}
    assert (answer.complete, answer.missing[0].slides) == (False, ["new"])


def test_a_damaged_index_file_is_named_and_the_rest_searched(kidneys, glomerulus):
    archive = kidneys.backend.archive
    archive.files.path(archive.snapshot().slide("k2").codes).write_bytes(b"broken")
    answer = kidneys.query(*glomerulus)
    assert len(answer.hits) == 20
    assert (answer.complete, answer.missing[0].slides) == (False, ["k2"])


def test_a_query_during_a_refit_gets_a_whole_answer(kidneys, glomerulus, tmp_path, monkeypatch):
    (tmp_path / "large.png").write_bytes(png(kidney(2304, 2048, 9).pixels))
    archive, search = kidneys.backend.archive, stages.search
    before = archive.snapshot().spaces

    def refit_first(*arguments):
        monkeypatch.setattr(stages, "search", search)
        kidneys.index(tmp_path / "large.png", mpp=1)
        return search(*arguments)

    monkeypatch.setattr(stages, "search", refit_first)
    answer = kidneys.query(*glomerulus)
    assert archive.snapshot().spaces != before
    assert answer.complete
    assert "large" in {hit.slide for hit in answer.hits}
