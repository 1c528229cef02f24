"""Tasks under seeded random faults, counted at the mock model and in SQL.

    python benchmarks/drill.py [--tasks 2000] [--store postgresql|sqlite] [--seed 1] [--lease 3]

Each task makes a model call, a tool call and a second model call, and every fourth delegates to a child in between.
The faults come in shuffled rounds, so every kind occurs. The model also fails, refuses and hangs up now and then.

A finished step is repeated if the mock gets its request after the step's commit. A call is cut in flight if the mock
answered it and the answer was never stored. A worker that is frozen just as it sends a call still sends it on thawing;
that is counted apart, and its answer is never stored. Recovery is the longest time that any task went without an event
before it was claimed, so it includes the lease, and the time that the killed parts took to start again.
"""

import argparse
import random
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import sqlalchemy as sa

from covey import Client
from covey.testing import ScriptedModel, call, disconnect, refuse, say
from covey_core.errors import Unavailable
from covey_store import schema
from covey_store.database import Store
from covey_store.tables import events, task_inputs, tasks
from tests.fleets import Home
from tests.servers import Postgres, Redis, free_port, wait_until

WORKERS = ("worker-0", "worker-1", "worker-2")
AGENT = """
name: driller
description: Looks a key up.
system_prompt: Look the key up.
tools: [think]
subagents: [{name: helper, description: Helps., system_prompt: Help., tools: [think]}]
"""


