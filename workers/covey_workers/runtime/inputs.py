"""Input from outside a task, for which it parks: an operator's decision on a call, or its owner's answer."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from covey_agents.structured import Schema
from covey_agents.tools.tool import Tool
from covey_core.context import Approved
from covey_core.errors import BadRequest, ToolError
from covey_core.events import EventType, InputReceived, abridged
from covey_core.storable import as_stored, to_json
from covey_store.tasks import approvals, inputs, questions
from covey_store.tasks.inputs import InputRequest
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.lease import Parked
from covey_workers.runtime.run import Run

LARGEST_QUESTION = 2**20
_LONGEST_TIMEOUT = 100 * 365 * 86_400
_OPEN_ENDED = {"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"}
"""The keywords by which a schema may take more arguments than its `properties` name."""


def require_approval(run: Run, tool: Tool, arguments: dict[str, Any], entry: Entry) -> None:
    """Returns only for an approved call, and leaves the approver's edit or reason in `entry.approved`.

    The approval is used up in the commit that marks the call as started.
    """
    tool.checked(arguments)  # Nobody should be asked about a call that cannot run.
    seconds = run.worker.settings.approval_seconds
    call = {"tool": tool.name, "arguments": as_stored(arguments), "schema": _schema_of_edits(tool)}
    ask = partial(approvals.ask, fence=run.lease.fence, step=entry.key, seconds=seconds, **call)
    approval = _wait_for(run, ask, f"the approval of {tool.name}")
    entry.extra_writes.append(partial(inputs.use_up, id=approval.id))
    entry.data |= {"approval": approval.id, "decided_by": approval.decided_by}
    if approval.note:
        entry.data["reason"] = approval.note
    if approval.state == "refused":
        raise ToolError(f"An operator refused this call. {approval.note or ''}".strip(), code="approval_refused")
    if approval.state == "expired":
        raise ToolError(f"Nobody approved this call within {seconds:g} s.", code="approval_expired")
    edited = approval.value
    if edited is not None:
        entry.data |= {"proposed_arguments": entry.data["arguments"], "arguments": abridged(edited, to_json(edited))}
    if edited is not None or approval.note:
        entry.approved = Approved(edited, approval.note)


def ask_user(run: Run, question: Any, schema: dict[str, Any] | type[BaseModel] | None, timeout: float | None) -> Any:
    """Put a question to the task's owner, as the caller's next step, and return the answer."""
    reader = _reader_of(schema)
    seconds = _seconds_of(timeout)
    try:
        asked = as_stored({"question": question, "schema": reader.json if reader else None})
    except ValueError as error:
        raise ToolError(f"A question and its schema must be JSON. {error}", code="bad_arguments") from None
    if len(to_json(asked)) > LARGEST_QUESTION:
        raise ToolError("The question and its schema are over the limit of 1 MB.", code="bad_arguments")

    def get_answer(entry: Entry) -> Any:
        ask = partial(questions.ask, fence=run.lease.fence, step=entry.key, seconds=seconds, **asked)
        request = _wait_for(run, ask, "the user's answer")
        entry.data["input_id"] = request.id
        if request.state == "expired":
            entry.extra_writes.append(partial(inputs.use_up, id=request.id))
            raise ToolError("The user did not answer the question in time.", code="input_timeout")
        entry.data["value"] = abridged(request.value, to_json(request.value))
        return request.value

    while True:
        value = run.journal.step(EventType.INPUT_RECEIVED, InputReceived(), asked, get_answer)
        if reader is None or isinstance(schema, dict):
            return value
        try:
            return reader.validate(value)
        except ValueError as fault:  # A class's own validators may refuse what its JSON Schema allows.
            run.journal.note(EventType.PROGRESS.value, {"message": f"The answer cannot be used: {fault}."})


def _wait_for(run: Run, ask: Callable[[Connection], InputRequest | None], what: str) -> InputRequest:
    """Return the step's request once it is settled or has expired. Until then, park."""
    outer = run.journal.scope.unsafe
    if outer:
        message = f"{outer} is not safe to repeat, so it cannot wait for {what}. Get that first."
        run.warnings.append(f"Nobody was asked for {what}, since {outer} is not safe to repeat, and so cannot wait.")
        raise ToolError(message, code="cannot_wait")
    request = run.lease.fenced(run.lease.write(ask))
    if request.state == "pending":
        run.journal.interrupt(Parked(request.wait, request.seconds_left))
    return request


def _reader_of(schema: dict[str, Any] | type[BaseModel] | None) -> Schema | None:
    """Raises `ToolError` for a schema that no answer could be checked against."""
    if schema is None:
        return None
    if not isinstance(schema, dict) and not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        raise ToolError("A question's schema must be a JSON Schema or a Pydantic class.", code="bad_arguments")
    try:
        reader = Schema(schema)
        reader.require_local_references()
    except BadRequest as error:
        raise ToolError(error.message, code="bad_arguments") from None
    return reader


def _seconds_of(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    if not isinstance(timeout, int | float) or math.isnan(timeout) or timeout < 0:
        raise ToolError(f"A question's timeout is a number of seconds, and not {timeout!r}.", code="bad_arguments")
    return None if timeout > _LONGEST_TIMEOUT else float(timeout)


def _schema_of_edits(tool: Tool) -> dict[str, Any]:
    """The schema that a model is shown, closed: an approver's misspelt argument must not be dropped in silence."""
    schema: dict[str, Any] = as_stored(tool.schema["function"]["parameters"])
    if "properties" in schema and not schema.keys() & _OPEN_ENDED:
        schema["additionalProperties"] = False
    return schema
