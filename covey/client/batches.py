"""`client.batches`: files of requests."""

import asyncio
import io
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Protocol, TypedDict, Unpack

import httpx
from pydantic import BaseModel

from covey.client import wire
from covey_core.api.batches import Batch, BatchSummary, Preview, ResultFormat
from covey_core.errors import BadRequest, NotFound
from covey_core.storable import to_json
from covey_core.tasks import AskedEngine, Error, Task

Rows = str | os.PathLike[str] | Sequence[str | Mapping[str, Any]]
"""A file's path, or the rows themselves."""


class BatchOptions(TypedDict, total=False):
    """The optional fields of `POST /v1/batches`."""

    column: str | None
    template: str | None
    sheet: str | None
    encoding: str | None
    header: bool | None
    photo_column: str | None
    specialist_column: str | None
    fields: Sequence[str] | None
    output_schema: Mapping[str, Any] | None
    reuse: bool | None
    sample: int | None
    specialist: str | None
    engine: AskedEngine | None
    context: Mapping[str, Any] | None
    metadata: Mapping[str, str] | None
    private: Mapping[str, Any] | None
    budget: Mapping[str, float] | None
    webhook: str | None
    photos_file_id: str | None


class BatchRow(BaseModel):
    custom_id: str
    task: Task | None
    """None for a row that has not become a task, or whose task cannot be read."""
    error: Error | None = None
    """Why its task cannot be read."""
    columns: dict[str, Any]


class Transport(Protocol):
    """The part of `Client` that `Batches` uses."""

    def request(self, method: str, path: str, *, repeatable: bool = False, **options: Any) -> httpx.Response: ...

    def download(self, path: str, **params: str) -> Iterator[bytes]: ...


class Batches:
    def __init__(self, client: Transport) -> None:
        self._client = client

    def submit(self, rows: Rows, *, name: str | None = None, **options: Unpack[BatchOptions]) -> Batch:
        """Upload the rows and start a batch of them."""
        return self._batch("POST", "", json={"input_file_id": self.upload(rows, name), **options})

    def preview(self, rows: Rows, *, name: str | None = None, **options: Unpack[BatchOptions]) -> Preview:
        """How the rows would route, and roughly at what cost. Nothing is queued or kept."""
        file_id = self.upload(rows, name)
        try:
            answer = self._client.request("POST", "/v1/batches/preview", json={"input_file_id": file_id, **options})
        finally:
            self._client.request("DELETE", f"/v1/files/{file_id}")
        return Preview.model_validate_json(answer.content)

    def get(self, batch_id: str) -> Batch:
        return self._batch("GET", f"/{batch_id}")

    def latest(self, limit: int = 20) -> list[Batch]:
        found = self._client.request("GET", "/v1/batches", params={"limit": limit}).json()["data"]
        return [Batch.model_validate(each) for each in found]

    def wait(self, batch_id: str, timeout: float | None = None) -> Batch:
        """The batch once it has ended. Raises `TimeoutError` after `timeout` seconds."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while not (batch := self.get(batch_id)).ended:
            time.sleep(min(pause_for(batch), wire.poll_seconds(deadline, batch_id)))
        return batch

    def results(self, batch_id: str) -> Iterator[BatchRow]:
        """Every row in the file's order, as it stands now."""
        rest = b""
        for block in self._client.download(f"/v1/batches/{batch_id}/results"):
            *lines, rest = (rest + block).split(b"\n")
            yield from map(BatchRow.model_validate_json, lines)

    def summary(self, batch_id: str) -> BatchSummary:
        """How many rows have an answer, and why the others have none. A sample's has a projection."""
        return BatchSummary.model_validate_json(self._client.request("GET", f"/v1/batches/{batch_id}/summary").content)

    def save(self, batch_id: str, file: IO[bytes], format: ResultFormat = "jsonl") -> None:
        file.writelines(self._client.download(f"/v1/batches/{batch_id}/results", format=format))

    def cancel(self, batch_id: str) -> Batch:
        return self._batch("POST", f"/{batch_id}/cancel", repeatable=True)

    def retry(self, batch_id: str, *, force: bool = False) -> Batch:
        """Run the failed rows again. Without `force`, not those where an unsafe step could happen twice."""
        return self._batch("POST", f"/{batch_id}/retry", json={"force": force})

    def upload(self, rows: Rows, name: str | None = None) -> str:
        with ExitStack() as stack:
            if isinstance(rows, str | os.PathLike):
                try:
                    file: IO[bytes] = stack.enter_context(Path(rows).open("rb"))
                except OSError as error:
                    raise BadRequest(f"Cannot read {rows!s}: {error.strerror}.") from None
                name = name or Path(rows).name
            else:
                lines = (to_json({"input": row} if isinstance(row, str) else row) + "\n" for row in rows)
                file, name = io.BytesIO("".join(lines).encode()), name or "rows.jsonl"
            sent = {"file": (name.encode(errors="replace").decode(), file)}
            return str(self._client.request("POST", "/v1/files", data={"purpose": "batch"}, files=sent).json()["id"])

    def add_photo(self, data: bytes) -> str:
        """Upload a photo, and return the id that a row's `image` can hold."""
        return str(self._client.request("POST", "/v1/attachments", content=data, repeatable=True).json()["id"])

    def has_photo(self, attachment_id: str) -> bool:
        try:
            self._client.request("HEAD", f"/v1/attachments/{attachment_id}")
        except NotFound:
            return False
        return True

    def _batch(self, method: str, path: str, **options: Any) -> Batch:
        return Batch.model_validate_json(self._client.request(method, f"/v1/batches{path}", **options).content)


class AsyncBatches:
    """`Batches`, awaited. Reading and writing files blocks, so each call runs on a thread."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    async def submit(self, rows: Rows, *, name: str | None = None, **options: Unpack[BatchOptions]) -> Batch:
        return await asyncio.to_thread(lambda: self._batches.submit(rows, name=name, **options))

    async def preview(self, rows: Rows, *, name: str | None = None, **options: Unpack[BatchOptions]) -> Preview:
        return await asyncio.to_thread(lambda: self._batches.preview(rows, name=name, **options))

    async def get(self, batch_id: str) -> Batch:
        return await asyncio.to_thread(self._batches.get, batch_id)

    async def latest(self, limit: int = 20) -> list[Batch]:
        return await asyncio.to_thread(self._batches.latest, limit)

    async def wait(self, batch_id: str, timeout: float | None = None) -> Batch:
        async with asyncio.timeout(timeout):
            while not (batch := await self.get(batch_id)).ended:
                await asyncio.sleep(pause_for(batch))
        return batch

    async def results(self, batch_id: str) -> list[BatchRow]:
        return await asyncio.to_thread(lambda: list(self._batches.results(batch_id)))

    async def summary(self, batch_id: str) -> BatchSummary:
        return await asyncio.to_thread(self._batches.summary, batch_id)

    async def save(self, batch_id: str, file: IO[bytes], format: ResultFormat = "jsonl") -> None:
        await asyncio.to_thread(self._batches.save, batch_id, file, format)

    async def cancel(self, batch_id: str) -> Batch:
        return await asyncio.to_thread(self._batches.cancel, batch_id)

    async def retry(self, batch_id: str, *, force: bool = False) -> Batch:
        return await asyncio.to_thread(self._batches.retry, batch_id, force=force)


def pause_for(batch: Batch) -> float:
    """Seconds between polls of a batch. Each poll counts its rows, so a large one is polled less often."""
    return max(0.2, batch.request_counts.total / 25_000)
