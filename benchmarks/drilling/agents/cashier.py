"""The drill's graph, which knows nothing of Covey. Its model's own client retries the calls that fail."""

import os
import time

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def pay(request: str) -> str:
    """Pay for a request."""
    with open(os.environ["DRILL_LEDGER"], "a") as ledger:
        ledger.write(f"payment {request.split()[-1]}\n")
    time.sleep(0.4)  # So that faults strike between the effect and the storing of its result.
    return "paid"


graph = create_agent(ChatOpenAI(model="scripted", max_retries=5), [pay], system_prompt="Pay for the request.")
