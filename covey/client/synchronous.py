"""The client for ordinary code."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self, Unpack

import httpx
from httpx_sse import EventSource

from covey.client import wire
from covey.client.batches import Batches
from covey.client.wire import TaskOptions
from covey_core.api.erasure import Erased
from covey_core.api.specialists import Specialist, Specialists
from covey_core.errors import Unavailable
from covey_core.tasks import Event, Route, StepDetail, Task, TaskPage, Wait


class Client:
    """Talks to a running fleet. Errors are `CoveyError`s with the fleet's `code`; a failed task is no error.

    What is safe to send twice is tried again for `patience` seconds while the router or its store restarts.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, patience: float = 60) -> None:
        self.http = httpx.Client(**wire.connection_options(url, api_key))
        self.url = str(self.http.base_url).rstrip("/")
        self._patience = patience
        self._answered = False
        self.batches = Batches(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.http.close()

    def submit(self, text: str = "", *, idempotency_key: str | None = None, **options: Unpack[TaskOptions]) -> Task:
        """Queue a request, and return its task at once."""
        return self._task("POST", "/v1/tasks", **wire.submitting(text, options, idempotency_key))

    def ask(self, text: str = "", *, timeout: float | None = None, **options: Unpack[TaskOptions]) -> Task:
        """Queue a request, and return its task once it has ended. A class as `output_schema` types `result.output`."""
        task = self.wait(self.submit(text, **options).id, timeout)
        return wire.typed(task, options.get("output_schema"))

    def get(self, task_id: str) -> Task:
        return self._task("GET", f"/v1/tasks/{task_id}")

    def wait(self, task_id: str, timeout: float | None = None, *, until_asked: bool = False) -> Task:
        """The task once it has ended or, `until_asked`, has a question. Raises `TimeoutError` after `timeout` s."""
        polls = wire.long_polls(task_id, timeout, until_asked)
        while True:
            task = self._task("GET", f"/v1/tasks/{task_id}", params=next(polls))
            if task.state.ended or (until_asked and task.needs_input):
                return task

    def answer(
        self, task_id: str, value: Any, *, input_id: str | None = None, private: dict[str, Any] | None = None
    ) -> Task:
        """Answer the task's oldest open question, or the one named. A value that breaks its schema is refused."""
        body = {"value": value, "input_id": input_id, "private": private}
        return self._task("POST", f"/v1/tasks/{task_id}/input", json=body)

    def questions(self, task_id: str) -> list[Wait]:
        """The open questions of the task and its children, oldest first."""
        found = self.request("GET", f"/v1/tasks/{task_id}/input").json()["questions"]
        return [Wait.model_validate(question) for question in found]

    def stream(self, task_id: str) -> Iterator[Event]:
        """The task's events as they happen, until it ends. A broken connection is picked up where it broke."""
        position = wire.StreamPosition()
        while True:
            with suppress(httpx.TransportError):
                yield from self._stream_once(task_id, position)
            task = self.get(task_id)
            if task.state.ended:
                yield from position.unread(self.trace(task_id))
                return
            yield from position.restart()
            time.sleep(wire.RECONNECT_SECONDS)

    def trace(self, task_id: str) -> list[Event]:
        events = self.request("GET", f"/v1/tasks/{task_id}/trace").json()["events"]
        return [Event.model_validate(event) for event in events]

    def cancel(self, task_id: str) -> Task:
        return self._task("POST", f"/v1/tasks/{task_id}/cancel", repeatable=True)

    def step(self, task_id: str, seq: int) -> StepDetail:
        """The input and output of the step with this event, in full."""
        return StepDetail.model_validate_json(self.request("GET", f"/v1/tasks/{task_id}/steps/{seq}").content)

    def delete(self, task_id: str) -> Erased:
        """Erase a task and its children."""
        return Erased.model_validate_json(self.request("DELETE", f"/v1/tasks/{task_id}").content)

    def retry(self, task_id: str, *, force: bool = False) -> Task:
        """Open a failed task again. `force` is needed where a finished step that is not safe to repeat would run."""
        return self._task("POST", f"/v1/tasks/{task_id}/retry", json={"force": force})

    def tasks(self, **filters: str) -> Iterator[Task]:
        """Your tasks, newest first, with the filters of `GET /v1/tasks`."""
        while True:
            page = TaskPage.model_validate_json(self.request("GET", "/v1/tasks", params=filters).content)
            yield from page.tasks
            if page.next_cursor is None:
                return
            filters["cursor"] = page.next_cursor

    def route(self, text: str = "", **options: Unpack[TaskOptions]) -> Route:
        """Where a request would go. Nothing is queued."""
        answer = self.request("POST", "/v1/route", json=wire.task_body(text, options), repeatable=True)
        return Route.model_validate_json(answer.content)

    def specialists(self) -> list[Specialist]:
        return Specialists.model_validate_json(self.request("GET", "/v1/specialists").content).specialists

    def request(self, method: str, path: str, *, repeatable: bool = False, **options: Any) -> httpx.Response:
        """Any route, with httpx's options. A POST is sent once, unless it is `repeatable` or has an Idempotency-Key."""
        retries = wire.Retries(self.url, self._patience, method, options, repeatable)
        while True:
            try:
                response = self.http.request(method, path, **wire.encoded(options))
                self._answered = True
                return wire.checked(response)
            except (httpx.TransportError, Unavailable) as error:
                time.sleep(retries.pause_after(error, has_answered=self._answered))

    def download(self, path: str, **params: str) -> Iterator[bytes]:
        """A large answer, in blocks."""
        try:
            with self.http.stream("GET", path, params=params) as response:
                if not response.is_success:
                    response.read()
                yield from wire.checked(response).iter_bytes()
        except httpx.TransportError as error:
            raise wire.unavailable(self.url, error) from None

    def _stream_once(self, task_id: str, position: wire.StreamPosition) -> Iterator[Event]:
        """The events that one connection brings."""
        with self.http.stream("GET", f"/v1/tasks/{task_id}/events", headers=position.headers) as response:
            if response.is_success:
                for message in EventSource(response).iter_sse():
                    if message.data:
                        yield position.read(message.data)

    def _task(self, method: str, path: str, **options: Any) -> Task:
        return Task.model_validate_json(self.request(method, path, **options).content)
