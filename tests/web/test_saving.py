"""Marks on hits and grid points, with other users, or a slow, failing or silent server."""

import pytest
from playwright.sync_api import expect

from cbir_ray.catalog.tokens import add_token, remove_token
from tests.web.archive import PURPLE, box_round
from tests.web.driver import button, cards, forgive, open_session, saved, verdicts

pytestmark = pytest.mark.browser

LABELS = "**/labels"


def hold(page):
    """Keep each call that saves from the server, and list them."""
    held = []
    page.route(LABELS, lambda route: held.append(route))
    return held


@pytest.fixture(autouse=True)
def intercepting(page):
    """Intercept from the start. A request sent just after a page's first route may slip past it."""
    page.route("**/never-requested", lambda route: route.abort())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def stop_clock(page):
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    with page.expect_navigation():
        press(page, "Enter")


def open_grid(page, url, library):
    """Open a grid with the types a and b, and return what reads its first stored labels."""
    (grid,) = library.sample("first", step=128, patch=48, seed=1)
    page.goto(f"{url}#view=atlas")
    for name in "ab":
        page.get_by_label("Add a type").fill(name)
        page.keyboard.press("Enter")

    def stored(count):
        saved(page)
        return "".join(point.label or "-" for point in library.grid(grid.id).points[:count])

    return stored


def test_a_silent_server_is_named_within_five_seconds_and_tried_again(page, serve, library):
    page.clock.install()
    open_session(page, serve(library), library)
    stop_clock(page)
    hold(page)
    with page.expect_request(LABELS):
        press(page, "r", "w")
    expect(page.locator(".card[data-unsaved]")).to_have_count(2)
    expect(page.locator("#saving")).to_have_text("Saving 2 marks…")
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_have_text(
        "2 marks are not saved yet. The server is not answering."
    )
    with page.expect_event("requestfailed"):
        page.clock.fast_forward(30_000)
    page.unroute(LABELS)
    page.clock.resume()
    assert verdicts(page, library) == [True, False]
    expect(page.locator(".card[data-unsaved], .notice")).to_have_count(0)


def test_a_failing_server_is_tried_again_and_only_a_refused_mark_is_lost(
    page, serve, library, console_errors
):
    open_session(page, serve(library), library)
    page.route(LABELS, lambda route: route.fulfill(status=500, json={"detail": "It broke."}))
    press(page, "r", "w", "r")
    expect(page.get_by_role("alert")).to_have_text("3 marks are not saved yet. It broke.")

    def refuse_wrong(route):
        if all(label["relevant"] for label in route.request.post_data_json["labels"]):
            return route.continue_()
        return route.fulfill(status=422, json={"detail": "Not that one."})

    page.route(LABELS, refuse_wrong)
    press(page, "Enter")
    expect(page.locator("#notes")).to_contain_text("Right on the last page: 2 of 2")
    expect(page.get_by_role("alert")).to_have_text("1 mark was not saved. Not that one.")
    assert verdicts(page, library) == [True, True]

    page.route(LABELS, lambda route: route.abort())
    press(page, "r")
    button(page, "Discard").click()
    expect(page.locator(".card[data-verdict=right], .held-up")).to_have_count(0)

    taken = library.query("first", box_round(PURPLE[1])).session
    library.name_session(taken, "taken")
    page.get_by_label("Session name").fill("taken")
    press(page, "Enter")
    expect(page.get_by_role("alert").last).to_contain_text("The name was not saved.")
    expect(page.get_by_label("Session name")).to_have_value("")
    forgive(console_errors, "500", "422", "ERR_FAILED")


def test_grid_labels_that_wait_for_a_slow_server_outlast_a_reload(page, serve, library):
    stored = open_grid(page, serve(library), library)
    page.route(LABELS, lambda _: None, times=1)
    press(page, *"12121212")
    expect(page.locator(".point[data-unsaved]")).to_have_count(8)
    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    page.reload()
    expect(page.locator(".judged strong")).to_contain_text("Point 9 of")
    assert warnings == ["beforeunload"]
    assert stored(9) == "abababab-"


def test_grid_keys_label_the_points_that_were_meant(page, serve, library, console_errors):
    stored = open_grid(page, serve(library), library)
    held = hold(page)
    with page.expect_request(LABELS):
        press(page, "1", "2")
    held[0].fulfill(status=422, json={"detail": "No."})
    expect(page.get_by_role("alert")).to_have_text("1 mark was not saved. No.")
    page.unroute(LABELS)
    press(page, "1")
    assert stored(4) == "-ba-"

    press(page, "2", "Backspace")
    assert stored(5) == "-ba--"
    press(page, "Control+z")
    assert stored(5) == "-bab-"
    press(page, "ArrowRight")
    for _ in range(3):
        page.keyboard.down("1")
    assert stored(7) == "-baba--"
    forgive(console_errors, "422")


def test_a_mark_refused_with_its_token_is_not_saved_for_the_next_user(
    page, serve, library, console_errors
):
    catalog = library.backend.archive.catalog
    first, second = (add_token(catalog, name) for name in ("first", "second"))
    session = library.query("first", box_round(PURPLE[0])).session
    page.goto(f"{serve(library)}#session={session}")
    sign_in(page, first)
    expect(cards(page)).to_have_count(20)
    held = hold(page)
    with page.expect_request(LABELS):
        press(page, "r")
    remove_token(catalog, "first")
    held[0].continue_()
    page.unroute(LABELS)
    expect(page.locator("#notices")).to_contain_text("1 mark was not saved.")
    expect(page.locator("#stage")).to_be_hidden()
    sign_in(page, second)
    expect(cards(page).first).to_be_visible()
    assert verdicts(page, library) == []
    forgive(console_errors, "401")


def test_two_users_see_and_keep_each_others_marks(page, serve, library):
    url, catalog = serve(library), library.backend.archive.catalog
    ann, bob = (add_token(catalog, name) for name in ("ann", "bob"))
    answer = library.query("first", box_round(PURPLE[0]))
    first, second = (hit.id for hit in answer.hits[:2])

    def as_bob(path, labels):
        headers = {"Authorization": f"Bearer {bob}"}
        assert page.request.post(f"{url}{path}/labels", data={"labels": labels}, headers=headers).ok
        page.clock.fast_forward(60_000)

    page.clock.install()
    page.add_init_script(f"sessionStorage.setItem('cbir-ray token', '{ann}')")
    page.goto(f"{url}#session={answer.session}")
    expect(cards(page)).to_have_count(20)
    stop_clock(page)
    press(page, "r")
    saved(page)
    marks = [{"hit": first, "relevant": False}, {"hit": second, "relevant": True}]
    as_bob(f"v1/sessions/{answer.session}", marks)
    expect(page.locator("#notices")).to_contain_text("bob changed 1 mark of yours.")
    expect(cards(page).nth(1)).to_contain_text("by bob")
    press(page, "w")
    expect(page.locator("#notices")).to_contain_text("You overruled 1 mark by bob.")
    press(page, "u", "u")
    saved(page)
    labels = library.session(answer.session).labels
    assert {label.hit: label.relevant for label in labels} == {first: False, second: True}

    stored = open_grid(page, url, library)
    press(page, "1")
    assert stored(1) == "a"
    as_bob(f"v1/grids/{library.grids()[0].id}", {"0": "b", "1": "b"})
    expect(page.locator(".judged")).to_contain_text("by bob")
    press(page, "Control+z", "1")
    expect(page.locator("#notices")).to_contain_text("You overruled 1 mark by bob.")
    assert stored(2) == "ba"
