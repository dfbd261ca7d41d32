"""Sign-in, long scans, and everything that can go wrong, in plain words."""

import re

import pytest
from playwright.sync_api import expect

from cbir_ray.catalog.tokens import add_token
from tests.web.archive import PURPLE, box_round
from tests.web.driver import (
    answer_with,
    button,
    cards,
    choose_file,
    draw,
    forgive,
    saved,
    search,
    settle,
)

pytestmark = pytest.mark.browser


def test_a_link_opens_after_signing_in(page, serve, library, console_errors):
    session = library.query("first", box_round(PURPLE[0])).session
    token = add_token(library.backend.archive.catalog, "reader")
    page.goto(f"{serve(library)}#session={session}")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("This server does not know that token.")
    page.get_by_label("Token").fill(f" {token} ")
    page.keyboard.press("Enter")
    expect(cards(page).first.locator("img")).to_be_visible()
    settle(page)
    page.keyboard.press("r")
    saved(page)
    assert [label.author for label in library.session(session).labels] == ["reader"]
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    forgive(console_errors, "401")


def test_a_scan_runs_as_a_job(page, serve, library):
    page.goto(f"{serve(library)}#slide=first")
    settle(page)
    page.get_by_label("Where to search").select_option("This slide")
    page.get_by_label("Method").select_option("hah")
    draw(page, PURPLE[0])
    expect(cards(page).first).to_be_visible(timeout=60_000)
    assert set(page.locator("#gallery .source").all_text_contents()) == {"first"}
    assert [(job.kind, job.state) for job in library.jobs()] == [("query", "done")]


def test_a_long_scan_shows_its_progress_and_can_be_cancelled(page, serve, library):
    search(page, serve(library))
    job = {"id": "7", "state": "running", "progress": 0.4, "seconds_left": 180}
    page.route(re.compile("/v1/jobs"), lambda route: route.fulfill(json=job))
    page.get_by_label("Method").select_option("gabor")
    expect(page.locator("#progress")).to_contain_text("40%, about 3 min left")
    with page.expect_request(lambda request: request.method == "DELETE") as cancelled:
        button(page, "Cancel").click()
    assert cancelled.value.url.endswith("/v1/jobs/7")
    expect(page.get_by_label("Method")).to_have_value("dense")
    expect(cards(page)).to_have_count(20)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_an_incomplete_answer_names_what_is_missing(page, serve, library):
    missing = [{"reason": "Shard 2 did not answer in time.", "slides": ["second"], "peer": None}]
    answer_with(page, lambda answer: {**answer, "complete": False, "missing": missing})
    search(page, serve(library))
    expect(page.locator("#notes")).to_contain_text(
        "This answer is incomplete.Not searched: second. A part of the server did not answer"
    )


def test_the_servers_refusals_are_shown(page, serve, library, console_errors, tmp_path):
    page.goto(f"{serve(library)}#session=gone")
    expect(page.get_by_role("alert")).to_contain_text("gone")
    button(page, "Dismiss").click()
    (tmp_path / "notes.png").write_text("not a picture")
    with page.expect_file_chooser() as chooser:
        button(page, "Image").click()
    chooser.value.set_files(tmp_path / "notes.png")
    expect(page.get_by_role("alert")).to_contain_text("not a slide or an image")
    forgive(console_errors, "status of 4")


def test_a_refused_image_keeps_its_form_and_the_advice_fits_the_screen(
    page, serve, library, console_errors, tmp_path
):
    (tmp_path / "cell.png").write_bytes(library.crop("first", box_round(PURPLE[0])).data)
    page.goto(serve(library))
    page.get_by_label("Where to search").select_option("Other cases")
    choose_file(page, "Image", tmp_path / "cell.png")
    dialog = page.get_by_role("dialog")
    page.get_by_label("µm per pixel").fill("0.01")
    dialog.get_by_role("button", name="Search").click()
    expect(dialog.get_by_role("alert")).to_contain_text("or choose the method “Ring histograms”.")
    page.get_by_label("µm per pixel").fill("0.5")
    dialog.get_by_role("button", name="Search").click()
    expect(cards(page)).to_have_count(20)
    forgive(console_errors, "422")


def test_pictures_that_failed_are_fetched_again(page, serve, library, console_errors):
    pictures = re.compile("/v1/(thumbnails|slides/.*/tile)")
    page.route(pictures, lambda route: route.abort())
    page.goto(f"{serve(library)}#slide=first")
    expect(page.get_by_text("No picture")).to_have_count(3)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    with page.expect_response(lambda response: "level=0" in response.url):
        page.unroute(pictures)
    expect(page.locator("#slide-list img")).to_have_count(3)
    forgive(console_errors, "ERR_FAILED", "failed to load")


def test_the_api_docs_need_no_internet_and_no_token(page, serve, library):
    add_token(library.backend.archive.catalog, "reader")
    page.goto(f"{serve(library)}docs")
    page.locator(".opblock-summary-path", has_text="/v1/query").first.click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()


def test_a_scan_can_be_stopped_for_its_best_hits_so_far(page, serve, library):
    so_far = library.query("second", box_round(PURPLE[0]), top=3).model_dump(mode="json")
    job = {"id": "7", "state": "running", "progress": 0.4, "answer": {**so_far, "complete": False}}
    search(page, serve(library))
    page.route("**/v1/jobs/7", lambda route: route.fulfill(json=job))
    page.route("**/v1/jobs", lambda route: route.fulfill(json=job))
    page.get_by_label("Method").select_option("gabor")
    with page.expect_request(lambda request: request.method == "DELETE"):
        button(page, "Enough").click()
    expect(cards(page)).to_have_count(3)
    expect(page.locator("#notes")).to_contain_text("This answer is incomplete.")


def test_a_peers_hit_is_pictured_and_says_where_it_is_kept(page, serve, library):
    def first_at_peer(answer):
        first, *rest = answer["hits"]
        away = {**first, "id": f"{first['id']}@north", "slide": "theirs", "peer": "north"}
        return {**answer, "hits": [away, *rest]}

    picture = library.crop("first", box_round(PURPLE[0]), format="jpeg").data
    page.route("**/v1/peers/north/slides/theirs/crop?*", lambda route: route.fulfill(body=picture))
    answer_with(page, first_at_peer)
    search(page, serve(library))
    cards(page).first.locator("img").click()
    expect(page.locator("#notices")).to_have_text("This hit is in theirs, which is kept at north.")
    expect(page.locator("#caption strong")).to_have_text("first")


def test_nothing_can_be_started_before_the_slides_have_come(page, serve, library):
    held = []
    page.route("**/v1/slides", lambda route: held.append(route))
    with page.expect_request("**/v1/slides"):
        page.goto(serve(library))
    page.locator("#help").click(force=True)
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.unroute("**/v1/slides")
    button(page, "Keys").click()
    expect(page.get_by_role("dialog")).to_be_visible()
