"""Chromium, and servers on loopback for it to visit."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from cbir_ray import Library
from tests.web.archive import write_archive
from tests.web.server import serving

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=30_000)


# Not for the session: while Playwright is open, this thread cannot run another event loop.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no Chromium on PATH: install the chromium package")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def console_errors():
    """What the page has logged. A test that expects an error checks it here and clears it."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def page(browser, console_errors):
    """A laptop's window. The test fails if the page logs an error."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
    page = context.new_page()

    def note(line):
        if line.type == "error":
            console_errors.append(f"{line.text} at {line.location['url']}")

    page.on("console", note)
    page.on("pageerror", lambda error: console_errors.append(error.stack or str(error)))
    yield page
    context.close()


@pytest.fixture
def serve(page, library):
    """`serve(library)` gives the address of a server, without Ray, that ends with the test.

    It names the `library` fixture only so that it ends before that closes.
    """
    with ExitStack() as servers:
        yield lambda library: servers.enter_context(serving(library))
        # Leave first, or the page would log the calls that the server no longer answers.
        page.close()


@pytest.fixture(scope="session")
def indexed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    with Library(folder / "library") as library:
        report = library.index(write_archive(folder), profile="blood", encoder="colour-texture")
    assert not report.failures
    return folder / "library"


@pytest.fixture
def library(indexed, tmp_path):
    """A test's own copy of a library of the slides in `archive.py`."""
    with Library(shutil.copytree(indexed, tmp_path / "library")) as library:
        yield library
