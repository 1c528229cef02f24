"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self, Unpack

import httpx
from httpx_sse import EventSource

from covey.client import wire
from covey.client.batches import AsyncBatches
from covey.client.synchronous import Client
from covey.client.wire import TaskOptions
from covey_core.api.erasure import Erased
from covey_core.api.specialists import Specialist, Specialists
from covey_core.errors import Unavailable
from covey_core.tasks import Event, Route, StepDetail, Task, TaskPage, Wait


class AsyncClient:
    """`Client`, with every method awaited."""

    def __init__(self, url: str | None = None, api_key: str | None = None, *, patience: float = 60) -> None:
        self.http = httpx.AsyncClient(**wire.connection_options(url, api_key))
        self.url = str(self.http.base_url).rstrip("/")
        self._patience = patience
        self._answered = False
        self._blocking = Client(url, api_key, patience=patience)
        self.batches = AsyncBatches(self._blocking.batches)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.http.aclose()
        self._blocking.close()

    async def submit(
        self, text: str = "", *, idempotency_key: str | None = None, **options: Unpack[TaskOptions]
    ) -> Task:
        return await self._task("POST", "/v1/tasks", **wire.submitting(text, options, idempotency_key))

    async def ask(self, text: str = "", *, timeout: float | None = None, **options: Unpack[TaskOptions]) -> Task:
        task = await self.wait((await self.submit(text, **options)).id, timeout)
        return wire.typed(task, options.get("output_schema"))

    async def get(self, task_id: str) -> Task:
        return await self._task("GET", f"/v1/tasks/{task_id}")

    async def wait(self, task_id: str, timeout: float | None = None, *, until_asked: bool = False) -> Task:
        polls = wire.long_polls(task_id, timeout, until_asked)
        while True:
            task = await self._task("GET", f"/v1/tasks/{task_id}", params=next(polls))
            if task.state.ended or (until_asked and task.needs_input):
                return task

    async def answer(
        self, task_id: str, value: Any, *, input_id: str | None = None, private: dict[str, Any] | None = None
    ) -> Task:
        body = {"value": value, "input_id": input_id, "private": private}
        return await self._task("POST", f"/v1/tasks/{task_id}/input", json=body)

    async def questions(self, task_id: str) -> list[Wait]:
        found = (await self.request("GET", f"/v1/tasks/{task_id}/input")).json()["questions"]
        return [Wait.model_validate(question) for question in found]

    async def stream(self, task_id: str) -> AsyncIterator[Event]:
        position = wire.StreamPosition()
        while True:
            with suppress(httpx.TransportError):
                async with self.http.stream("GET", f"/v1/tasks/{task_id}/events", headers=position.headers) as response:
                    if response.is_success:
                        async for message in EventSource(response).aiter_sse():
                            if message.data:
                                yield position.read(message.data)
            task = await self.get(task_id)
            if task.state.ended:
                for event in position.unread(await self.trace(task_id)):
                    yield event
                return
            for event in position.restart():
                yield event
            await asyncio.sleep(wire.RECONNECT_SECONDS)

    async def trace(self, task_id: str) -> list[Event]:
        events = (await self.request("GET", f"/v1/tasks/{task_id}/trace")).json()["events"]
        return [Event.model_validate(event) for event in events]

    async def cancel(self, task_id: str) -> Task:
        return await self._task("POST", f"/v1/tasks/{task_id}/cancel", repeatable=True)

    async def step(self, task_id: str, seq: int) -> StepDetail:
        return StepDetail.model_validate_json((await self.request("GET", f"/v1/tasks/{task_id}/steps/{seq}")).content)

    async def delete(self, task_id: str) -> Erased:
        return Erased.model_validate_json((await self.request("DELETE", f"/v1/tasks/{task_id}")).content)

    async def retry(self, task_id: str, *, force: bool = False) -> Task:
        return await self._task("POST", f"/v1/tasks/{task_id}/retry", json={"force": force})

    async def tasks(self, **filters: str) -> AsyncIterator[Task]:
        while True:
            page = TaskPage.model_validate_json((await self.request("GET", "/v1/tasks", params=filters)).content)
            for task in page.tasks:
                yield task
            if page.next_cursor is None:
                return
            filters["cursor"] = page.next_cursor

    async def route(self, text: str = "", **options: Unpack[TaskOptions]) -> Route:
        answer = await self.request("POST", "/v1/route", json=wire.task_body(text, options), repeatable=True)
        return Route.model_validate_json(answer.content)

    async def specialists(self) -> list[Specialist]:
        return Specialists.model_validate_json((await self.request("GET", "/v1/specialists")).content).specialists

    async def request(self, method: str, path: str, *, repeatable: bool = False, **options: Any) -> httpx.Response:
        retries = wire.Retries(self.url, self._patience, method, options, repeatable)
        while True:
            try:
                response = await self.http.request(method, path, **wire.encoded(options))
                self._answered = True
                return wire.checked(response)
            except (httpx.TransportError, Unavailable) as error:
                await asyncio.sleep(retries.pause_after(error, has_answered=self._answered))

    async def _task(self, method: str, path: str, **options: Any) -> Task:
        return Task.model_validate_json((await self.request(method, path, **options)).content)
