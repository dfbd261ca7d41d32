from types import SimpleNamespace

import pytest

from cbir_ray.backend.filters import Unmatched, passing
from cbir_ray.calls.endpoint import parse
from cbir_ray.cli.options import parse_within
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.sessions import FindAll

SLIDES = [
    SimpleNamespace(id="a", case="P1", tags={"organ": "colon", "dx": "Adenocarcinoma"}),
    SimpleNamespace(id="A", case="P1", tags={"organ": "Colon", "dx": "adenoma"}),
    SimpleNamespace(id="b2", case="P2", tags={"organ": "kidney", "dx": "clear cell carcinoma"}),
    SimpleNamespace(id="c", case=None, tags={}),
]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        (["Organ=COLON"], ["a", "A"]),
        (["case=p2"], ["b2"]),
        (["slide=B2"], ["b2"]),
        (["slide=A"], ["A"]),
        (["organ!=colon"], ["b2", "c"]),
        (["dx~Carcinoma"], ["a", "b2"]),
        (["dx!~carcinoma"], ["A", "c"]),
        (["dx~carcinoma", "dx=adenoma", "dx!~clear"], ["a", "A"]),
        (["dx~adeno", "slide!=a"], ["A"]),
    ],
)
def test_a_filter_keeps_these_slides(options, ids):
    within = parse_within(options)
    assert [slide.id for slide in passing(SLIDES, within)] == ids
    assert Unmatched.of(SLIDES, within, {}).report() == []


def test_an_empty_list_lets_no_slide_pass():
    assert passing(SLIDES, {"organ": []}) == []


@pytest.mark.parametrize(
    ("option", "error", "words"),
    [
        ("organ=kidny", InvalidError, "No slide's organ is 'kidny'. The nearest are 'kidney', "),
        ("organ!=colom", InvalidError, "organ is 'colom'. The nearest are 'Colon'"),
        ("dx~sarcoma", InvalidError, "dx contains 'sarcoma'"),
        ("case=P22", InvalidError, "The nearest are 'P2', 'P1'"),
        ("orgna=colon", InvalidError, "a tag 'orgna' .* The nearest are 'organ'"),
        ("slide=b3", NotFoundError, "no slide 'b3' in the library. The nearest are 'b2'"),
    ],
)
def test_a_value_that_no_slide_has_is_refused_with_the_nearest(option, error, words):
    with pytest.raises(error, match=words):
        Unmatched.of(SLIDES, parse_within([option]), {}).report()


def test_a_stored_value_whose_slides_have_gone_is_named_and_not_refused():
    within = parse_within(["organ=liver", "organ=colon", "slide=z", "dx!=lipoma"])
    assert list(map(str, Unmatched.of(SLIDES, within, within).report())) == [
        "The session's filter is out of date: no slide's organ is 'liver'.",
        "Not searched: z. The session's filter names a slide that is not in this library.",
    ]


@pytest.mark.parametrize(
    ("condition", "words"),
    [({}, "at least one"), ({"is": ["x"]}, "no such field"), ("colon", "valid list")],
)
def test_a_malformed_condition_is_told_why(condition, words):
    with pytest.raises(InvalidError, match=words):
        parse(FindAll, within={"organ": condition})
