"""Checks that a client and a library with the same slides give the same results and errors."""

import pytest

from cbir_ray.errors import CbirError
from tests.serving.slides import BROWN_CELL, ODD, PURPLE_CELL, is_purple, places
from tests.web.archive import BROWN, PURPLE

LOOKUPS = {
    "slides": lambda source: source.slides(),
    "crop": lambda source: source.crop(ODD, PURPLE_CELL),
    "small JPEG": lambda source: source.crop(ODD, (0, 0, 640, 512), size=64, format="jpeg"),
    "mask": lambda source: source.mask(ODD),
    "similar": lambda source: [found.slide for found in source.similar(ODD).slides],
    "tile": lambda source: source.tile(ODD, 0, 0, 0),
}
QUERIES = {
    "plain": {},
    "filtered": {"exclude": "case", "within": {"cloud": ["yes"]}, "per_slide": 2, "top": 5},
    "left out": {"within": {"slide": {"contains": ["SECRET"], "not_equals": ["secret-1"]}}},
    "two examples": {"examples": [{"slide": "open-1", "region": PURPLE_CELL}]},
    "the paper's feedback": {"feedback": "paper", "top": 6},
    "scan": {"method": "hah", "within": {"slide": ["open-1", "secret-1"]}},
}
MISTAKES = {
    "slide": lambda source: source.query("absent/å", PURPLE_CELL),
    "value": lambda source: source.query(ODD, PURPLE_CELL, within={"cloud": ["yess"]}),
    "tag": lambda source: source.tag(ODD, {"mpp": "1"}),
    "dots": lambda source: source.mask(".."),
    "no name": lambda source: source.mask(""),
    "region": lambda source: source.query(ODD, (9000, 9000, 32, 32)),
    "field": lambda source: source.query(ODD, BROWN_CELL, topp=3),
    "image": lambda source: source.query(image=b"not a picture"),
    "session": lambda source: source.feedback("absent"),
    "job": lambda source: source.job("absent"),
    "peer": lambda source: source.peer_crop("absent", ODD, PURPLE_CELL),
}


def check_lookups(client, library):
    for name, look_up in LOOKUPS.items():
        assert look_up(client) == look_up(library), name


def check_searches(client, library, *, slow=True):
    upload = {"image": library.crop(ODD, BROWN_CELL).data, "mpp": 0.5}
    for name, options in {**QUERIES, "upload": upload}.items():
        if name in ("scan", "the paper's feedback") and not slow:
            continue
        example = {} if "image" in options else {"slide": ODD, "region": PURPLE_CELL}
        served, local = (source.query(**example, **options) for source in (client, library))
        assert served.hits, name
        assert places(served) == places(local), (name, places(served), places(local))
        labels = {hit.id: is_purple(hit) and n % 3 > 0 for n, hit in enumerate(served.hits)}
        again = client.feedback(served.session, labels), library.feedback(local.session, labels)
        assert places(again[0]) == places(again[1]), (name, *map(places, again))
        assert client.session(served.session).labels == library.session(local.session).labels


def check_long_work(client, library):
    """Each of these sends a function of its own to the shards or the workers."""

    def results(source):
        answer = source.query(ODD, PURPLE_CELL, top=4)
        source.label(answer.session, {hit.id: True for hit in answer.hits})
        counts = [(slide.slide, slide.count) for slide in source.find_all(answer.session).slides]
        assert source.heat_map(answer.session, ODD, size=64).data
        points = [
            {"slide": slide.id, "x": x, "y": y, "label": label}
            for slide in source.slides()
            for label, cells in (("purple", PURPLE), ("brown", BROWN))
            for x, y in cells
        ]
        source.build_atlas(points=points, patch=32)
        assert source.export_atlas(label="brown").data
        types = [patch.likeliest for patch in source.nearest_types(answer.hits)]
        return source.crop(ODD, (0, 0, 2100, 2100)), counts, types, source.thumbnails(answer.hits)

    assert results(client) == results(library)


def check_mistakes(client, library):
    for name, mistake in MISTAKES.items():
        with pytest.raises(CbirError) as local:
            mistake(library)
        with pytest.raises(CbirError) as served:
            mistake(client)
        assert served.type is local.type, name
        assert name == "no name" or str(served.value) == str(local.value)
