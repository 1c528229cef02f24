"""Runs an agent on a task, with the parts, providers and review that the task calls for."""

from covey_agents.agent import Agent
from covey_agents.roster import ARBITER, Roster
from covey_agents.teams.parts import answer_parts
from covey_agents.teams.plans import with_requirements
from covey_agents.teams.review import reviewed
from covey_core.context import RunContext
from covey_core.tasks import Result


def orchestrate(ctx: RunContext, agent: Agent, roster: Roster) -> Result:
    definition = agent.definition
    if definition.name == ARBITER:
        return agent.run(ctx)
    if ctx.request.parts and not definition.internal:
        return answer_parts(ctx)
    if definition.requires:
        ctx = with_requirements(ctx, definition, roster)
    review = ctx.request.review or definition.review
    if review and definition.role != "reviewer":
        return reviewed(ctx, agent, review)
    return agent.run(ctx)
