"""Tasks that a release leaves unfinished, in every way that it can. Writes VERSION.unfinished.sql.gz.

Run it once for each release. `test_upgrades.py` takes each task on from there, with the same agents and model.
"""

import gzip
import json
import os
import sqlite3
import tempfile
from importlib.metadata import version
from pathlib import Path

from covey.testing import ScriptedModel, call, hang, refuse, say, together
from covey_core.settings import get_settings
from covey_store import schema
from tests.bench import Bench

AGENTS = '''
import time
import covey

def note(*words):
    with open("ledger", "a") as ledger:
        print(*words, file=ledger)

@covey.tool(safe_to_repeat=False)
def pay(order: str) -> str:
    """Pay for an order."""
    note("pay", order)
    return "Paid."

@covey.tool(needs_approval=True)
def launch() -> str:
    """Launch it."""
    note("launch")
    return "Launched."

@covey.tool
def read_shelf(shelf: int) -> str:
    """Read a shelf."""
    time.sleep(0.05 * (3 - shelf))
    note("read", shelf)
    return f"Shelf {shelf} holds {shelf + 10} books."

class Payer(covey.Agent):
    purpose = "Pays."
    tools = [pay]

class Boss(covey.Agent):
    purpose = "Delegates."
    subagents = ["payer"]

class Writer(covey.Agent):
    purpose = "Writes."
    tools = [read_shelf]
    review = {"rounds": 3, "judges": ["accuracy"]}

class Patient(covey.Agent):
    purpose = "Pays, waits and launches."
    tools = [pay, launch]
    prompt = "Plan this: {input}"

    def respond(self, ctx):
        ctx.progress("Planning")
        ctx.step("read", lambda: note("step", ctx.request.text), input=ctx.request)
        plan = self.ask(ctx)
        ctx.tool("pay", order=ctx.request.text)
        ctx.wait(1, "It sleeps.") if ctx.request.text == "timer" else ctx.tool("launch")
        return plan
'''


def write_agents():
    Path(".covey/agents").mkdir(parents=True)
    Path(".covey/agents/team.py").write_text(AGENTS)


def answer(body):
    """The model, which has no memory: a request that is sent again gets the same reply."""
    messages = body["messages"]
    tools = [tool["function"]["name"] for tool in body.get("tools", ())]
    question = next(message["content"] for message in messages if message["role"] == "user")
    if "one judge on a panel" in messages[0]["content"]:
        vote = "reject" if "First draft" in question else "approve"
        ballot = {"vote": vote, "score": float(vote == "approve"), "feedback": "Say more."}
        return say(json.dumps(ballot | {"sentences": ["First draft."] if vote == "reject" else []}))
    if "Choose the specialist" in messages[0]["content"]:
        return say("taxonomy")
    is_revision = "Reviewers rejected" in json.dumps(messages)
    if messages[-1]["role"] == "tool":
        if "read_shelf" in tools:
            return say("Second draft." if is_revision else "First draft.")
        return say("The Kea is Nestor notabilis." if "get_bird_info" in tools else "Done.")
    if "read_shelf" in tools:
        return together(*(call("read_shelf", shelf=shelf) for shelf in range(3)))
    if "delegate" in tools:
        return call("delegate", subagent="payer", task=question)
    if "get_bird_info" in tools:
        return call("get_bird_info", name="Kea")
    if "search_documents" in tools:
        return call("search_documents", query="dam")
    return call("pay", order=question) if tools == ["pay"] else say("A plan.")


def leave_unfinished(bench, model):
    def submit(label, specialist, text=None, **options):
        bench.messages.clear()
        return bench.submit(specialist, text or label, metadata={"label": label}, **options)

    def after_tools(reply):
        model.script(lambda body: reply if body["messages"][-1]["role"] == "tool" else answer(body))

    def hang_at_second_call():
        after_tools(hang())
        before = model.count
        bench.deliver_in_background()
        model.wait_for(before + 2)
        model.script(answer)

    model.script(answer)
    submit("queued", "taxonomy", "Kea", engine="direct")
    submit("to be routed", "router", "Kea")
    for label in ("timer", "approval"):
        submit(label, "patient")
        bench.deliver()
    for label, runs in {"in its first review": 1, "in its second review": 3}.items():
        submit(label, "writer")
        for _ in range(runs):
            bench.deliver()
    submit("deck under review", "flashcards", "Make 2 flashcards about the Kea", engine="direct")
    bench.deliver()
    submit("mid-loop", "payer")
    hang_at_second_call()
    submit("taxonomy in mid-loop", "taxonomy", "What is a Kea?")
    hang_at_second_call()
    submit("research in mid-loop", "research", "When was the dam built?")
    hang_at_second_call()
    submit("child in mid-loop", "boss")
    bench.deliver()
    hang_at_second_call()
    after_tools(refuse(401))
    submit("failed", "payer")
    bench.drain()


if __name__ == "__main__":
    target = Path(__file__).with_name(f"{version('covey')}.unfinished.sql.gz").resolve()
    os.chdir(folder := Path(tempfile.mkdtemp()).resolve())
    write_agents()
    with ScriptedModel() as model:
        os.environ.update(model.env, COVEY_HOME=str(folder), COVEY_OFFLINE="1")
        schema.upgrade(get_settings().store_url)
        leave_unfinished(Bench(), model)
        dump = "\n".join(sqlite3.connect(folder / "covey.db").iterdump()).replace(str(folder), ".")
        target.write_bytes(gzip.compress(dump.encode(), mtime=0))
        os._exit(0)  # As a crash would: the runs that hang get no chance to end.
