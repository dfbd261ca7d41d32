"""What is shown follows the library, the labels and the atlases as they change."""

import csv

import pytest
from playwright.sync_api import expect

from tests.web.archive import BROWN, CELL, PURPLE
from tests.web.driver import (
    button,
    cards,
    come_back,
    export,
    open_session,
    settle,
)

pytestmark = pytest.mark.browser

MARKS = [(PURPLE[1], True), (PURPLE[2], True), (BROWN[0], False), (BROWN[1], False)]


def test_a_count_follows_wrong_marks_and_a_removed_slide(page, serve, library):
    session = open_session(page, serve(library), library, MARKS)
    counts = library.find_all(session)
    button(page, "Find all").click()
    expect(page.locator(".counts")).to_contain_text(f"{counts.total} matches in 3 of 3 slides")
    expect(page.locator("#notes")).not_to_contain_text("out of date")

    cards(page).last.get_by_label("Wrong").click()
    expect(page.locator("#notes")).to_contain_text("This count is out of date.")
    table = export(page, "Table")
    assert table.suggested_filename == f"first {session} matches.csv"
    with table.path().open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == counts.total - 1
    page.keyboard.press("u")
    expect(page.locator("#notes")).not_to_contain_text("out of date")

    page.locator(".counts").get_by_title("second").click()
    expect(page.locator(".card").first).to_contain_text("second")
    settle(page, layers=1)
    library.remove_slide("second")
    come_back(page)
    expect(page.get_by_role("alert")).to_have_text(
        "The slide second has been removed from the library."
    )
    expect(page.get_by_text("Choose a slide from the list.")).to_be_visible()
    left = sum(slide.count for slide in counts.slides if slide.slide != "second")
    expect(page.locator(".counts")).to_contain_text(f"{left} matches in 2 of 2 slides")


def test_badges_follow_the_atlas(page, serve, library):
    def build(name, purple):
        points = [
            {"slide": "second", "x": x, "y": y, "label": label}
            for label, centres in ((purple, PURPLE), ("other", BROWN))
            for x, y in centres
        ]
        library.build_atlas(points=points, patch=CELL, keep=5, name=name)
        come_back(page)
        expect(cards(page).first.locator(".badges")).to_have_text(purple)

    open_session(page, serve(library), library)
    build("a", "purple")
    build("z", "newer")
    build("z", "rebuilt")
    for name in "az":
        library.remove_atlas(name)
    come_back(page)
    expect(page.locator(".badges .chip")).to_have_count(0)
