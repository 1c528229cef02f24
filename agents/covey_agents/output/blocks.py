"""Gathering the blocks of an answer, and putting their text forms into its text."""

from pydantic import TypeAdapter

from covey_agents.agent import Agent
from covey_agents.tools.presenting import ui_present
from covey_core.blocks import MAX_BLOCKS, Block
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.tasks import Result

_BLOCKS = TypeAdapter(list[Block])


def run_with_blocks(ctx: RunContext, agent: Agent) -> Result:
    """Run the agent. Its result gets the blocks that it returned, presented through the tool, or makes of its data."""
    presented_before = _presented(ctx, agent)
    result = agent.run(ctx)
    presented = [each for each in _presented(ctx, agent) if not any(each is other for other in presented_before)]
    given = [*result.blocks, *presented, *agent.blocks_for(ctx, result)]
    if not given:
        return result
    if len(given) > MAX_BLOCKS:
        raise TaskFailure(f"The answer has {len(given):,} blocks, and the limit is {MAX_BLOCKS}.", code="too_large")
    blocks = [block.model_copy(update={"text": block.as_text()}) for block in _BLOCKS.validate_python(given)]
    text = result.text
    if agent.form_of(ctx.request).schema is None:  # A typed answer's text is its JSON.
        missing = [block.text for block in blocks if block.text and block.text not in text]
        text = "\n\n".join(filter(None, [text, *missing]))
    return result.model_copy(update={"text": text, "blocks": blocks})


def _presented(ctx: RunContext, agent: Agent) -> list[object]:
    is_replaced = ui_present.name in (agent.definition.tool_modules or ())  # By a user's tool of that name.
    if is_replaced or ui_present.name not in agent.definition.tools:
        return []
    return [result for name, result in ctx.tool_results() if name == ui_present.name]
