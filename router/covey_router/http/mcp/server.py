"""The MCP server's handlers. Each call is a task, made under the caller's key."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import ValidationError
from starlette.requests import Request as HttpRequest

from covey_agents.definition import Definition
from covey_core import telemetry
from covey_core.api.inputs import Answer
from covey_core.api.submissions import Submission
from covey_core.errors import BadRequest, CoveyError
from covey_core.events import EventType, describe
from covey_core.tasks import Event, Task
from covey_router.caller import Caller
from covey_router.errors import describe_problems
from covey_router.http.mcp import tools
from covey_router.http.mcp.tools import AUTO, Arguments
from covey_router.service import Service
from covey_router.tasks import answers
from covey_router.tasks import service as tasks
from covey_router.tasks.intake import TaskSubmission
from covey_store.tasks import queries

Context = ServerRequestContext[Any, HttpRequest]
_CALL = "mcp_call"
"""The key of a task's metadata that names the session and the request that made it."""
_UNSPOKEN = (EventType.CLAIMED, EventType.STEP, EventType.FINISHED)
_ROUTING = "Answers any request, through whichever of the other tools fits it."


def build_server(service: Service, session_header: str) -> Server[Any]:
    handlers = _Handlers(service, session_header)
    server: Server[Any] = Server(
        "covey", version=version("covey"), on_list_tools=handlers.list_tools, on_call_tool=handlers.call_tool
    )
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, handlers.cancel)
    return server


@dataclass(frozen=True)
class _Handlers:
    service: Service
    session_header: str

    async def list_tools(self, ctx: Context, _: object) -> types.ListToolsResult:
        agents = self._agents(ctx)
        offered = [tools.as_tool(name, each.description, each.output_schema) for name, each in agents.items()]
        routing = [] if AUTO in agents else [tools.as_tool(AUTO, _ROUTING, None)]
        return types.ListToolsResult(tools=[*routing, *offered])

    async def call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        agent = self._agents(ctx).get(params.name)
        if agent is None and params.name != AUTO:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name[:80]}.")
        try:
            task, after = await self._begin(ctx, agent, Arguments.model_validate(params.arguments or {}))
            task = await self._outcome(ctx, task, after)
        except ValidationError as error:
            return tools.failure(describe_problems(error.errors()).message.replace("; /docs lists the fields", ""))
        except CoveyError as error:
            return tools.failure(f"{error.code}: {error.message}")
        if not (task.state.ended or task.needs_input):
            return tools.failure(f"The router is stopping. The task goes on as {task.id}.")
        return tools.as_result(task, agent.output_schema if agent else None)

    async def cancel(self, ctx: Context, params: types.CancelledNotificationParams) -> None:
        """Before protocol 2026-07-28 a cancellation is a request of its own, which any router may get."""
        owner, metadata = _caller(ctx).owner, self._metadata(ctx, params.request_id)
        if metadata:
            await asyncio.shield(self._cancel_task(owner, metadata))  # The package ends the handler as it answers 202.

    async def _cancel_task(self, owner: str, metadata: dict[str, str]) -> None:
        for state in ("queued", "running", "waiting", "queued"):  # It may move on while it is looked for.
            page = await tasks.list_tasks(self.service, owner, limit=1, metadata=metadata, state=state)
            if page.tasks:
                await tasks.cancel(self.service, owner, page.tasks[0].id)
                return

    def _agents(self, ctx: Context) -> dict[str, Definition]:
        return {
            name: each for name, each in self.service.snapshot.roster.specialists.items() if _caller(ctx).may_use(name)
        }

    def _metadata(self, ctx: Context, request_id: object) -> dict[str, str]:
        session = ctx.request.headers.get(self.session_header) if ctx.request else None
        return {_CALL: f"{session:.64}:{request_id!s:.64}"} if session else {}

    async def _begin(self, ctx: Context, agent: Definition | None, given: Arguments) -> tuple[Task, int]:
        """The task that the call makes or answers, and the number of its last event from before the call."""
        caller = _caller(ctx)
        if given.answers_task:
            asking = await tasks.get(self.service, caller.owner, given.answers_task)
            if agent and agent.output_schema and asking.specialist != agent.name:
                raise BadRequest(f"That task is {asking.specialist}'s. Answer it with that tool, or with {AUTO}.")
            _, seen = await self.service.store.aread(queries.state_and_seq, caller.owner, given.answers_task)
            return await answers.answer(self.service, caller.owner, given.answers_task, Answer(text=given.input)), seen
        assert ctx.request is not None
        parent = (ctx.meta or {}).get("traceparent") or ctx.request.headers.get("traceparent")
        telemetry.traceparent.set(str(parent) if parent else None)
        fields = given.model_dump(exclude={"answers_task"})
        submission = Submission(**fields, specialist=agent and agent.name, metadata=self._metadata(ctx, ctx.request_id))
        return await tasks.submit(self.service, caller, TaskSubmission(submission.as_request(), submission)), 0

    async def _outcome(self, ctx: Context, task: Task, after: int) -> Task:
        """The task once it has ended or has a question. It is cancelled if the client goes away."""
        owner = _caller(ctx).owner
        reporting = asyncio.create_task(self._report_progress(ctx, owner, task.id, after))
        try:
            task = await tasks.wait_for_end(self.service, owner, task.id, until_asked=True)
            if task.state.ended:
                await asyncio.wait([reporting], timeout=1)  # No progress may follow the result.
            return task
        except asyncio.CancelledError:
            if not self.service.stopping:
                tasks.abandon(self.service, task)
            raise
        finally:
            reporting.cancel()

    async def _report_progress(self, ctx: Context, owner: str, task_id: str, after: int) -> None:
        async with aclosing(tasks.follow(self.service, owner, task_id, after)) as items:
            async for item in items:
                if isinstance(item, Event) and item.type not in _UNSPOKEN:
                    await ctx.session.report_progress(item.seq, message=describe(item.type, item.model_extra or {}))


def _caller(ctx: Context) -> Caller:
    assert ctx.request is not None
    caller: Caller = ctx.request.scope["caller"]
    return caller
