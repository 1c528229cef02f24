"""Language models behind one call. Importing this is cheap: LangChain is imported on first use."""

from covey_agents.models.call import call_model, warm
from covey_agents.models.facts import context_size, is_local, price, reasoning_cap
from covey_agents.models.tokens import estimate_tokens

__all__ = ["call_model", "context_size", "estimate_tokens", "is_local", "price", "reasoning_cap", "warm"]
