"""Chromium, against a real fleet. SCREENSHOTS=folder keeps a picture of each screen that a test looks at."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.npm import installed

expect.set_options(timeout=45_000)
_SIZES = (("phone", 375, "light"), ("dark", 1100, "dark"), ("light", 1100, "light"))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        assert program, "these tests need Chromium: apt-get install chromium"
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """`visit(url)` opens a tab, which must raise no error, keep to the content policy and ask no other site."""
    pages, faults = [], []

    def open_tab(url, key=None):
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url))
        pages.append(page)
        page.goto(url)
        if key:
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        expect(page.get_by_label("Request", exact=True)).to_be_visible()
        return page

    yield open_tab
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def page(visit, fleet):
    return visit(fleet.url)


@pytest.fixture(scope="session")
def look():
    """`look(page, name)` checks that a screen fits a phone, and that axe finds nothing serious, in light and dark."""
    axe = (installed("axe", {"axe-core": "4.14.1"}) / "axe-core/axe.min.js").read_text()

    def check(page, name):
        if not page.evaluate("'axe' in window"):
            page.evaluate(axe)
        for suffix, width, scheme in _SIZES:
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name}-{suffix}.png", full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
            found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert not [(name, suffix, each["id"], each["nodes"][0]["html"]) for each in serious]

    return check


@pytest.fixture
def ask():
    """`ask(page, text, specialist)` sends a message, and gives its turn."""

    def send(page, text, specialist=""):
        before = page.locator(".turn").count()
        page.get_by_label("Specialist").select_option(specialist)
        page.get_by_label("Request", exact=True).fill(text)
        page.keyboard.press("Enter")
        turn = page.locator(".turn").nth(before)
        expect(turn).to_be_visible()
        return turn

    return send
