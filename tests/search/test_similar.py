import json

import pytest
from typer.testing import CliRunner

from cbir_ray.cli import app
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.slides import encode_image
from tests.slides.files import tissue


def test_slides_of_the_same_tissue_come_first_with_the_places_that_match(kidneys, tmp_path):
    (tmp_path / "other.png").write_bytes(encode_image(tissue(640, 640), "png"))
    kidneys.index(tmp_path / "other.png", mpp=1)
    answer = kidneys.similar("k0")
    assert answer.complete
    assert {found.slide for found in answer.slides[:3]} == {"k1", "k2", "k3"}
    best, last = answer.slides[0], answer.slides[-1]
    assert (last.slide, len(best.places)) == ("other", 4)
    assert best.places[0].similarity > best.score > last.score


def test_filters_apply_and_each_case_has_one_vote(kidneys):
    assert {found.slide for found in kidneys.similar("k0", exclude="case").slides} == {"k2", "k3"}
    (only,) = kidneys.similar("k0", within={"stain": ["pas"]}).slides
    assert (only.slide, only.case, only.tags) == ("k2", "b", {"stain": "PAS"})
    assert kidneys.similar("k2", vote="Stain").votes == {"HE": 2}


@pytest.mark.parametrize(
    ("slide", "options", "error", "words"),
    [
        ("nine", {}, NotFoundError, "no slide 'nine'"),
        ("k3", {"exclude": "case"}, InvalidError, "has no case"),
        ("k0", {"vote": "organ"}, InvalidError, "tag 'organ'"),
        ("k0", {"within": {"stain": ["PASS"]}}, InvalidError, "PAS"),
    ],
)
def test_a_bad_request_is_told_why(kidneys, slide, options, error, words):
    with pytest.raises(error, match=words):
        kidneys.similar(slide, **options)


def test_the_command_prints_what_the_call_returns(kidneys):
    command = ["similar", "k0", "--vote", "stain", "--library", str(kidneys.path)]
    printed = CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False).stdout
    assert json.loads(printed) == kidneys.similar("k0", vote="stain").model_dump(mode="json")
    assert "PAS" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
