"""The drill's operator, who approves calls and retries failed tasks through the HTTP API."""

import threading
from collections import Counter
from contextlib import suppress

from benchmarks.drilling.workload import PLANNED_FAILURE, number_of
from covey_core.errors import Conflict, Unavailable

_LOOK_SECONDS = 0.2


class Person:
    """What it allows goes into the ledger before Covey hears of it, and once however often it has to be sent."""

    def __init__(self, client, ledger):
        self.approving = True
        self.done = Counter()
        self._client = client
        self._ledger = ledger
        self._written = set()
        self._leaving = threading.Event()

    def attend(self):
        while not self._leaving.wait(_LOOK_SECONDS):
            with suppress(Unavailable):  # A fault has struck. The next look shows what is still to do.
                self._approve_calls()
                self._retry_tasks()

    def leave(self):
        self._leaving.set()

    def _approve_calls(self):
        for approval in self._client.request("GET", "/v1/approvals").json()["data"]:
            if self.approving:
                self._write_once("approval", approval["arguments"]["request"], approval["id"])
                self._client.request("POST", f"/v1/approvals/{approval['id']}/approve")
                self.done["calls approved"] += 1

    def _retry_tasks(self):
        for task in list(self._client.tasks(state="failed")):
            if task.parent_id is None and will_retry(task.summary, task.error.code, task.error.message):
                self._retry(task)

    def _retry(self, task):
        """Retrying an unknown outcome is a person's word, and so is forcing a retry. Any other retry is not."""
        failure = (task.id, task.finished_at)
        path = f"/v1/tasks/{task.id}/retry"
        if task.error.code == "outcome_unknown":
            self._write_once("word", task.summary, failure)
        try:
            self._client.request("POST", path)
        except Conflict as refusal:
            if refusal.code != "retry_would_repeat":
                raise
            self._write_once("word", task.summary, failure)
            self._client.request("POST", path, json={"force": True})
            self.done["retries refused, and then forced"] += 1
        self.done[f"retries after {task.error.code}"] += 1

    def _write_once(self, entry, request, occasion):
        if occasion not in self._written:
            self._written.add(occasion)
            self._ledger.write(entry, number_of(request))


def will_retry(request, code, message):
    """Whether the drill brought this failure about. Any other stands, and counts as a wrong answer."""
    if code == "replay_diverged":
        return request.startswith("changes-")
    return code == "outcome_unknown" or PLANNED_FAILURE in message
