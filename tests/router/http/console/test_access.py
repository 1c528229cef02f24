"""A fleet with keys: signing in, a revoked key, an outage, a path prefix, and media from other sites."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.conftest import ROSTER
from tests.fleets import Fleet
from tests.paths import ROOT
from tests.site import running_site

pytestmark = pytest.mark.full
KEY = "the-key"


@pytest.fixture(scope="module")
def locked():
    with running_site() as site:
        variables = {"COVEY_TAXONOMY_GBIF_URL": site.url, "COVEY_ALLOWED_HOSTS": "127.0.0.1", "COVEY_API_KEY": KEY}
        with Fleet(COVEY_AGENTS="taxonomy,echo,chat", COVEY_AGENTS_DIR=ROSTER, **variables) as fleet:
            fleet.site = site
            yield fleet


def test_a_revoked_key_clears_the_screen_and_the_next_owner_sees_nothing(visit, locked, ask, look):
    first, second = (
        json.loads(locked.run("keys", "create", "--owner", name, "--json").stdout) for name in ("ann", "bo")
    )
    page = visit(locked.url, first["key"])
    expect(page.locator("header")).to_contain_text("ann")
    assert "chat" not in page.locator(".example small").all_inner_texts()  # There is no model.
    expect(ask(page, "hush hush", "echo").locator(".card")).to_contain_text("hush hush")
    page.get_by_label("Request", exact=True).fill("a hush draft")
    page.goto(f"{page.url.partition('#')[0]}#/tasks?q=hush")
    expect(page.get_by_role("heading", name="Tasks")).to_be_visible()
    page.get_by_role("link", name="Documents").click()

    locked.run("keys", "revoke", first["id"])
    expect(page.locator("main")).to_contain_text("This key has been revoked.")
    assert "hush" not in page.content()
    look(page, "sign-in")
    page.get_by_label("API key").fill(second["key"])
    page.keyboard.press("Enter")
    expect(page.locator("header")).to_contain_text("bo (")
    expect(page.get_by_label("Request", exact=True)).to_have_value("")
    assert "hush" not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")
    page.go_back()
    page.wait_for_function("() => history.state?.owner === 'bo' && !document.querySelector('main').inert")
    assert "hush" not in page.url + page.content()


def test_photos_and_recordings_come_through_the_router(visit, locked, ask):
    photo = locked.site.serve("/a.jpg", (ROOT / "examples/flamingo.jpg").read_bytes(), content_type="image/jpeg")
    sound = locked.site.serve("/a.mp3", b"ID3", content_type="audio/mpeg")
    kinds = (("StillImage", photo), ("Sound", sound))
    media = [{"type": kind, "identifier": url, "license": "CC0"} for kind, url in kinds]
    locked.site.serve("/v1/species/match", {"matchType": "EXACT", "usageKey": 1})
    locked.site.serve("/v1/occurrence/search", {"results": [{"key": 1, "media": media}]})
    turn = ask(visit(locked.url, KEY), "Photos and calls of the Greater Flamingo")
    expect(turn.locator("img[src^=blob]")).to_have_js_property("complete", True)
    turn.get_by_role("button", name="Play recording 1").click()
    expect(turn.locator("audio")).to_be_visible()


def test_it_works_under_a_path_prefix(visit, locked, ask):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = locked.url + self.path.removeprefix("/covey")
            reply = httpx.request(self.command, url, content=body, headers=dict(self.headers), trust_env=False)
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{proxy.server_port}/covey/", KEY)  # It fails at any request outside that.
        expect(ask(page, "**proxied**", "echo").locator(".card strong")).to_have_text("proxied")
        proxy.shutdown()


def test_figures_are_marked_while_the_fleet_is_down_and_a_message_is_kept(visit, locked, look):
    page, writing = visit(locked.url, KEY), visit(locked.url, KEY)
    page.get_by_role("link", name="Fleet").click()
    expect(page.get_by_role("heading", name="Queues")).to_be_visible()
    locked.stop()
    expect(page.locator("#outage")).to_contain_text("Not live.")
    expect(page.locator(".stale", has_text="Queues")).to_be_visible()
    look(page, "outage")
    writing.get_by_label("Request", exact=True).fill("Kea")
    writing.keyboard.press("Enter")
    expect(writing.locator("#notice")).to_contain_text("cannot be reached")
    expect(writing.get_by_label("Request", exact=True)).to_have_value("Kea")

    locked.flags += ["--port", httpx.URL(locked.url).port]
    locked.start()
    expect(page.locator("#outage")).to_be_empty()
