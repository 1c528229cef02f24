"""Runs an agent on a task, with the parts, providers, review and form of answer that the task calls for."""

from covey_agents.agent import Agent
from covey_agents.output.blocks import run_with_blocks
from covey_agents.output.shaping import may_stream, shaped
from covey_agents.roster import ARBITER, Roster
from covey_agents.teams.parts import answer_parts
from covey_agents.teams.plans import with_requirements
from covey_agents.teams.review import reviewed
from covey_core.context import RunContext
from covey_core.tasks import Result


def orchestrate(ctx: RunContext, agent: Agent, roster: Roster) -> Result:
    if agent.definition.name == ARBITER:
        return agent.run(ctx)
    form = agent.form_of(ctx.request)
    if ctx.request.stream and not may_stream(agent, form):
        ctx = ctx.asked(ctx.request.model_copy(update={"stream": False}))
    return shaped(ctx, agent, form, _answer(ctx, agent, roster))


def _answer(ctx: RunContext, agent: Agent, roster: Roster) -> Result:
    definition = agent.definition
    if ctx.request.parts and not definition.internal:
        return answer_parts(ctx)
    if definition.requires:
        ctx = with_requirements(ctx, definition, roster)
    review = ctx.request.review or definition.review
    if review and definition.role != "reviewer":
        return reviewed(ctx, agent, review)
    return run_with_blocks(ctx, agent)
