"""The task service, called with no HTTP. The bench runs the tasks, on the same store."""

import asyncio
import subprocess
import sys

import pytest

from covey_core.api.submissions import Submission
from covey_core.errors import BadRequest, Conflict, NotFound, Overloaded
from covey_core.events import describe
from covey_core.periodic import PeriodicJob
from covey_core.tasks import Event
from covey_router.caller import Caller
from covey_router.tasks import service as tasks
from covey_router.tasks.following import with_description
from covey_router.tasks.intake import TaskSubmission
from covey_workers.runtime.runner import TaskFailed, run_task
from tests.bench import Bench
from tests.servers import wait_until

ANN = Caller("ann", "user")


@pytest.fixture
def service(make_service):
    return make_service()


@pytest.fixture
def work(service):
    """`work(task)` runs a queued task on a real worker."""
    with Bench() as bench:
        yield lambda task: run_task(bench.worker, task.id, task.queue)


def submission(text="Hello", **fields):
    body = Submission(**{"input": text, "specialist": "echo", **fields})
    return TaskSubmission(body.as_request(), body)


def submit(service, text="Hello", caller=ANN, **options):
    return asyncio.run(tasks.submit(service, caller, submission(text), **options))


def listed(service, owner="ann", **options):
    return [task.id for task in asyncio.run(tasks.list_tasks(service, owner, **options)).tasks]


def while_polling(service, *coroutines):
    """The first coroutine's result. With no broker, only the poll of SQL wakes a wait."""

    async def run():
        async with service.running([PeriodicJob("poll", service.listener.poll, 0.02)]), asyncio.timeout(30):
            return await asyncio.gather(*coroutines)

    return asyncio.run(run())[0]


async def collect(items):
    return [item async for item in items]


def test_the_service_imports_no_web_framework():
    code = "import sys, covey_router.tasks.service; print(sorted({'fastapi', 'starlette'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_submitted_task_is_queued_and_says_what_it_waits_for(service):
    task = asyncio.run(tasks.get(service, "ann", submit(service).id))
    assert task.state == "queued"
    assert task.waiting_for.reason == "no_worker"


def test_a_refused_submission_stores_nothing(service):
    with pytest.raises(BadRequest, match="empty"):
        submit(service, " ")
    assert listed(service) == []


def test_asking_for_a_route_stores_nothing(service):
    assert asyncio.run(tasks.route(service, ANN, submission())).specialist == "echo"
    assert listed(service) == []


def test_submissions_that_race_with_one_key_make_one_task(service):
    async def race():
        return await asyncio.gather(*(tasks.submit(service, ANN, submission(), idempotency_key="k") for _ in range(5)))

    returned = {task.id for task in asyncio.run(race())}
    assert len(returned) == 1
    assert listed(service) == list(returned)


def test_a_key_cannot_be_used_for_another_request(service):
    submit(service, "One", idempotency_key="k")
    with pytest.raises(BadRequest, match="different request"):
        submit(service, "Two", idempotency_key='"k"')


def test_an_owner_with_a_full_backlog_is_refused_but_can_repeat_a_request(make_service):
    first = submit(make_service(), idempotency_key="k")
    strict = make_service(COVEY_MAX_QUEUED=1)
    with pytest.raises(Overloaded):
        submit(strict)
    assert submit(strict, idempotency_key="k").id == first.id


def test_a_message_says_which_one_it_waits_for_and_a_full_thread_is_refused(make_service):
    service = make_service(COVEY_MAX_QUEUED=2)

    def send():
        return asyncio.run(tasks.submit(service, ANN, submission(thread_id="t")))

    first, second, third = send(), send(), send()
    assert (third.state, third.waiting_for.reason, third.waiting_for.position) == ("waiting", "thread", 2)
    assert first.id in third.waiting_for.message
    with pytest.raises(Overloaded, match="this thread"):
        send()
    asyncio.run(tasks.cancel(service, "ann", first.id))
    wait = asyncio.run(tasks.get(service, "ann", third.id)).waiting_for
    assert (second.id in wait.message, wait.position) == (True, 1)


@pytest.mark.parametrize(
    "call",
    [
        tasks.get,
        tasks.get_request,
        tasks.get_trace,
        tasks.cancel,
        tasks.retry,
        tasks.wait_for_end,
        lambda *arguments: tasks.wait(*arguments, 1),
        lambda *arguments: collect(tasks.follow(*arguments)),
    ],
)
def test_another_owners_task_is_not_found(service, call):
    task = submit(service)
    with pytest.raises(NotFound):
        asyncio.run(call(service, "bob", task.id))
    assert listed(service, state="queued") == [task.id]


def test_a_list_holds_the_owners_tasks_that_match(service):
    kea, kiwi = submit(service, "Kea"), submit(service, "Kiwi")
    submit(service, "Kea", Caller("bob"))
    assert set(listed(service)) == {kea.id, kiwi.id}
    assert listed(service, text="Kiwi") == [kiwi.id]


def test_a_wait_returns_the_answer_when_the_task_ends(service, work):
    task = submit(service)
    ended = while_polling(service, tasks.wait(service, "ann", task.id, 60), asyncio.to_thread(work, task))
    assert ended.result.text == "Hello"


def test_a_wait_that_runs_out_returns_the_task_as_it_is(service):
    assert submit(service, wait_seconds=0.01).state == "queued"


def test_a_follower_gets_the_trace_with_each_event_in_words(service, work):
    task = submit(service)
    events = while_polling(service, collect(tasks.follow(service, "ann", task.id)), asyncio.to_thread(work, task))
    assert [event.description for event in events] == [
        "Routed to echo (named, 100%)",
        "Claimed by bench",
        "Succeeded",
    ]


def test_each_event_of_a_trace_has_its_description(service):
    [event] = asyncio.run(tasks.get_trace(service, "ann", submit(service).id))
    assert event.description == describe(event.type, event.model_extra)


def test_an_agents_own_description_of_an_event_is_kept():
    event = Event(type="progress", at=0, message="Found one.", description="A kea.")
    assert with_description(event).description == "A kea."


def test_a_cancelled_task_ends(service):
    assert asyncio.run(tasks.cancel(service, "ann", submit(service).id)).state == "cancelled"


def test_an_abandoned_task_is_cancelled(service):
    task = submit(service)
    tasks.abandon(service, task)
    assert wait_until(lambda: listed(service, state="cancelled")) == [task.id]


def test_only_a_failed_task_can_be_retried(service, work):
    task = submit(service, "fail")
    with pytest.raises(Conflict, match="Only a failed task"):
        asyncio.run(tasks.retry(service, "ann", task.id))
    with pytest.raises(TaskFailed):
        work(task)
    assert asyncio.run(tasks.retry(service, "ann", task.id)).state == "queued"
