"""A pathologist's work, from the first box to the export."""

import csv
import re
import zipfile
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.web.archive import BROWN, MARKUP, PURPLE, box_round
from tests.web.driver import (
    button,
    cards,
    draw,
    export,
    open_session,
    saved,
    search,
    session_id,
    settle,
    unsure,
    verdicts,
)

pytestmark = pytest.mark.browser


def add_filter(page, key, test, value):
    button(page, "Filter").click()
    page.get_by_label("Filter on", exact=True).select_option(key)
    page.get_by_label("Test").select_option(test)
    page.get_by_label("Value").fill(value)
    button(page, "Add").click()
    settle(page)


def test_open_draw_search_mark_refine_reload_and_export(page, serve, library):
    url = serve(library)
    hosts = set()
    page.on("request", lambda request: hosts.update(re.findall(r"^https?://[^/]+/", request.url)))
    search(page, url)
    expect(page.get_by_text("For research, not diagnosis")).to_be_visible()
    expect(cards(page).first.locator("img")).to_be_visible()
    query = library.session(session_id(page)).query
    assert query.slide == "first"
    assert dict(query.region) == pytest.approx(box_round(PURPLE[0]), abs=1)

    hits = library.feedback(session_id(page)).hits
    assert page.locator("#gallery .source").all_text_contents() == [hit.slide for hit in hits]
    numbers = [str(rank) for rank, hit in enumerate(hits, 1) if hit.slide == "first"]
    assert set(page.locator("#boxes text").all_text_contents()) == {*numbers, "Query"}

    for key in "rrwwu":
        page.keyboard.press(key)
    saved(page)
    labels = {label.hit: label.relevant for label in library.session(session_id(page)).labels}
    assert labels == {hits[0].id: True, hits[1].id: True, hits[2].id: False}

    page.keyboard.press("Enter")
    expect(page.locator("#notes")).to_contain_text("Right on the last page: 2 of 3")
    expect(page.locator(".card[data-verdict=right]")).to_have_count(0)
    assert page.locator(".card .move", has_text="New").count() >= 3

    doubted = library.feedback(session_id(page)).uncertain
    assert doubted
    expect(unsure(page)).to_have_count(len(doubted))
    unsure(page).first.get_by_label("Wrong").click()
    saved(page)
    assert doubted[0].id in {label.hit for label in library.session(session_id(page)).labels}
    page.keyboard.press("u")

    page.get_by_label("Session name").fill("purple cells")
    page.keyboard.press("Enter")
    expect(page).to_have_title("purple cells · cbir-ray")
    refined = page.locator("#gallery .source").all_text_contents()
    page.reload()
    expect(page.locator("#gallery .source")).to_have_text(refined)
    expect(page.get_by_label("Session name")).to_have_value("purple cells")
    expect(button(page, "Labels 3")).to_be_visible()

    with export(page, "Table").path().open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 23
    training = zipfile.ZipFile(export(page, "Training set").path())
    assert sum(name.endswith(".png") for name in training.namelist()) == 3
    assert hosts == {url}


def test_labels_on_a_removed_slide_are_named_on_the_page_and_in_an_export(page, serve, library):
    within = {"stain": {"contains": ["a", "h"]}, "slide": {"not_equals": [MARKUP]}}
    answer = library.query("first", box_round(PURPLE[0]), within=within)
    library.label(answer.session, {next(h.id for h in answer.hits if h.slide == "second"): True})
    library.remove_slide("second")
    page.goto(f"{serve(library)}#session={answer.session}")
    expect(page.locator("#notes")).to_contain_text("Not used: 1 label on second. The slide was")
    expect(page.locator(".filter")).to_have_text(["stain contains a, h", f"slide is not {MARKUP}"])
    expect(page.locator(".source").first).to_have_attribute("title", "first\ncase: A\nstain: PAS")
    export(page, "Table")
    expect(page.get_by_role("alert")).to_have_text(
        "Left out: 1 label on second (removed or changed)."
    )


def test_a_click_flies_to_the_hit_in_its_own_slide(page, serve, library):
    search(page, serve(library))
    hits = library.feedback(session_id(page)).hits
    rank = next(rank for rank, hit in enumerate(hits) if hit.slide == MARKUP)
    cards(page).nth(rank).locator("img").click()
    expect(page.locator("#caption strong")).to_have_text(MARKUP)
    settle(page)
    box = page.locator(".box.selected .outline")
    expect(box).to_have_attribute("x", str(hits[rank].region.x))
    expect(box).to_be_in_viewport(ratio=1)
    assert box.bounding_box()["width"] > 50


