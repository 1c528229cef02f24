"""What both clients do when a request fails or a stream of events breaks."""

import json

import httpx
import pytest

from covey import Client
from covey.client.wire import Retries, StreamPosition
from covey_core.errors import Unavailable

URL = "http://127.0.0.1:8000"
BROKEN = httpx.ReadError("reset")


def sent(kind, **fields):
    return json.dumps({"type": kind, "at": "2026-01-01T00:00:00Z", **fields})


@pytest.mark.parametrize(
    ("method", "options", "repeatable"),
    [("get", {}, False), ("POST", {"headers": {"Idempotency-Key": "k"}}, False), ("POST", {}, True)],
)
def test_a_request_that_is_safe_to_send_twice_is_sent_again(method, options, repeatable):
    assert 0 < Retries(URL, 60, method, options, repeatable).pause_after(BROKEN, has_answered=False) <= 2


@pytest.mark.parametrize(
    ("patience", "method", "error"),
    [(60, "POST", BROKEN), (0, "GET", BROKEN), (60, "GET", httpx.ConnectError("refused"))],
    ids=["unsafe to repeat", "out of patience", "never reached"],
)
def test_other_failures_are_raised_at_once(patience, method, error):
    with pytest.raises(Unavailable, match="No fleet answers"):
        Retries(URL, patience, method, {}, False).pause_after(error, has_answered=False)


def test_a_fleet_that_has_answered_is_waited_for():
    assert Retries(URL, 60, "GET", {}, False).pause_after(httpx.ConnectError("refused"), has_answered=True) > 0


def test_a_broken_stream_goes_on_after_its_last_event_and_resets_its_text_once():
    position = StreamPosition()
    position.read(sent("claimed", seq=2))
    position.read(sent("text", text="One"))
    assert position.headers == {"Last-Event-ID": "2"}
    assert [event.type for event in position.restart()] == ["reset"]
    assert position.restart() == []


def test_a_password_in_the_fleets_address_is_not_shown():
    with pytest.raises(Unavailable, match="No fleet answers") as raised:
        Client("http://me:hush@127.0.0.1:1").cancel("task_1")
    assert "hush" not in raised.value.message
