"""Apart from the tests' own loopback site, every address here meets only a scripted resolver and transport."""

import gzip
import logging
import threading

import httpcore
import pytest

from covey_core.errors import ToolError
from covey_core.http.guard import Guard
from covey_core.settings import Settings

PUBLIC = "93.184.216.34"
INTERNAL = "192.0.2.7"  # Reserved for documentation, and so not public.
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def redirect(location):
    return f"HTTP/1.1 302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n".encode()


class Wire(httpcore.NetworkBackend):
    """Opens no socket: gives each connection the next reply, and records what it was told."""

    def __init__(self, *replies):
        self.replies, self.connected, self.sent, self.tls_names = list(replies), [], [], []

    def connect_tcp(self, host, port, **_):
        self.connected.append(host)
        reply, wire = self.replies.pop(0), self
        if isinstance(reply, Exception):
            raise reply
        self.sent.append(b"")

        class Stream(httpcore.MockStream):
            def write(self, buffer, timeout=None):
                wire.sent[-1] += buffer

            def start_tls(self, ssl_context, server_hostname=None, timeout=None):
                wire.tls_names.append(server_hostname)
                return self

        return Stream([reply])


def guard(wire, resolver=None, **settings):
    names = {"birds.test": [PUBLIC], "other.test": [PUBLIC], "inside.test": [INTERNAL]}
    settings = {"offline": False, "allowed_hosts": [], **settings}
    return Guard(Settings(**settings), resolver or names.__getitem__, wire)


def refusal(action, *arguments, **options):
    with pytest.raises(ToolError) as raised:
        action(*arguments, **options)
    return raised.value


@pytest.mark.parametrize(
    "address",
    [
        INTERNAL,
        "127.0.0.1",
        "::1",
        "2001:db8::1",
        "::ffff:192.0.2.7",
        "64:ff9b::c000:207",
        "2002:c000:207::1",
        "233.252.0.1",
    ],
)
def test_an_address_that_is_not_public_is_never_connected_to(address):
    wire = Wire()
    mixed = guard(wire, lambda host: [PUBLIC, address])
    literal = f"[{address}]" if ":" in address else address
    assert refusal(mixed.request, "GET", "http://birds.test/").code == "blocked_address"
    assert refusal(mixed.check, f"http://{literal}/").code == "blocked_address"
    assert wire.connected == []


@pytest.mark.parametrize(
    "url", ["file:///notes.txt", "ftp://birds.test/", "birds.test", "http://", "http://a:b:c/", ""]
)
def test_only_web_addresses_are_opened(url):
    assert refusal(guard(Wire()).request, "GET", url).code == "bad_url"


def test_the_checked_address_is_the_one_connected_to_under_the_original_name():
    wire, answers = Wire(OK), iter([[PUBLIC], [INTERNAL]])
    rebinding = guard(wire, lambda host: next(answers), contact="ada@example.org")
    assert rebinding.request("GET", "https://birds.test/a?x=1", params={"y": 2}).body == b"ok"
    assert (wire.connected, wire.tls_names) == ([PUBLIC], ["birds.test"])
    assert wire.sent[0].startswith(b"GET /a?x=1&y=2 ")
    assert b"host: birds.test\r\n" in wire.sent[0]
    assert b"(ada@example.org)" in wire.sent[0]


def test_the_next_address_is_tried_when_one_is_down():
    wire = Wire(httpcore.ConnectError(), OK)
    assert guard(wire, lambda host: [PUBLIC, "93.184.216.35"]).request("GET", "http://birds.test/").body == b"ok"


@pytest.mark.parametrize("trusted", [False, True])
def test_each_redirect_is_checked_again_even_from_a_trusted_address(trusted):
    wire = Wire(redirect("http://inside.test/"))
    assert refusal(guard(wire).request, "GET", "http://birds.test/", trusted=trusted).code == "blocked_address"
    assert wire.connected == [PUBLIC]


def test_headers_follow_a_redirect_only_within_their_site():
    wire = Wire(redirect("/b"), redirect("http://other.test/c"), OK)
    fetched = guard(wire).request("GET", "http://birds.test/a", headers={"X-Key": "hush"})
    assert fetched.url == "http://other.test/c"
    assert [b"hush" in sent for sent in wire.sent] == [True, True, False]


def test_redirects_end_and_a_post_follows_none():
    assert refusal(guard(Wire(*[redirect("/")] * 9)).request, "GET", "http://birds.test/").code == "too_many_redirects"
    wire = Wire(redirect("/b"))
    assert guard(wire).request("POST", "http://birds.test/", body=b"news").status == 302
    assert wire.sent[0].endswith(b"\r\n\r\nnews")


@pytest.mark.parametrize("allowance", ["Inside.test", INTERNAL, "192.0.2.0/24"])
def test_an_operator_can_allow_a_name_an_address_or_a_network(allowance):
    assert guard(Wire(OK), allowed_hosts=[allowance]).request("GET", "http://inside.test/").status == 200


def test_offline_reaches_only_what_is_allowed_or_trusted_and_internal():
    offline = guard(Wire(OK, OK), offline=True, allowed_hosts=["other.test"])
    assert offline.request("GET", "http://other.test/").status == 200
    assert offline.request("GET", "http://inside.test/", trusted=True).status == 200
    assert refusal(offline.request, "GET", "http://birds.test/", trusted=True).code == "offline"


def test_offline_does_not_even_look_a_name_up():
    asked = []
    assert refusal(guard(Wire(), asked.append, offline=True).check, "http://birds.test/").code == "offline"
    assert asked == []


def test_the_size_cap_counts_decoded_bytes():
    packed = gzip.compress(b"x" * 100_000)
    reply = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (len(packed), packed)
    twice = guard(Wire(reply, reply))
    assert twice.request("GET", "http://birds.test/", max_bytes=100_000).body == b"x" * 100_000
    assert refusal(twice.request, "GET", "http://birds.test/", max_bytes=99_999).code == "too_large"


def test_keys_stay_out_of_errors_results_and_logs(caplog):
    caplog.set_level(logging.INFO)
    keyed = guard(Wire(OK, httpcore.ConnectError("http://birds.test/?key=hush")))
    fetched = keyed.request("GET", "http://ada:hush@birds.test/a", params={"key": "hush"})
    error = refusal(keyed.request, "GET", "http://birds.test/?key=hush")
    assert error.code == "unreachable"
    assert "hush" not in fetched.url + error.message + caplog.text


def test_a_slow_look_up_counts_against_the_time():
    release = threading.Event()
    stuck = guard(Wire(), lambda host: release.wait(30) and [])
    assert refusal(stuck.request, "GET", "http://birds.test/", timeout=0.05).code == "timeout"
    release.set()


def test_a_server_that_drips_its_headers_cannot_outlast_the_time(site):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not site.closing.wait(0.02):
            handler.wfile.write(b"z")

    site.routes["/"] = drip
    real = Guard(Settings(offline=True, allowed_hosts=["127.0.0.1"]))
    assert refusal(real.request, "GET", site.url, timeout=0.3).code == "timeout"


def test_proxy_variables_are_ignored(site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site.url)
    real = Guard(Settings(offline=True, allowed_hosts=["127.0.0.1"]))
    assert real.request("GET", site.serve("/page", "gone", 410)).status == 410
    assert site.requests == ["/page"]  # A proxy is sent the whole address.
