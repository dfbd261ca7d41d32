import copy
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cbir_ray.backend.caps import NO_CAPS, Caps
from cbir_ray.errors import InvalidError
from cbir_ray.models.base import Region
from cbir_ray.paper.matcher import Stopwatch
from cbir_ray.paper.patch import Patch
from cbir_ray.paper.plan import Scan
from cbir_ray.paper.settings import Settings
from cbir_ray.slides import open_slide

QUERY = Region.of(40, 30, 40, 40)


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """Noisy fields. The first has a target, the second a copy, and the third one twice as large."""
    folder, random = tmp_path_factory.mktemp("fields"), np.random.default_rng(0)
    target = cv2.resize(random.integers(0, 150, (6, 6, 3), np.uint8), (40, 40))
    fields = [
        cv2.resize(random.integers(90, 255, (20, 20, 3), np.uint8), (300, 200)) for _ in "123456"
    ]
    fields[0][30:70, 40:80] = fields[1][160:, 260:] = target
    fields[2][40:120, 100:180] = target.repeat(2, 0).repeat(2, 1)
    for number, field in enumerate(fields):
        cv2.imwrite(str(folder / f"{number}.png"), field)
    return [open_slide(path) for path in sorted(folder.iterdir())]


def finish(scan, slides, order=1, matcher=None):
    for block in scan.blocks[::order]:
        scan.add(*(matcher or scan.matcher).search([block], slides[block.slide], None, Stopwatch()))
    return scan.ranking.objects()


def start(slides, caps=NO_CAPS, **settings):
    return Scan([Patch.read(slides[0], QUERY, None)], slides, Settings(**settings), caps, "aaabbb")


@pytest.mark.parametrize("method", ["hah", "gabor", "cooc"])
def test_each_method_finds_the_query_itself_first(slides, method):
    hits = finish(start(slides, method=method), slides)
    assert (hits.slides[0], *hits.boxes[0]) == (0, *QUERY.box)
    assert hits.distances[0] == pytest.approx(0, abs=1e-5)
    assert (np.diff(hits.distances) >= 0).all()


def test_copies_are_found_in_a_corner_and_at_another_scale(slides):
    hits = finish(start(slides, rings=2, scales=(0.5, 1, 2, 3, 4)), slides)
    assert hits.slides[:3].tolist() == [0, 1, 2]
    assert hits.boxes[1:3].tolist() == [[260, 160, 40, 40], [100, 40, 80, 80]]


def test_windows_are_sized_in_microns_where_both_sides_have_a_scale(slides):
    finer = SimpleNamespace(bounds=slides[2].bounds, mpp=0.25)
    scan = Scan([Patch.read(slides[0], QUERY, 0.5)], [finer], Settings(rings=3))
    assert finish(scan, slides[2:]).boxes[0].tolist() == [100, 40, 80, 80]


@pytest.mark.parametrize("caps", [NO_CAPS, Caps(per_slide=1, per_case=2)])
@pytest.mark.parametrize("hits", [1, 3, 100])
def test_neither_the_order_of_blocks_nor_a_stale_bound_changes_the_answer(slides, hits, caps):
    scans = [start(slides, caps, rings=3, overlap=0.9, scales=(1, 2), hits=hits) for _ in "123"]
    stale = copy.copy(scans[2].matcher)
    first = finish(scans[0], slides)
    assert len(first.slides) >= min(hits, 2 if caps else 50)
    for other in (finish(scans[1], slides, -1), finish(scans[2], slides, matcher=stale)):
        assert all(map(np.array_equal, first, other))


@pytest.mark.parametrize("method", ["hah", "gabor", "cooc"])
def test_blocks_that_share_their_pixels_give_what_they_would_alone(slides, method):
    scan = start(slides[:1], method=method, scales=(0.5, 1, 2))
    together = scan.matcher.search(scan.blocks, slides[0], None, Stopwatch())
    for block, found in zip(scan.blocks, together, strict=True):
        (alone,) = scan.matcher.search([block], slides[0], None, Stopwatch())
        assert all(map(np.array_equal, found, alone))


def test_a_sliver_is_refused():
    with pytest.raises(InvalidError, match="too thin"):
        Scan([Patch.of_image(np.zeros((3, 90, 3), np.uint8), None)], [], Settings())
