import asyncio
import tracemalloc
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from covey_core.messages import Message
from covey_core.tasks import Event, Request, Result, Route
from covey_router import listener
from covey_router.tasks.following import Reset, Text, follow
from covey_store.tasks import lifecycle, queries


@pytest.fixture
def service(store):
    """What `follow` uses of a router. The tasks here have ended, so no notification is needed."""
    return SimpleNamespace(store=store, listener=listener.Listener(store, "unused"), stopping=False)


def ended_task(store, events):
    task = lifecycle.NewTask(Request(messages=[Message(role="user", content="Hi")]), Route.named("a"), "q", "r")
    store.write(lifecycle.submit, [task])
    claimed = store.write_batched(lifecycle.claim, lifecycle.ClaimRequest(task.id, "q", "worker", 60))
    fence = lifecycle.Fence(task.id, claimed.attempt)
    store.write(lifecycle.record, [lifecycle.Recording(fence, "progress", data) for data in events])
    store.write_batched(lifecycle.finish, lifecycle.Ending(fence, Result(text="Done.")))
    return task.id


def read_all(service, task_id, after=0):
    async def read():
        return [item async for item in follow(service, "local", task_id, after)]

    return asyncio.run(read())


@pytest.mark.parametrize("after", [0, 3, 4, 103])
def test_a_trace_of_several_pages_arrives_whole_and_in_order(service, after):
    task_id = ended_task(service.store, [{"message": "x" * (300_000 if n == 7 else 1)} for n in range(100)])
    assert [event.seq for event in read_all(service, task_id, after)] == list(range(after + 1, 104))


@pytest.mark.parametrize(("count", "size"), [(4000, 2_000), (40, 200_000)])
def test_a_stalled_reader_holds_a_small_part_of_the_trace(service, count, size):
    task_id = ended_task(service.store, [{"message": "x" * size}] * count)

    async def stall():
        async with aclosing(follow(service, "local", task_id)) as items:
            await anext(items)
            return tracemalloc.get_traced_memory()[0]

    asyncio.run(stall())  # Connects, and compiles the statements.
    tracemalloc.start()
    try:
        assert asyncio.run(stall()) < count * size / 8
    finally:
        tracemalloc.stop()


def test_text_is_not_called_cut_when_its_call_ends_on_a_later_page(service):
    task_id = ended_task(service.store, [{}] * 2 * queries.EVENTS_A_PAGE + [{"call": "last"}])
    service.listener.drafts.add(task_id, "last", 0, "Done.")
    assert [item for item in read_all(service, task_id) if not isinstance(item, Event)] == [Text("Done.")]


def test_text_whose_call_never_ended_is_called_cut(service):
    task_id = ended_task(service.store, [{}] * 2 * queries.EVENTS_A_PAGE)
    service.listener.drafts.add(task_id, "last", 0, "Do")
    assert [item for item in read_all(service, task_id) if not isinstance(item, Event)] == [Text("Do"), Reset(cut=True)]


def test_live_text_is_bounded_for_one_task():
    drafts = listener.Drafts()
    for call in "abc":
        drafts.add("task", call, 0, "x" * (listener.CHARACTERS_A_TASK - 1))
    assert [len(text) for text in drafts.of("task").values()] == [listener.CHARACTERS_A_TASK - 1, 1, 0]


def test_live_text_is_bounded_for_all_tasks_and_the_stalest_goes_first():
    drafts = listener.Drafts()
    tasks = [str(n) for n in range(listener.CHARACTERS_KEPT // listener.CHARACTERS_A_TASK + 2)]
    for task in tasks:
        drafts.add(task, "call", 0, "x" * listener.CHARACTERS_A_TASK)
    assert [task for task in tasks if not drafts.of(task)] == tasks[:2]
