"""Having the panel score an experiment's answers. That is a task apart, so it adds to neither arm's time or cost."""

from sqlalchemy import Connection

from covey_agents.teams.review import case_of
from covey_core.messages import Message
from covey_core.tasks import SCORING_ARM, Request, Result, Route
from covey_store.tasks import lifecycle
from covey_store.tasks.lifecycle import Ending, Fence, NewTask
from covey_workers.runtime.run import Run


def is_scoring(arm: str | None) -> bool:
    return arm is not None and arm.endswith(SCORING_ARM)


def scoring_of(run: Run, result: Result) -> NewTask | None:
    task = run.task
    if task.arm is None or is_scoring(task.arm) or (reviewer := run.roster.with_role("reviewer")) is None:
        return None
    # Without the answer's own citations: an arm that cites would otherwise face one more judge than the other.
    case = case_of(run.request, Result(text=result.text), [])
    request = Request(messages=[Message(role="user", content=f"Score the answer of {task.id}.")], context=case)
    route = Route(specialist=reviewer.name, method="experiment", confidence=1, reason=f"It scores {task.arm}.")
    placed = {"owner": task.owner, "arm": task.arm + SCORING_ARM}
    return NewTask(
        request, route, reviewer.queue, task.roster, priority="batch", metadata={"scores": task.id}, **placed
    )


def finish_and_score(connection: Connection, fence: Fence, result: Result, scoring: NewTask) -> bool:
    [finished] = lifecycle.finish(connection, [Ending(fence, result)])
    if finished:
        lifecycle.submit(connection, [scoring])
    return finished
