"""The agent that an agent file's `graph` makes. The router imports this, so LangGraph is imported on first use."""

import importlib
from functools import partial

from covey_agents.agent import Agent
from covey_core.context import RunContext
from covey_core.tasks import Result


class GraphAgent(Agent):
    """Runs a LangGraph graph on Covey's checkpoints, with each of its model and tool calls as a step."""

    def respond(self, ctx: RunContext) -> Result:
        from covey_agents.adapters.langgraph.driver import answer

        if not (ctx.request.review or self.definition.review):
            return answer(ctx, self.definition)
        # A replay must be given each draft again, and the checkpoint has only the last.
        return Result.model_validate(ctx.step("draft", partial(answer, ctx, self.definition)))

    def prepare(self) -> list[str]:
        importlib.import_module("covey_agents.adapters.langgraph.driver")
        return []
