import pytest
from playwright.sync_api import expect

from tests.web.archive import BROWN, CELL, MARKUP, PURPLE
from tests.web.driver import button

pytestmark = pytest.mark.browser

ODD = "<b>brown</b>"


def build(library):
    points = [
        {"slide": slide, "x": x, "y": y, "label": label}
        for slide in ("second", MARKUP)
        for label, centres in (("purple", PURPLE), (ODD, BROWN))
        for x, y in centres
    ]
    library.build_atlas(points=points, patch=CELL, keep=5, name="a/b#c")


def test_a_grid_is_labelled_by_keys_and_becomes_an_atlas(page, serve, library, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)
    page.goto(f"{serve(library)}#view=atlas&slide=first")
    button(page, "New grid…").click()
    page.get_by_label("Step").fill("128")
    page.get_by_label("Patch").fill("48")
    button(page, "Lay the grid").click()
    for name in ("purple", ODD):
        page.get_by_label("Add a type").fill(name)
        page.keyboard.press("Enter")

    for key in ("1", "2", "2", "1", "ArrowLeft", "Backspace", "ArrowLeft", "1"):
        page.keyboard.press(key)

    expect(page.locator("button.type").first).to_contain_text("67% ± 27")
    (grid,) = library.grids()
    assert [p.label for p in library.grid(grid.id).points[:4]] == ["purple", ODD, "purple", None]
    page.reload()
    expect(page.locator(".judged strong")).to_contain_text("Point 4 of")
    expect(page.locator(".context img").last).to_be_visible()
    with page.expect_download() as download:
        button(page, "For QuPath").click()
    assert download.value.suggested_filename == "first.geojson"

    button(page, "Build…").click()
    page.get_by_label("Hold out", exact=True).select_option("Slides")
    with page.expect_request(lambda call: call.method == "POST" and "atlases" in call.url) as built:
        button(page, "Build").click()
    assert built.value.post_data_json["hold_out"] == "slide"
    expect(page.locator(".map circle")).to_have_count(3)
    assert library.atlas().patch == 48
    expect(page.locator(".atlas-page .warn")).to_have_count(0)
    library.label_grid(grid.id, {3: ODD})
    page.reload()
    page.get_by_role("button", name="Accuracy").click()
    expect(page.locator(".atlas-page .warn")).to_contain_text("The labels on first are no longer")


def test_the_map_shows_patches_and_leads_to_their_slide(page, serve, library):
    build(library)
    page.goto(f"{serve(library)}#view=atlas")
    expect(page.locator(".map .reference")).to_have_count(10)

    page.get_by_role("button", name="Accuracy").click()
    expect(page.locator(".confusion")).to_contain_text(ODD)
    page.keyboard.press("Escape")

    point = page.locator(".map .reference").last
    patch = library.atlas_patches()[-1]
    point.hover()
    expect(page.locator(".preview small")).to_contain_text(f"at {patch.region.x}, {patch.region.y}")
    expect(page.locator(".preview img")).to_be_visible()
    point.click()
    expect(page.locator("#caption strong")).to_have_text(patch.slide)

    button(page, "Atlas").click()
    page.get_by_label("Compare a slide").select_option("first")
    (slide,) = library.classify("first")
    expect(page.locator(".verdict strong")).to_have_text(slide.label)
    expect(page.locator(".map .placed")).to_have_count(len(slide.points))
    page.route("**/classify", lambda _: None)
    page.get_by_label("Compare a slide").select_option("second")
    expect(page.locator(".map .placed, .verdict")).to_have_count(0)
