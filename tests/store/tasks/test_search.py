from dataclasses import replace

from covey_core.messages import Message
from covey_core.tasks import Request
from covey_store.tasks import lifecycle, queries, threads
from tests.store.tasks.moves import new_task


def submit(store, text, **fields):
    task = replace(new_task(), request=Request(messages=[Message(role="user", content=text)]), **fields)
    store.write(lifecycle.submit, [task])
    return task.id


def test_tasks_are_found_by_words_in_any_order_and_case_and_by_id(store):
    street = submit(store, "Die große Straße der Émigrés, 100% Синица")
    long = submit(store, "filler " * 100 + "needle")
    submit(store, "needle Straße", owner="another")

    def found(text):
        return [task.id for task in store.read(queries.list_tasks, "local", limit=10, text=text).tasks]

    assert found("STRASSE  die") == found("синица emigres") == found("100%") == [street]
    assert found("NEEDLE filler") == found(f" {long} ") == found(long[-10:]) == [long]
    assert found("needle straße") == found("_") == []


def test_threads_are_listed_by_their_latest_message_under_their_first(store):
    for text, thread in [("one", "a"), ("two", "b"), ("alone", None), ("three", "a")]:
        submit(store, text, thread_id=thread)
    submit(store, "theirs", thread_id="a", owner="another")
    first, second = store.read(threads.page, "local", 10, None)
    assert [(each.id, each.title) for each in (first, second)] == [("a", "one"), ("b", "two")]
    assert store.read(threads.page, "local", 10, first.last_task_id) == [second]
