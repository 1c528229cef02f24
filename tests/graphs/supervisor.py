"""A supervisor that plans, researches each topic in a subgraph of its own beside a critic, and writes a report.

Each prompt starts with what it asks for: Plan, Draft, Polish, Criticise or Report. A plan is topics between commas.
"""

import operator
import os
from typing import Annotated

from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send
from typing_extensions import TypedDict

model = ChatOpenAI(model="scripted", max_retries=0)


@tool
def search(topic: str) -> str:
    """Find facts about a topic."""
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(f"search {topic}\n")
    return f"facts about {topic}"


search.metadata = {"safe_to_repeat": True}


class Notes(TypedDict):
    notes: Annotated[list[str], operator.add]


class Research(Notes):
    topic: str
    facts: str


class State(MessagesState, Notes):
    topics: list[str]


def gather(state: Research):
    return {"facts": search.invoke({"topic": state["topic"]})}


def write(state: Research):
    draft = model.invoke(f"Draft a note from: {state['facts']}")
    polished = "".join(chunk.text for chunk in model.stream(f"Polish: {draft.text}"))
    return {"notes": [polished]}


def plan(state: State):
    reply = model.invoke(f"Plan: {state['messages'][-1].text}")
    return {"topics": [topic.strip() for topic in reply.text.split(",")]}


def assign(state: State):
    return [*(Send("research", {"topic": topic}) for topic in state["topics"]), "criticise"]


def criticise(state: State):
    return {"notes": [model.invoke(f"Criticise: {', '.join(state['topics'])}").text]}


def report(state: State):
    return {"messages": [model.invoke(f"Report: {' | '.join(sorted(state['notes']))}")]}


researcher = StateGraph(Research, output_schema=Notes).add_sequence([gather, write]).add_edge(START, "gather").compile()

builder = StateGraph(State)
builder.add_node(plan).add_node("research", researcher).add_node(criticise).add_node(report)
builder.add_edge(START, "plan").add_conditional_edges("plan", assign, ["research", "criticise"])
builder.add_edge(["research", "criticise"], "report").add_edge("report", END)
graph = builder.compile()
