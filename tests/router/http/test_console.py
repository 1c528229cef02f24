"""Every page, in Chromium, against a real fleet. SCREENSHOTS=folder keeps a picture of each."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from covey.testing import call, drip, hang, refuse
from tests.fleets import Fleet
from tests.paths import ROOT

pytestmark = pytest.mark.full
expect.set_options(timeout=60_000)

PHOTO = ROOT / "examples/flamingo.jpg"
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
HOSTILE += " ![a](http://127.0.0.1:1/a.png) [b](javascript:alert(1))"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        assert program, "these tests need Chromium: apt-get install chromium"
        yield playwright.chromium.launch(executable_path=program, args=["--no-sandbox"])


@pytest.fixture
def page(browser, fleet):
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((fleet.url, "blob:")) or faults.append(request.url))
    page.goto(fleet.url)
    yield page
    page.close()
    assert not faults


def look(page, name):
    """It fits a phone's width too."""
    for suffix, width, scheme in (("phone-dark", 375, "dark"), ("light", 1100, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{suffix}.png", full_page=True)


def ask(page, text, specialist=""):
    page.get_by_label("Specialist").select_option(specialist)
    page.get_by_label("Request").fill(text)
    page.keyboard.press("Enter")
    return page.get_by_role("log").locator("section.card").last


def test_ask_streams_stops_and_keeps_hostile_text_as_text(page, fleet):
    expect(page.get_by_role("button", name="Tell me about the Eurasian Wren")).to_be_visible()
    look(page, "welcome")
    fleet.model.script(drip("First words " + "more " * 500, interval=0.1), HOSTILE)
    reply = ask(page, "Tell me a joke")
    expect(reply).to_contain_text("First words")
    page.get_by_role("button", name="Stop").click()
    expect(reply).to_contain_text("Stopped.")
    expect(ask(page, HOSTILE, "chat")).to_contain_text("<script>")
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    assert page.locator("main img, main script, main a[href^=javascript]").count() == 0
    page.get_by_role("link", name="How it was answered").last.click()
    expect(page.get_by_role("heading", name="Steps")).to_be_visible()
    assert page.locator("main img, main script").count() == 0
    assert page.title() == "Tasks · Covey"


def test_answers_look_like_what_they_are(page, fleet):
    fleet.model.script(call("list_species", taxon="kiwis"), "There are five kiwis.", "A flamingo, I think.")
    expect(ask(page, "Name all the kiwis").get_by_role("row")).to_have_count(6)
    page.locator("input[type=file]").set_input_files(PHOTO)
    expect(page.get_by_alt_text("Attached photo")).to_be_visible()
    expect(ask(page, "What bird is this?").locator(".track").first).to_be_visible()
    look(page, "ask")
    fleet.http.put("/v1/documents", params={"name": "dam.txt"}, content="The Otter Dam was finished in 1931.")
    for name, options, sign in [
        ("research", {"text": "When was the Otter Dam finished?"}, "blockquote"),
        ("judge", {"context": {"answer": "It opened in 1899.", "sources": ["It opened in 1890."]}}, ".badge.bad"),
        ("flashcards", {"text": "3 cards on penguins"}, ".flashcard"),
    ]:
        page.goto(f"{fleet.url}/#/tasks/{fleet.client.ask(**options, specialist=name, engine='direct').id}")
        expect(page.locator(sign).first).to_be_visible()
        look(page, name)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download .apkg").click()
    assert download.value.path().read_bytes().startswith(b"PK")


def test_photos_and_recordings_come_through_the_router(browser, site):
    photo = site.serve("/a.jpg", PHOTO.read_bytes(), content_type="image/jpeg")
    sound = site.serve("/a.mp3", b"ID3", content_type="audio/mpeg")
    media = [
        {"type": kind, "identifier": url, "license": "CC0"} for kind, url in (("StillImage", photo), ("Sound", sound))
    ]
    site.serve("/v1/species/match", {"matchType": "EXACT", "usageKey": 1})
    site.serve("/v1/occurrence/search", {"results": [{"key": 1, "media": media}]})
    variables = {"COVEY_TAXONOMY_GBIF_URL": site.url, "COVEY_ALLOWED_HOSTS": "127.0.0.1", "COVEY_API_KEY": "the-key"}
    with Fleet(COVEY_AGENTS="taxonomy", **variables) as fleet, browser.new_page() as page:
        page.goto(fleet.url)
        page.get_by_label("API key").fill("the-key")
        page.keyboard.press("Enter")
        reply = ask(page, "Photos and calls of the Greater Flamingo")
        expect(reply.locator("img[src^=blob]")).to_have_js_property("complete", True)
        reply.get_by_role("button", name="Play recording 1").click()
        expect(reply.locator("audio")).to_be_visible()


def test_tasks_are_searched_approved_retried_cancelled_and_corrected(page, fleet):
    def press(task, name):
        page.goto(f"{fleet.url}/#/tasks/{task.id}")
        page.get_by_role("button", name=name, exact=True).click()

    launch = fleet.client.submit("the blue rocket", specialist="launcher")
    page.get_by_role("link", name="Tasks").click()
    expect(page.get_by_role("link", name="the blue rocket")).to_be_visible()
    look(page, "tasks")
    page.get_by_label("Search").fill("blue rock")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row")).to_have_count(2)
    press(launch, "Approve")
    expect(page.locator("main")).to_contain_text("Launched the blue rocket.")
    fleet.model.script(call("launch", target="x"), refuse(401), "Mended.", hang())
    press(fleet.client.ask("Compose a sonnet about rain"), "Retry")
    expect(page.locator("main")).to_contain_text("Mended.")
    expect(page.locator(".step.failed").first).to_contain_text("Denied the tool launch")
    look(page, "task")
    page.get_by_label("Should have gone to").select_option("echo")
    page.get_by_role("button", name="Teach", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("learned")
    press(fleet.client.submit("Go.", specialist="sleeper"), "Cancel")
    expect(page.locator("main")).to_contain_text("Stopped.")


def test_a_batch_is_previewed_run_retried_and_downloaded(page, fleet, tmp_path):
    (file := tmp_path / "<b>birds.csv").write_text("Question\nKea\nSnow Goose\nTell me a joke\n")
    fleet.model.script(lambda body: refuse(401) if "joke" in body["messages"][-1]["content"] else "A bird.")
    page.get_by_role("link", name="Batches").click()
    expect(page.get_by_role("heading", name="Batches")).to_be_visible()
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator("main")).to_contain_text("2 to taxonomy")
    look(page, "preview")
    page.get_by_role("button", name="Start the batch").click()
    card = page.locator("section.card", has_text="<b>birds.csv").filter(has=page.locator("progress"))
    expect(card).to_contain_text("1 failed")
    look(page, "batches")
    fleet.model.script("A joke.")
    card.get_by_role("button", name="Retry the failures").click()
    expect(card).to_contain_text("3 of 3 answered")
    with page.expect_download() as download:
        card.get_by_role("button", name="Download .csv").click()
    assert "A joke." in download.value.path().read_text()


def test_the_fleet_page_shows_queues_charts_and_specialists_by_keyboard(page, fleet):
    fleet.client.ask("Hello", specialist="echo")
    page.get_by_role("link", name="Batches").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("1 (100 slots)")
    expect(page.locator("svg.chart rect").first).to_be_visible()
    expect(page.locator("main")).to_contain_text("get_bird_info")
    look(page, "fleet")
