"""A tool-calling agent, as LangChain's users write one. Each tool notes its calls in the file that LEDGER names."""

import os

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_openai import ChatOpenAI


def note(line: str) -> None:
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(line + "\n")


@tool
def look_up_order(order: str) -> str:
    """What an order costs."""
    note(f"look_up_order {order}")
    return f"Order {order} costs 30."


@tool
def charge_card(order: str, amount: int) -> str:
    """Charge the customer's card for an order."""
    note(f"charge_card {order} {amount}")
    return f"Charged {amount} for order {order}."


look_up_order.metadata = {"safe_to_repeat": True}

graph = create_agent(
    ChatOpenAI(model="scripted", max_retries=0), [look_up_order, charge_card], system_prompt="You settle orders."
)
