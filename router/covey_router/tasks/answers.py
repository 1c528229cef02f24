"""Taking what a person gives to a waiting task: an answer to its question, or a decision on its call.

A value that breaks the schema raises `BadRequest`, and the task waits on. One that comes too late raises `Conflict`.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from covey_agents.structured import Schema
from covey_core.api.inputs import Answer, Decision
from covey_core.errors import BadRequest, Unavailable
from covey_core.questions import readings
from covey_core.storable import as_stored, to_json
from covey_core.tasks import State, Task, Wait
from covey_router.service import Service
from covey_router.tasks import service as tasks
from covey_router.tasks.intake import MAX_TEXT_BYTES
from covey_store.tasks import approvals, queries, questions
from covey_store.tasks.approvals import Approval
from covey_store.tasks.inputs import InputRequest


async def list_questions(service: Service, owner: str, task_id: str) -> list[Wait]:
    """The open questions of the task and its descendants, oldest first."""
    await service.store.aread(queries.get_task, owner, task_id)
    return [question.wait for question in await service.store.aread(questions.open_in, task_id)]


async def answer(
    service: Service, owner: str, task_id: str, given: Answer, *, idempotency_key: str | None = None
) -> Task:
    """Answer a question of the task or of a descendant, and return the task as it then is."""
    task = await service.store.aread(queries.get_task, owner, task_id)
    question = await service.store.aread(questions.to_answer, task_id, given.input_id)
    value = await asyncio.to_thread(_checked_answer, question, given)
    await service.store.awrite(questions.answer, question, value, idempotency_key, given.private)
    try:
        return await tasks.get(service, owner, task_id)
    except Unavailable:  # The answer is stored, and its caller must hear that.
        return task.model_copy(update={"state": State.QUEUED, "waiting_for": None})


async def decide(service: Service, by: str, approval_id: str, approved: bool, decision: Decision) -> Approval:
    """Approve a call, as it is or with other arguments, or refuse it."""
    arguments = decision.arguments
    if arguments is not None:
        if not approved:
            raise BadRequest("`arguments` edits a call that is to run. Approve it, or leave them out.")
        request = await service.store.aread(approvals.get, approval_id)
        arguments = await asyncio.to_thread(_checked_edit, request, arguments)
    reason = decision.reason or decision.note
    return await service.store.awrite(approvals.decide, approval_id, approved, by, reason, arguments)


def _checked_answer(question: InputRequest, given: Answer) -> Any:
    _check_size("The answer", given.value if given.text is None else given.text)
    values = [given.value] if given.text is None else readings(given.text, question.wait)
    try:
        return _first_fitting(question.schema, values)
    except ValueError as fault:
        raise BadRequest(f"That answer does not fit: {fault}.", code="invalid_answer") from None


def _checked_edit(call: InputRequest, arguments: dict[str, Any]) -> dict[str, Any]:
    """A call that release 0.1.0 stored has no schema, so only its tool checks the edit, before it acts."""
    _check_size("`arguments`", arguments)
    stored: dict[str, Any] = as_stored(arguments)
    checked = {name: value for name, value in stored.items() if value is not None or not _is_optional(call, name)}
    try:
        _first_fitting(call.schema, [checked])
    except ValueError as fault:
        raise BadRequest(f"Those arguments do not fit {call.tool}: {fault}.", code="invalid_arguments") from None
    return stored


def _is_optional(call: InputRequest, name: str) -> bool:
    """Whether null stands for leaving this argument out. A tool's schema omits that, and a default of None with it."""
    schema = call.schema or {}
    field = schema.get("properties", {}).get(name)
    return isinstance(field, dict) and "default" not in field and name not in schema.get("required", ())


def _first_fitting(schema: dict[str, Any] | None, values: Sequence[Any]) -> Any:
    """The first value that fits, as it will be stored. If none does, raises the `ValueError` of the first."""
    reader = Schema(schema or {})
    faults = []
    for value in values:
        try:
            return reader.validate(as_stored(value))
        except ValueError as fault:
            faults.append(fault)
    raise faults[0]


def _check_size(subject: str, value: Any) -> None:
    if len(to_json(value).encode()) > MAX_TEXT_BYTES:
        raise BadRequest(f"{subject} is over the limit of 1 MB.", code="too_large", status=413)
