"""What a user does to the viewer, in the slide's own pixels."""

from playwright.sync_api import expect

from tests.web.archive import CELL, PURPLE, box_round

_ON_SCREEN = """([x, y]) => {
    const point = new DOMPoint(x, y).matrixTransform(
        document.querySelector("#boxes > g").getScreenCTM());
    return [point.x, point.y];
}"""
_DRAWN = """async layer => {
    const { viewer } = await import("./assets/stage/stage.js");
    const deadline = Date.now() + 30000;
    for (let still = 0; still < 3; ) {
        await new Promise(requestAnimationFrame);
        const drawn = viewer.world.getItemAt(layer)?.getFullyLoaded() && !viewer.isAnimating();
        still = drawn ? still + 1 : 0;
        if (Date.now() > deadline) throw new Error("The stage did not finish drawing.");
    }
}"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def cards(page):
    return page.locator("#gallery .card")


def unsure(page):
    return page.locator("#gallery .group:has-text('Unsure') ~ .card")


def answer_with(page, change):
    """Have `change` alter the server's answer to each new query."""
    page.route("**/v1/query", lambda route: route.fulfill(json=change(route.fetch().json())))


def forgive(console_errors, *causes):
    """Chromium itself logs each call that fails."""
    assert console_errors
    assert all(any(cause in error for cause in causes) for error in console_errors), console_errors
    console_errors.clear()


def export(page, *choices):
    button(page, "Export").click()
    for choice in choices:
        page.get_by_role("radio", name=choice).check()
    with page.expect_download() as download:
        button(page, "Download").click()
    return download.value


def verdicts(page, library):
    saved(page)
    return [label.relevant for label in library.session(session_id(page)).labels]


def come_back(page):
    """Return to the window from another one."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def choose_file(page, name, path):
    with page.expect_file_chooser() as chooser:
        button(page, name).click()
    chooser.value.set_files(path)


def settle(page, layers=0):
    """Wait until no search is under way and the stage has its tiles."""
    expect(page.locator("#progress")).to_be_hidden()
    expect(page.locator("#caption strong")).not_to_be_empty()
    page.evaluate(_DRAWN, layers)


def on_screen(page, point):
    return page.evaluate(_ON_SCREEN, list(point))


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def draw(page, centre, side=CELL):
    settle(page)
    page.keyboard.press("b")
    corners = ([at + sign * side / 2 for at in centre] for sign in (-1, 1))
    drag(page, *(on_screen(page, corner) for corner in corners))


def search(page, url):
    """Open the first slide, and search for its first purple cell."""
    page.goto(f"{url}#slide=first")
    draw(page, PURPLE[0])
    expect(cards(page)).to_have_count(20)


def open_session(page, url, library, marks=()):
    """Open a search for the first purple cell, with `(centre, relevant)` marks on its slide."""
    session = library.query("first", box_round(PURPLE[0])).session
    labels = [{"slide": "first", "region": box_round(at), "relevant": is_} for at, is_ in marks]
    library.label(session, labels)
    page.goto(f"{url}#session={session}")
    expect(cards(page).first).to_be_visible()
    return session


def session_id(page):
    return page.evaluate("new URLSearchParams(location.hash.slice(1)).get('session')")


def saved(page):
    page.evaluate("import('./assets/base/saving.js').then(saving => saving.saved())")
