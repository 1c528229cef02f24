"""A specialist as an MCP tool, and a task as that tool's result."""

from typing import Any

from mcp import types
from pydantic import Field

from covey_core.api.submissions import Body, Label
from covey_core.questions import prompt
from covey_core.tasks import Task

AUTO = "auto"
_ANSWER = {
    "type": "object",
    "properties": {
        "task_id": {"type": "string"},
        "specialist": {"type": "string"},
        "state": {"enum": ["succeeded", "waiting"], "description": "`waiting` if `text` is a question for the user."},
        "text": {"type": "string"},
        "data": {"description": "What the specialist's tools found."},
        "citations": {"type": "array", "items": {"type": "object"}},
        "warnings": {"type": "array", "items": {"type": "string"}},
        "unanswered": {"type": ["string", "null"], "description": "Why the text gives no answer, if it gives none."},
    },
    "required": ["task_id", "specialist", "state", "text"],
}
_WRAPPED_AS = "result"


class Arguments(Body):
    input: str = Field(
        "", description="The request, in plain words. It is needed unless there is a photo or a context."
    )
    context: dict[str, Any] = Field({}, description="Structured input.")
    images: list[str] = Field([], description="Photos, as http(s) URLs or data URLs.")
    thread_id: Label | None = Field(None, description="Calls with the same one share their history.")
    answers_task: Label | None = Field(None, description="The id of a task whose question `input` answers.")


def as_tool(name: str, description: str, output_schema: dict[str, Any] | None) -> types.Tool:
    arguments = Arguments.model_json_schema()
    del arguments["title"]
    return types.Tool(
        name=name, description=description, input_schema=arguments, output_schema=_declared(output_schema)
    )


def as_result(task: Task, output_schema: dict[str, Any] | None) -> types.CallToolResult:
    """For a task that has ended or has a question. `output_schema` is that of the tool's agent."""
    about = {"task_id": task.id, "specialist": task.specialist, "state": task.state.value}
    if task.waiting_for and task.needs_input:
        asked = prompt(task.waiting_for)
        advice = (
            f'Ask the user, and call this tool again with their answer as `input` and "{task.id}" as `answers_task`.'
        )
        if output_schema:  # Any result but an error must fit the schema.
            return failure(f"{asked}\n\n{advice}")
        return types.CallToolResult(content=_texts(asked, advice), structured_content=about | {"text": asked})
    if task.result is None:
        cause = f"{task.error.code}: {task.error.message}" if task.error else "It was cancelled."
        return failure(f"{cause} (The task is {task.id}.)")

    result = task.result
    if output_schema and _is_object(output_schema) and result.output is None:
        return failure(f"It was handed on to {task.specialist}, whose answer is not of this tool's type: {result.text}")
    if output_schema:
        structured = result.output if _is_object(output_schema) else {_WRAPPED_AS: result.output}
    else:
        structured = about | result.model_dump(mode="json", include=set(_ANSWER["properties"]))
    sources = "\n".join(f"[{each.n}] {each.source} <{each.url}>" for each in result.citations)
    notes = "\n".join(f"Note: {warning}" for warning in result.warnings)
    content = _texts(result.text, sources, notes)
    return types.CallToolResult(content=content, structured_content=structured, _meta={"covey/task_id": task.id})


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=_texts(message), is_error=True)


def _texts(*texts: str) -> list[types.ContentBlock]:
    return [types.TextContent(type="text", text=text) for text in texts if text]


def _is_object(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "object"


def _declared(schema: dict[str, Any] | None) -> dict[str, Any]:
    """A tool's output must be an object. With an `$id`, the schema inside one keeps its own references."""
    if schema is None:
        return _ANSWER
    if _is_object(schema):
        return schema
    inner = {"$id": "urn:covey:output", **schema}
    return {"type": "object", "properties": {_WRAPPED_AS: inner}, "required": [_WRAPPED_AS]}
