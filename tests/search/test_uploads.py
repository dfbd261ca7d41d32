import cv2
import numpy as np
import pytest

from cbir_ray.demo.drawings import kidney
from cbir_ray.search.alignment import SIDE, align
from cbir_ray.slides import encode_image


def screenshot(pixels, zoom):
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    sized = cv2.resize(np.rot90(pixels)[::-1], None, fx=zoom, fy=zoom, interpolation=how)
    return encode_image(sized, "jpeg")


@pytest.mark.parametrize(
    ("box", "zoom"),
    [((100, 0, 832, 832), 0.25), ((400, 200, 300, 220), 1), ((500, 300, 160, 160), 4)],
)
def test_a_screenshot_is_traced_to_its_source_at_any_magnification(kidneys, drawings, box, zoom):
    x, y, width, height = box
    answer = kidneys.query(image=screenshot(drawings["k2"].pixels[y:, x:][:height, :width], zoom))
    best = answer.hits[0]
    assert [hit.source for hit in answer.hits] == [True] + [False] * (len(answer.hits) - 1)
    assert (best.slide, best.region.box) == ("k2", pytest.approx(box, abs=width / 12))
    assert answer.scale == pytest.approx(1 / zoom, rel=0.08)


def test_a_picture_from_elsewhere_has_no_source(kidneys):
    answer = kidneys.query(image=screenshot(kidney(832, 640, 77).pixels[200:456, 200:456], 1))
    assert answer.hits
    assert not any(hit.source for hit in answer.hits)
    assert answer.scale in (1, None)


def test_a_source_outside_the_filter_is_not_shown(kidneys, drawings):
    image = screenshot(drawings["k2"].pixels[200:420, 400:700], 1)
    hits = kidneys.query(image=image, within={"slide": ["k0"]}).hits
    assert {hit.slide for hit in hits} == {"k0"}


def test_blank_glass_aligns_with_nothing():
    glass = np.full((2 * SIDE, 2 * SIDE, 3), 240, np.uint8)
    assert align(glass[:99, :99], glass) is None
