"""Threads that a caller can walk away from, and the shared event loop."""

import asyncio
import sys
import threading
from contextvars import ContextVar

import pytest

from covey_core import threads
from covey_core.threads import TimedOut, run_coroutine, run_detached, start_detached
from tests.servers import wait_until

colour = ContextVar("colour", default="none")


@pytest.fixture
def no_idle_threads(monkeypatch):
    monkeypatch.setattr(threads, "_idle", {})


def fail(error):
    raise error


@pytest.mark.parametrize("error", [ValueError(), TimeoutError(), SystemExit()])
def test_what_an_action_raises_reaches_its_caller_unchanged(error):
    with pytest.raises(type(error)) as raised:
        run_detached(lambda: fail(error), 30)
    assert raised.value is error


def test_an_action_goes_on_after_its_caller_has_timed_out():
    release, ended = threading.Event(), threading.Event()
    with pytest.raises(TimedOut):
        run_detached(lambda: release.wait(30) and ended.set(), 0.01)
    release.set()
    assert ended.wait(30)


def test_actions_do_not_wait_for_each_other():
    barrier = threading.Barrier(20, timeout=30)
    mailboxes = [start_detached(barrier.wait) for _ in range(20)]
    assert sorted(mailbox.get().unwrap() for mailbox in mailboxes) == list(range(20))


def test_an_idle_thread_is_used_again(no_idle_threads):
    first = run_detached(threading.current_thread, 30)
    wait_until(lambda: threads._idle)
    assert run_detached(threading.current_thread, 30) is first


def test_an_idle_thread_expires_and_later_work_still_runs(no_idle_threads, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.02)
    thread = run_detached(threading.current_thread, 30)
    thread.join(30)
    assert not thread.is_alive()
    assert run_detached(lambda: 7, 30) == 7


def test_no_action_is_lost_to_a_thread_that_is_just_expiring(no_idle_threads, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.00001)
    assert [run_detached(lambda number=number: number, 30) for number in range(300)] == list(range(300))


def test_an_action_sees_its_callers_context_variables_and_cannot_change_them():
    def read_and_set():
        seen = colour.get()
        colour.set("blue")
        return seen

    colour.set("red")
    assert run_detached(read_and_set, 30) == "red"
    assert colour.get() == "red"


def test_a_coroutine_sees_its_callers_context_variables():
    async def read():
        return colour.get()

    colour.set("green")
    assert run_coroutine(read(), 30) == "green"


def test_a_timeout_cancels_a_coroutine():
    cancelled = threading.Event()

    async def hang():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.set()
            raise

    with pytest.raises(TimedOut):
        run_coroutine(hang(), 0.05)
    assert cancelled.wait(30)


def test_coroutines_share_one_loop_which_outlives_one_that_exits():
    async def leave():
        sys.exit()

    async def current_loop():
        return asyncio.get_running_loop()

    first = run_coroutine(current_loop(), 30)
    with pytest.raises(SystemExit):
        run_coroutine(leave(), 30)
    assert run_coroutine(current_loop(), 30) is first