class Drill:
    def __init__(self, stack, store, seed, lease):
        self.chance, self.lease = random.Random(seed), lease
        self.calls = defaultdict(list)
        """For each request's text and step: when the mock took it, and from which process."""
        self.thawed = []
        self.model = stack.enter_context(ScriptedModel()).script(self.reply)
        self.redis = stack.enter_context(Redis())
        self.postgres = stack.enter_context(Postgres()) if store == "postgresql" else None
        self.home = stack.enter_context(Home(**self.model.env, COVEY_LEASE_SECONDS=lease, COVEY_AGENTS="driller"))
        url = self.postgres.new_database() if self.postgres else f"sqlite:///{self.home.folder}/covey.db"
        schema.upgrade(url)
        self.store = Store(url)
        stack.callback(self.store.close)
        (self.home.folder / ".covey/agents").mkdir(parents=True)
        (self.home.folder / ".covey/agents/driller.yaml").write_text(AGENT)
        self.home.env |= {"COVEY_DATABASE_URL": url, "COVEY_BROKER_URL": self.redis.url}
        self.port = free_port()
        self.client = stack.enter_context(Client(f"http://127.0.0.1:{self.port}", patience=120))
        self.processes = {}
        self.start("router", *WORKERS)

    def reply(self, body):
        if (luck := self.chance.random()) < 0.02:
            return refuse(500) if luck < 0.01 else disconnect() if luck < 0.018 else refuse(429, retry_after=0.5)
        text, step = body["messages"][1]["content"], int(body["messages"][-1]["role"] == "tool")
        self.calls[text, step].append((time.time(), self.model.received[-1].headers["authorization"].split()[-1]))
        delay = self.chance.uniform(0.05, 0.6)
        if step:
            return say(f"Done with {text}.", delay=delay)
        if text.startswith("key") and int(text.split()[-1]) % 4 == 0:
            return call("delegate", subagent="helper", task=f"help for {text}").after(delay)
        return call("think", thought=text).after(delay)

    def start(self, *names):
        for name in names:
            command = ["router", "--port", self.port] if name == "router" else ["worker", "--name", name]
            self.processes[name] = self.home.spawn(*command, env={"OPENAI_API_KEY": name})

    def wait_until_whole(self):
        def ready():
            try:
                self.client.request("GET", "/healthz")
                return len(self.client.specialists()[0].workers) == len(WORKERS) and self.client.request(
                    "GET", "/readyz"
                )
            except Unavailable:
                return False

        wait_until(ready, 90, "the fleet")

    def end(self, number, *names):
        for name in names:
            self.processes[name].send_signal(number)
        for name in names:
            self.processes[name].wait()

    # The faults

    def kill_a_worker(self, number=signal.SIGKILL):
        self.end(number, name := self.chance.choice(WORKERS))
        self.start(name)

    def stop_a_worker(self):
        self.kill_a_worker(signal.SIGTERM)

    def freeze_a_worker(self):
        self.processes[name := self.chance.choice(WORKERS)].send_signal(signal.SIGSTOP)
        time.sleep(self.lease + 2)
        self.thawed.append((time.time(), name))
        self.processes[name].send_signal(signal.SIGCONT)

    def kill_the_router(self):
        self.end(signal.SIGKILL, "router")
        self.start("router")

    def kill_redis(self):
        self.redis.kill()
        time.sleep(self.chance.uniform(0, 2))
        self.redis.start()

    def restart_postgresql(self):
        self.postgres.stop()
        time.sleep(self.chance.uniform(0, 2))
        self.postgres.start()

    def kill_everything(self):
        self.end(signal.SIGKILL, *self.processes)
        self.redis.kill()
        self.redis.start()
        self.start(*self.processes)

    def run(self, count, rounds):
        faults = [self.kill_a_worker, self.stop_a_worker, self.freeze_a_worker, self.kill_the_router, self.kill_redis]
        faults += [self.kill_everything, *([self.restart_postgresql] if self.postgres else [])]
        plan = [fault for _ in range(rounds) for fault in self.chance.sample(faults, len(faults))]
        accepted = {}

        def submit(numbers):
            for number in numbers:
                accepted[self.client.submit(f"key {number}", specialist="driller").id] = f"Done with key {number}."

        for at, fault in enumerate(plan):
            self.wait_until_whole()
            numbers, before = range(at, count, len(plan)), len(accepted)
            sender = threading.Thread(target=submit, args=[numbers])
            sender.start()
            # The fault strikes while tasks are being sent and run.
            wait_until(lambda sent=before + len(numbers) // 2: len(accepted) >= sent)
            fault()
            sender.join()
            wait_until(
                lambda: not self.read(sa.select(tasks.c.id).where(tasks.c.finished_at.is_(None))), 120, "the tasks"
            )
        assert len(accepted) == count
        return {"faults": dict(Counter(fault.__name__.replace("_", " ") for fault in plan)), **self.count(accepted)}

    def read(self, query):
        return self.store.read(lambda connection: connection.execute(query).all())

    def count(self, accepted):
        stored = {row.id: row for row in self.read(sa.select(tasks, task_inputs.c.summary).join(task_inputs))}
        traces = defaultdict(list)
        for event in self.read(sa.select(events).order_by(events.c.task_id, events.c.seq)):
            traces[event.task_id].append(event)
        repeated = cut = late = 0
        for task_id, trace in traces.items():
            steps = [event for event in trace if event.type == "model_call" and "value" in event.outcome]
            for step, event in enumerate(steps):
                calls = self.calls[stored[task_id].summary, step]
                after = [(at, by) for at, by in calls if at > event.at]
                on_thawing = sum(
                    any(by == name and 0 <= at - then < 1 for then, name in self.thawed) for at, by in after
                )
                repeated, late, cut = (
                    repeated + len(after) - on_thawing,
                    late + on_thawing,
                    cut + len(calls) - len(after) - 1,
                )
        worked = [[each for each in trace if each.type != "lease_expired"] for trace in traces.values()]
        gaps = [
            b.at - a.at for each in worked for a, b in pairwise(each) if b.type == "claimed" and a.type != "waiting"
        ]
        return {
            "tasks": len(accepted),
            "tasks lost": sum(id not in stored or stored[id].finished_at is None for id in accepted),
            "tasks without their right answer": sum(
                (stored[id].result or {}).get("text") != text for id, text in accepted.items()
            ),
            "requests stored twice": len(stored) - len({row.summary for row in stored.values()}),
            "tasks with two results": sum(
                sum(each.type == "finished" for each in trace) > 1 for trace in traces.values()
            ),
            "finished steps repeated": repeated,
            "calls cut in flight": cut,
            "calls sent by a worker as it thawed": late,
            "leases expired": sum(each.type == "lease_expired" for trace in traces.values() for each in trace),
            "longest recovery, s": round(max(gaps), 1),
        }


MUST_BE_ZERO = [
    "tasks lost",
    "tasks without their right answer",
    "requests stored twice",
    "tasks with two results",
    "finished steps repeated",
]


def drill(count, store, seed=1, lease=3, rounds=3):
    with ExitStack() as stack:
        running = Drill(stack, store, seed, lease)
        try:
            return running.run(count, rounds)
        except BaseException:
            print(running.home.logs()[-6000:], file=sys.stderr)
            raise


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--store", choices=["postgresql", "sqlite"], default="postgresql")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lease", type=float, default=3)
    asked = parser.parse_args()
    found = drill(asked.tasks, asked.store, asked.seed, asked.lease)
    print("\n".join(f"{name}: {value}" for name, value in found.items()))
    sys.exit(any(found[name] for name in MUST_BE_ZERO))
