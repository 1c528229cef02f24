"""Runs a graph that a test writes, on the bench."""

import textwrap
from pathlib import Path

from covey_store.tasks import approvals, inputs, questions
from covey_store.tasks.inputs import IS_OPEN

PRELUDE = '''
import asyncio, operator, time, uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.messages import AIMessage, ToolMessage
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel

model = ChatOpenAI(model="gpt-4o-mini", max_retries=0)

def note(line):
    with open("ledger", "a") as ledger:
        print(line, file=ledger)
    return str(line)

def safe(given):
    given.metadata = {"safe_to_repeat": True}
    return given

def reply(text):
    return {"messages": [AIMessage(str(text))]}

def chain(*nodes, state=MessagesState, **options):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(**options)

@tool
def pay(amount: int) -> str:
    """Pay."""
    return note(f"paid {amount}")
'''


class Graphs:
    """`write` makes the agent `graph`, of code that follows the prelude. The fleet has no model of its own."""

    def __init__(self, bench, write_agent):
        self.bench = bench
        self._write_agent = write_agent

    def write(self, code, **keys):
        Path("flow.py").write_text(PRELUDE + textwrap.dedent(code))
        self._write_agent("graph", graph=f"{Path('flow.py').resolve()}:graph", **keys)

    def start(self, text="Go.", **options):
        """Run a task until it ends or waits."""
        task_id = self.bench.submit("graph", text, **options)
        self.bench.drain()
        return self.bench.task(task_id)

    def run(self, text="Go.", answers=(), **options):
        """Run a task to its end, with these answers to its questions."""
        task = self.start(text, **options)
        for answer in answers:
            self.answer(task, answer)
        return self.bench.finish(task.id)[0]

    def answer(self, task, value):
        assert self.bench.task(task.id).needs_input, self.bench.task(task.id)
        [question] = self.bench.store.read(questions.open_in, task.id)
        self.bench.store.write(questions.answer, question, value)
        self.bench.drain()
        return self.bench.task(task.id)

    def decide(self, task, approved, arguments=None):
        [request] = self.bench.store.read(inputs.find, IS_OPEN)
        self.bench.store.write(approvals.decide, request.id, approved, "operator", None, arguments)
        return self.bench.finish(task.id)[0]

    @property
    def ledger(self):
        return Path("ledger").read_text().splitlines() if Path("ledger").exists() else []
