"""Webhooks for tasks that end 200 a second, alone and beside a receiver that never answers.

    python benchmarks/webhooks.py [A_SECOND]

The deliveries are written straight into an embedded fleet's store, as the end of a task writes them, so that the
workers' speed is no part of the figure. Lag is from that commit until the receiver has the request.
"""

import json
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from covey_store.admin import webhooks
from covey_store.database import Store
from tests.fleets import WEBHOOK_SECRET, Fleet
from tests.servers import wait_until
from tests.site import running_site

SECONDS = 10
TICKS_A_SECOND = 20


def enqueue(connection, url, subjects):
    for subject in subjects:
        webhooks.enqueue(connection, "local", url, "task.succeeded", subject)


def measure(store, a_second, hanging):
    ended, arrived = {}, {}

    def receive(handler):
        body = json.loads(handler.rfile.read(int(handler.headers["content-length"])))
        arrived[body["data"]["id"]] = time.monotonic()
        handler.send_response(204)
        handler.end_headers()

    with running_site() as quick, running_site() as slow:
        quick.socket.listen(256)
        slow.socket.listen(256)
        quick.routes["/hook"] = receive
        store.write(enqueue, slow.serve("/hook", "", before=slow.closing.wait), ["stuck"] * hanging)
        started = time.monotonic()
        for tick in range(1, SECONDS * TICKS_A_SECOND + 1):
            time.sleep(max(0, started + tick / TICKS_A_SECOND - time.monotonic()))
            subjects = [f"task_{n}" for n in range(len(ended), a_second * tick // TICKS_A_SECOND)]
            store.write(enqueue, f"{quick.url}/hook", subjects)
            ended |= dict.fromkeys(subjects, time.monotonic())
        wait_until(lambda: len(arrived) == len(ended), 300, "the webhooks")
    lags = [1000 * (arrived[subject] - ended[subject]) for subject in ended]
    rate = len(arrived) / (max(arrived.values()) - started)
    print(
        f"{len(ended):,} webhooks, beside {hanging:,} to a receiver that hangs: {rate:.0f} a second; "
        f"lag median {statistics.median(lags):.0f} ms, longest {max(lags):.0f} ms",
        flush=True,
    )


if __name__ == "__main__":
    settings = {"COVEY_AGENTS": "chat", "COVEY_WEBHOOK_SECRET": WEBHOOK_SECRET, "COVEY_ALLOWED_HOSTS": "127.0.0.1"}
    with Fleet(**settings) as fleet, closing(Store(f"sqlite:///{fleet.home / 'covey.db'}")) as store:
        for hanging in (0, 5000):
            measure(store, int(sys.argv[1]) if sys.argv[1:] else 200, hanging)
