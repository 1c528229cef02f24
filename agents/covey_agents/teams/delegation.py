"""The tools by which a model defers to another specialist, or delegates to a subagent."""

from typing import Any

from covey_agents.definition import Definition
from covey_agents.roster import Roster
from covey_agents.tools.tool import Tool
from covey_core.context import RunContext
from covey_core.errors import TaskFailure, ToolError
from covey_core.tasks import Task


def team_tools(agent: Definition, roster: Roster) -> dict[str, Tool]:
    """`defer` if the agent has deferrals, and `delegate` if it has subagents."""
    deferrals = {name: name for name in agent.deferrals}
    subagents = {name.removeprefix(f"{agent.name}."): name for name in agent.subagents}

    def defer(ctx: RunContext, specialist: str, reason: str) -> None:
        ctx.handoff(_chosen(specialist, deferrals), reason[:500], method="deferral")

    def delegate(ctx: RunContext, subagent: str, task: str) -> dict[str, Any]:
        ended = ctx.child(_chosen(subagent, subagents), task, context=ctx.request.context)
        if ended.result is not None:
            return ended.result.model_dump(include={"text", "data", "citations"}, exclude_defaults=True)
        effects = ctx.effects(ended)
        if effects:
            # A model that heard of this could delegate again. A retry goes on from where the subagent stopped.
            message = f"{why_unanswered(ended)} It had already run {', '.join(dict.fromkeys(effects))}."
            raise TaskFailure(message, code="subagent_failed")
        raise ToolError(why_unanswered(ended), code="subagent_failed")

    def described(opening: str, team: dict[str, str]) -> str:
        return "\n".join([opening, *(f"- {short}: {roster.agents[name].description}" for short, name in team.items())])

    tools = {}
    if deferrals:
        opening = "Hand the request over when it is not yours to answer. That specialist then answers in your place:"
        tools["defer"] = Tool("defer", defer, description=described(opening, deferrals))
    if subagents:
        opening = (
            "Give a task to a subagent, and get its answer. It sees only the task, so say all that it needs. "
            "Calls made together run in parallel. The subagents:"
        )
        tools["delegate"] = Tool("delegate", delegate, description=described(opening, subagents))
    return tools


def why_unanswered(child: Task) -> str:
    """A sentence on why a child task has no result."""
    return f"{child.specialist} failed: {child.error.message}" if child.error else f"{child.specialist} was cancelled."


def _chosen(name: str, team: dict[str, str]) -> str:
    if name not in team:
        raise ToolError(f"Choose one of: {', '.join(team)}.", code="bad_arguments")
    return team[name]
