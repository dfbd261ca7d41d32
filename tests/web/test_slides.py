"""The slide list and the stage."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from cbir_ray import Library
from cbir_ray.slides import decode_image, encode_image
from tests.web.archive import BROWN, MARKUP, MPP, PURPLE
from tests.web.driver import button, on_screen, search, settle

pytestmark = pytest.mark.browser


def test_slides_are_found_by_tag_and_their_names_stay_text(page, serve, library):
    page.goto(serve(library))
    names = page.locator("#slide-list strong")
    expect(names).to_have_text([MARKUP, "first", "second"])
    expect(page.locator("#slide-list .thumbnail img")).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("h&e")
    expect(names).to_have_text(["second"])
    expect(page.locator("#slide-list .chip")).to_have_text("<b>H&E</b>")
    page.keyboard.press("Enter")
    expect(page.locator("#caption")).to_contain_text("secondCase B · 320 × 256 µm · 0.5 µm/px")


def test_tiles_boxes_and_the_scale_bar_agree(page, serve, library):
    page.goto(f"{serve(library)}#slide=first")
    settle(page)
    screen = decode_image(page.screenshot()).astype(int)
    for centre, colour in ((PURPLE[3], (80, 30, 140)), (BROWN[4], (130, 70, 60))):
        x, y = np.round(on_screen(page, centre)).astype(int)
        assert screen[y, x] == pytest.approx(colour, abs=12)

    button(page, "Zoom in").click()
    settle(page)
    microns = float(page.locator("#scale-bar").inner_text().removesuffix(" µm"))
    (left, _), (right, _) = (on_screen(page, [x, 0]) for x in (0, microns / MPP))
    bar = page.locator("#scale-bar .bar").bounding_box()
    assert bar["width"] == pytest.approx(right - left, abs=1)


def test_the_mask_shades_what_was_not_indexed(page, serve, library):
    mask = np.zeros((64, 80, 3), np.uint8)
    mask[:, :40] = 255
    page.route(re.compile("/mask$"), lambda route: route.fulfill(body=encode_image(mask, "png")))
    page.goto(f"{serve(library)}#slide=first")
    settle(page)

    def brightness():
        screen = decode_image(page.screenshot())
        points = (np.round(on_screen(page, [x, 256])).astype(int) for x in (150, 500))
        return np.array([screen[y - 20 : y + 20, x - 20 : x + 20].mean() for x, y in points])

    before = brightness()
    page.keyboard.press("t")
    settle(page, layers=1)
    assert brightness() / before == pytest.approx([1, 0.55], abs=0.03)


def test_an_empty_library_says_how_to_add_slides(page, serve, tmp_path):
    with Library(tmp_path / "empty") as library:
        url = serve(library)
        page.goto(url)
        expect(page.get_by_text("This library has no slides yet")).to_be_visible()
        expect(page.locator("code")).to_have_text(f"cbir-ray index PATH --server {url}")
        page.close()


def test_indexing_shows_its_progress(page, serve, library):
    job = {"kind": "index", "state": "running", "progress": 0.25, "slide": "new", "seconds_left": 9}
    page.route("**/v1/jobs", lambda route: route.fulfill(json={"jobs": [job]}))
    page.goto(serve(library))
    expect(page.locator("#indexing")).to_have_text("Indexing new25%, about 9 s left")


def test_a_tablet_has_room_for_the_slide_and_every_button(page, serve, library):
    page.set_viewport_size({"width": 768, "height": 1024})
    search(page, serve(library))
    for name in ("Refine Enter", "Export", "Sessions", "Draw box"):
        expect(button(page, name)).to_be_in_viewport(ratio=1)
    name = page.locator("#slide-list .wrapped").first
    assert name.evaluate("n => n.scrollHeight <= n.clientHeight && n.scrollWidth <= n.clientWidth")
