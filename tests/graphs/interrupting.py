"""An async graph that drafts an email, asks a person for its address, sends it, and says so.

Its two prompts start with Draft and Confirm.
"""

import os

from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt

model = ChatOpenAI(model="scripted", max_retries=0)


@tool
async def send_email(to: str, body: str) -> str:
    """Send an email."""
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(f"send_email {to}\n")
    return f"Sent to {to}: {body}"


class State(MessagesState):
    receipt: str


async def draft_and_send(state: State):
    draft = await model.ainvoke(f"Draft: {state['messages'][-1].text}")
    address = interrupt({"question": "To whom should this go?", "draft": draft.text})
    return {"receipt": await send_email.ainvoke({"to": address, "body": draft.text})}


async def confirm(state: State):
    return {"messages": [await model.ainvoke(f"Confirm: {state['receipt']}")]}


builder = StateGraph(State).add_sequence([draft_and_send, confirm])
graph = builder.add_edge(START, "draft_and_send").add_edge("confirm", END).compile()