def test_scope_changes_keep_the_labels_and_more_hits_follow(page, serve, library):
    search(page, serve(library))
    page.keyboard.press("m")
    expect(cards(page)).to_have_count(40)
    cards(page).first.get_by_label("Right").click()
    first = session_id(page)

    page.get_by_label("Where to search").select_option("Other cases")
    expect(page.locator("#gallery .source")).to_have_text(["second"] * 20)
    assert session_id(page) != first
    assert verdicts(page, library) == [True]

    add_filter(page, "stain", "is", "PAS")
    expect(page.locator("#notes")).to_contain_text("No hits")
    page.go_back()
    expect(page.locator(".filter")).to_have_count(0)
    expect(cards(page).first).to_be_visible()


def test_filters_combine_and_hits_show_their_cases_and_tags(page, serve, library):
    hits = library.feedback(open_session(page, serve(library), library)).hits
    cases = Counter(hit.case for hit in hits)
    button(page, "Display cases and tags").click()
    page.get_by_label("stain").check()
    page.get_by_label("Group the hits by case").check()
    page.keyboard.press("Escape")
    expect(page.locator(".group")).to_have_text([f"Case {c}{n} hits" for c, n in cases.items()])
    second = cards(page).filter(has_text="second").first
    expect(second.locator(".fact")).to_have_text(["Case B", "<b>H&E</b>"])
    rank = next(rank for rank, hit in enumerate(hits, 1) if hit.slide == "second")
    expect(second.locator(".rank")).to_have_text(str(rank))

    add_filter(page, "stain", "contains", "pa")
    add_filter(page, "slide", "is not", "first")
    assert set(page.locator("#gallery .source").all_text_contents()) == {MARKUP}
    button(page, "Remove the filter on stain").click()
    expect(second).to_be_visible()


def test_drawn_boxes_become_examples_and_labels_and_find_all_counts(page, serve, library):
    search(page, serve(library))
    expect(button(page, "Find all")).to_be_disabled()
    draw(page, PURPLE[1])
    page.keyboard.press("e")
    expect(page.locator("#query")).to_contain_text("2 examples")
    for centre, key in ((PURPLE[2], "r"), (BROWN[3], "w"), (BROWN[4], "w")):
        draw(page, centre)
        page.keyboard.press(key)
    assert sorted(verdicts(page, library)) == [False, False, True]

    with page.expect_response(re.compile("heat-map")) as heat:
        button(page, "Find all").click()
    assert heat.value.ok
    counts = library.find_all(session_id(page))
    for slide in counts.slides:
        row = page.locator(".counts tr", has=page.get_by_title(slide.slide, exact=True))
        expect(row.locator("td").first).to_have_text(str(slide.count))
        if slide.slide == "first":
            expect(page.locator(".box.hit")).to_have_count(slide.count - 1)
    with export(page, "Table").path().open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == counts.total


def test_the_box_can_be_called_an_object_or_a_kind_of_tissue(page, serve, library):
    search(page, serve(library))
    for choice, kind in (("A kind of tissue", "texture"), ("Object or tissue", None)):
        page.get_by_label("What the box holds").select_option(choice)
        settle(page)
        assert library.session(session_id(page)).query.kind == kind
    page.go_back()
    expect(page.get_by_label("What the box holds")).to_have_value("texture")


def test_a_named_session_opens_from_the_list(page, serve, library):
    session = library.query("second", box_round(BROWN[0])).session
    library.name_session(session, MARKUP)
    page.goto(serve(library))
    button(page, "Sessions").click()
    page.get_by_role("dialog").get_by_text(MARKUP).click()
    expect(cards(page)).to_have_count(20)
    expect(page.locator("#caption strong")).to_have_text("second")
    assert session_id(page) == session


def test_two_sessions_give_a_share(page, serve, library):
    def taught(name, wanted, others):
        session = library.query("first", box_round(wanted[0])).session
        marks = [(wanted[1], True), (wanted[2], True), (others[0], False), (others[1], False)]
        labels = [{"slide": "first", "region": box_round(at), "relevant": is_} for at, is_ in marks]
        library.label(session, labels)
        library.name_session(session, name)
        return {slide.slide: slide.count for slide in library.find_all(name).slides}["first"]

    purple, brown = taught("purple", PURPLE, BROWN), taught("brown", BROWN, PURPLE)
    page.goto(f"{serve(library)}#session=purple")
    expect(cards(page).first).to_be_visible()
    button(page, "Find all").click()
    page.get_by_label("Compare with a named session").select_option("brown")
    row = page.locator(".counts tr", has=page.get_by_title("first", exact=True))
    share = f"{int(100 * purple / (purple + brown) + 0.5)}%"
    expect(row.locator("td")).to_have_text([str(purple), str(brown), share])

    library.name_session(library.query("first", box_round(BROWN[1])).session, "slow")
    button(page, "Find all").click()
    expect(row.locator("td")).to_have_count(2)
    page.get_by_label("Compare with a named session").select_option("brown")
    expect(row.locator("td").last).to_have_text(share)
    page.route("**/v1/jobs", lambda _: None)
    page.get_by_label("Compare with a named session").select_option("slow")
    expect(row.locator("td")).to_have_text([str(purple), "\N{EN DASH}", "\N{EN DASH}"])
