"""Tasks under seeded random faults, counted in a ledger of effects, at the mock model and in SQL.

    python benchmarks/drill.py [--tasks 2000] [--rounds 3] [--store postgresql|sqlite] [--seed 1] [--lease 3]

Eight of ten kinds of task make a payment with a tool that is not safe to repeat: directly, in a subagent, in a
LangGraph graph, after an approval, before a failure that is retried, or before a wait that a deploy falls into. The
faults come in shuffled rounds, so every kind occurs. The model also fails, refuses and hangs up now and then. A
scripted person approves calls and retries failed tasks. The exit status is 1 unless every count that must be zero is
zero.

A payment is a line in a file. A request may pay once, and once more for each word that the person gave before: a retry
of an unknown outcome, or a forced retry.

A finished step is repeated if the mock gets its request after the step's commit. A call is cut in flight if the mock
answered it and the answer was never stored. A worker that is frozen just as it sends a call still sends it on thawing;
that is counted apart, and its answer is never stored. Recovery is the longest time that any task went without an event
before it was claimed, so it includes the lease, and the time that the killed parts took to start again.
"""

import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import sqlalchemy as sa

from benchmarks.drilling.audit import audit
from benchmarks.drilling.fleet import Fleet
from benchmarks.drilling.person import Person, will_retry
from benchmarks.drilling.workload import Model, kind_of, request_text
from covey_store.tables.tasks import task_inputs, tasks
from tests.servers import wait_until

MUST_BE_ZERO = [
    "tasks lost",
    "tasks without their right answer",
    "requests stored twice",
    "tasks with two results",
    "finished steps repeated",
    "effects missing",
    "effects without their approval",
    "effects repeated without a person's word",
]
_UNANSWERED = (
    sa.select(tasks.c.state, tasks.c.error, task_inputs.c.summary)
    .join(task_inputs)
    .where(tasks.c.state != "succeeded", tasks.c.parent_id.is_(None))
)


class Drill:
    def __init__(self, stack, store, seed, lease):
        self._chance = random.Random(seed)
        self._model = stack.enter_context(Model(seed))
        self.fleet = Fleet(stack, self._model, store, seed, lease)
        self._threads = stack.enter_context(ThreadPoolExecutor())
        self._person = Person(self.fleet.client, self.fleet.ledger)
        self._attending = self._threads.submit(self._person.attend)
        stack.callback(self._person.leave)
        self._accepted = {}

    def run(self, count, rounds):
        faults = self.fleet.faults
        plan = [fault for _ in range(rounds) for fault in self._chance.sample(faults, len(faults))]
        for at, fault in enumerate(plan):
            numbers = range(count * at // len(plan), count * (at + 1) // len(plan))
            self.fleet.wait_until_whole()
            if fault == self.fleet.deploy:
                self._deploy_while_waiting(numbers)
            else:
                self._strike_while_running(fault, numbers)
            wait_until(lambda: not self._unsettled(), 120, f"the tasks, after {fault.__name__}")

        paying = {number for number in range(count) if kind_of(number).pays}
        needing_approval = {number for number in paying if kind_of(number).name == "pays-much"}
        return {
            "faults": dict(Counter(fault.__name__.replace("_", " ") for fault in plan)),
            **audit(self.fleet, self._model, self._accepted),
            **dict(sorted(self._person.done.items())),
            **self.fleet.ledger.audit(paying, needing_approval),
        }

    def _strike_while_running(self, fault, numbers):
        """Half of the tasks are sent first. The fault strikes as one of those pays, while the rest are being sent."""
        first, rest = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        payments = self.fleet.ledger.payments()
        self._submit(first)
        if any(kind_of(number).pays for number in first):
            wait_until(lambda: self.fleet.ledger.payments() > payments or not self._unsettled(), what="a payment")
        sending = self._threads.submit(self._submit, rest)
        fault()
        sending.result()

    def _deploy_while_waiting(self, numbers):
        """The person approves nothing until the deploy is over, so that tasks wait through it."""
        self._person.approving = False
        self._submit(numbers)
        held = {request_text(number) for number in numbers if kind_of(number).waits_for_a_person}

        def all_wait():
            return all(task.state == "waiting" for task in self._unsettled() if task.summary in held)

        wait_until(all_wait, what="tasks to wait for approval")
        self.fleet.deploy()
        self._person.approving = True

    def _submit(self, numbers):
        for number in numbers:
            text = request_text(number)
            task = self.fleet.client.submit(text, specialist=kind_of(number).specialist)
            self._accepted[task.id] = text

    def _unsettled(self):
        """The tasks that have not ended, or that the person is going to retry."""
        if self._attending.done():
            self._attending.result()  # Raises what stopped the person.
        return [
            task
            for task in self.fleet.read(_UNANSWERED)
            if task.state != "failed" or will_retry(task.summary, task.error["code"], task.error["message"])
        ]


def drill(count, store, seed=1, lease=3, rounds=3):
    with ExitStack() as stack:
        running = Drill(stack, store, seed, lease)
        try:
            found = running.run(count, rounds)
        except BaseException:
            print(running.fleet.home.logs()[-6000:], file=sys.stderr)
            raise
        for task in running.fleet.read(_UNANSWERED):
            print(f"{task.summary}: {task.state}, {task.error}", file=sys.stderr)
        return found


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=_positive, default=2000)
    parser.add_argument("--rounds", type=_positive, default=3, help="how often each fault strikes")
    parser.add_argument("--store", choices=["postgresql", "sqlite"], default="postgresql")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lease", type=float, default=3)
    asked = parser.parse_args()
    found = drill(asked.tasks, asked.store, asked.seed, asked.lease, asked.rounds)
    print("\n".join(f"{name}: {value}" for name, value in found.items()))
    if broken := [name for name in MUST_BE_ZERO if found[name]]:
        sys.exit(f"The drill failed. These must be 0: {'; '.join(broken)}.")


if __name__ == "__main__":
    main()
