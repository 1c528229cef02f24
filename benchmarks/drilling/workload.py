"""The drill's requests, and the model that serves them. A request's text is its kind and its number."""

import random
import time
from collections import defaultdict
from typing import NamedTuple

from covey.testing import ScriptedModel, call, disconnect, refuse, say

PLANNED_FAILURE = "The drill refuses this call once."


class Kind(NamedTuple):
    name: str
    specialist: str
    pays: bool = True
    waits_for_a_person: bool = False


KINDS = (
    Kind("thinks", "driller", pays=False),
    Kind("child-thinks", "driller", pays=False),
    Kind("pays", "teller"),
    Kind("child-pays", "driller"),
    Kind("graph-pays", "cashier"),
    Kind("pays-much", "teller", waits_for_a_person=True),
    # These fail after their payment, and are retried.
    Kind("fails", "teller"),
    Kind("child-fails", "clerk"),
    # These pay and then wait. A deploy changes the input of a step before the payment, or after it.
    Kind("changes-before", "clerk", waits_for_a_person=True),
    Kind("changes-after", "clerk", waits_for_a_person=True),
)


def kind_of(number):
    return KINDS[number % len(KINDS)]


def request_text(number):
    return f"{kind_of(number).name} {number}"


def number_of(text):
    """A child's request ends in its parent's number too."""
    return int(text.split()[-1])


def right_answer(text):
    return f"Done with {text}."


class Model(ScriptedModel):
    """Calls one tool and then answers. It also fails, refuses or hangs up on 2% of its calls."""

    def __init__(self, seed):
        super().__init__()
        self.calls = defaultdict(list)
        """For each request's text and step: when a call that was answered came, and from which worker."""
        self._chance = random.Random(seed)
        self._failed = set()
        self.script(self._reply)

    def _reply(self, body):
        luck = self._chance.random()
        if luck < 0.01:
            return refuse(500)
        if luck < 0.018:
            return disconnect()
        if luck < 0.02:
            return refuse(429, retry_after=0.5)

        text = body["messages"][1]["content"]
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        if results and text.startswith("fails") and text not in self._failed:
            self._failed.add(text)
            return refuse(400, message=PLANNED_FAILURE)

        worker = self.received[-1].headers["authorization"].split()[-1]
        self.calls[text, len(results)].append((time.time(), worker))
        # Told that its subagent failed, it delegates again, as real models do.
        tries_again = len(results) == 1 and "failed" in results[0]
        reply = _tool_call(text) if not results or tries_again else say(right_answer(text))
        return reply.after(self._chance.uniform(0.05, 0.6))


def _tool_call(text):
    match text.split()[0]:
        case "thinks":
            return call("think", thought=text)
        case "child-thinks":
            return call("delegate", subagent="helper", task=f"thinks for {text}")
        case "child-pays":
            return call("delegate", subagent="teller", task=f"pays for {text}")
        case "pays-much":
            return call("pay_much", request=text)
        case _:
            return call("pay", request=text)
