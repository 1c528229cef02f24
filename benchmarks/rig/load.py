"""The mock model and the load. Both are cheap, since they share the cores with what they measure."""

import http.client
import json
import statistics
import threading
import time
from urllib.parse import urlsplit

from covey.testing import ScriptedModel, call, say


class Mock(ScriptedModel):
    """Calls the tool with the request's last word, and then answers with the tool's result."""

    def __init__(self, seconds=0.0):
        super().__init__(record=False)
        self.seconds = seconds
        self.answered = 0
        self.script(self.reply)

    def reply(self, body):
        last = body["messages"][-1]
        if last["role"] != "tool":
            return call("look_up", key=last["content"].split()[-1]).after(self.seconds)
        self.answered += 1
        return say(f"It is the {last['content']}.", delay=self.seconds)


def question(number):
    return f"Look up key {number}"


def right_answer(number):
    return f"It is the value of {number}."


class Caller:
    """One kept-alive connection."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)

    def send(self, method, path, body=None):
        payload = None if body is None else json.dumps(body).encode()
        self._connection.request(method, path, payload, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        content = response.read()
        assert response.status < 300, content
        return content


class Load:
    """Keeps `outstanding` runs under way, submitted over `connections` at once, until it is left or `most` are sent."""

    def __init__(self, url, mock, fields, outstanding, *, first=0, most=float("inf"), connections=16):
        self.sent = first
        self._behind = mock.answered - first
        self._turn = threading.Lock()
        self._stop = threading.Event()
        self._failures = []
        work = (url, mock, fields, outstanding, most)
        self._threads = [threading.Thread(target=self._keep_sending, args=work) for _ in range(connections)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()
        assert not self._failures, self._failures[0]

    def _keep_sending(self, url, mock, fields, outstanding, most):
        caller = Caller(url)
        try:
            while not self._stop.is_set():
                with self._turn:
                    number = self.sent
                    has_room = number < most and number - (mock.answered - self._behind) < outstanding
                    self.sent += has_room
                if has_room:
                    caller.send("POST", "/v1/tasks", {"input": question(number), **fields})
                else:
                    self._stop.wait(0.1)
        except Exception as error:
            self._failures.append(error)


def timed(action, times):
    """Each call's milliseconds."""
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        taken.append((time.perf_counter() - started) * 1000)
    return taken


def p95(values):
    return statistics.quantiles(values, n=20)[-1]
