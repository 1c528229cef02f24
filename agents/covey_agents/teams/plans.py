"""Running the agents that provide what another requires."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from covey_agents.definition import Definition
from covey_agents.roster import Roster
from covey_agents.teams.delegation import why_unanswered
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.tasks import Request, Result


def plan(agent: Definition, others: Mapping[str, Definition], have: Collection[str]) -> list[list[Definition]]:
    """The providers in stages. Those of one stage need only what earlier stages give."""
    stage_of: dict[str, int] = {}

    def place(each: Definition, path: list[str]) -> int:
        """Give an agent the stage after the last of its providers, and return that stage."""
        if each.name in path:
            cycle = " -> ".join([*path[path.index(each.name) :], each.name])
            raise TaskFailure(f"These agents wait for each other: {cycle}. Give one its input.", code="plan_cycle")
        if each.name not in stage_of:
            earlier = [place(provider(each, need), [*path, each.name]) for need in each.requires if need not in have]
            stage_of[each.name] = max(earlier, default=-1) + 1
        return stage_of[each.name]

    def provider(of: Definition, need: str) -> Definition:
        found = [each for each in others.values() if need in each.provides and each.name != of.name]
        if not found:
            message = f"{of.name} requires {need}, and no agent that it may use provides it. Send it as context.{need}."
            raise TaskFailure(message, code="no_provider")
        return found[-1]

    stages = range(place(agent, []))
    return [[others[name] for name, stage in stage_of.items() if stage == number] for number in stages]


def with_requirements(ctx: RunContext, agent: Definition, roster: Roster) -> RunContext:
    """Add what the agent requires to the request's context: from the thread's answers, or by running providers."""
    request = ctx.request
    context = dict(request.context)
    if any(need not in context for need in agent.requires):
        needs = {need for each in roster.agents.values() for need in each.requires}
        for name, result in ctx.answers():
            earlier = _provided(roster.agents[name], result) if name in roster.agents else {}
            context = {key: value for key, value in earlier.items() if key in needs} | context
    usable = {name: roster.agents[name] for name in ctx.specialists()}
    for stage in plan(agent, usable, context):
        asked = Request(messages=[request.question], context=dict(context), engine=request.engine)
        for given in ctx.parallel([partial(_provide, each, asked) for each in stage]):
            context = given | context
    return ctx.asked(request.model_copy(update={"context": context}))


def _provide(provider: Definition, request: Request, ctx: RunContext) -> dict[str, Any]:
    # An agent may refuse keys that it does not know, so a provider is sent only what it asked for.
    context = {key: value for key, value in request.context.items() if key in provider.requires or not provider.code}
    ended = ctx.child(provider.name, request.for_helper(context=context))
    if ended.result is None:
        raise TaskFailure(why_unanswered(ended), code="provider_failed")
    return _provided(provider, ended.result)


def _provided(provider: Definition, result: Result) -> dict[str, Any]:
    """The value of each key that an agent provides: its data's key of that name, else all its data, else its text."""
    whole = result.text if result.data is None else result.data
    by_key = whole if isinstance(whole, dict) else {}
    return {name: by_key.get(name, whole) for name in provider.provides}
