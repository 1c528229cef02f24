"""What the two clients share: where the fleet is, what is sent, and what an answer means."""

import base64
import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict

import httpx
from pydantic import BaseModel, ValidationError

from covey_core.errors import BadRequest, Conflict, CoveyError, Forbidden, NotFound, Overloaded, Unavailable
from covey_core.settings import Settings
from covey_core.storable import to_json
from covey_core.tasks import AskedEngine, Event, Priority, Task

Image = str | bytes | os.PathLike[str]
"""A file's path, its bytes, a URL, or an attachment's id."""

LONG_POLL_SECONDS = 30
RECONNECT_SECONDS = 0.2
_BY_STATUS: dict[int, type[CoveyError]] = {403: Forbidden, 404: NotFound, 409: Conflict, 422: BadRequest}


class TaskOptions(TypedDict, total=False):
    """The optional fields of `POST /v1/tasks`."""

    specialist: str | None
    engine: AskedEngine | None
    images: Sequence[Image]
    context: Mapping[str, Any] | None
    private: Mapping[str, Any] | None
    thread_id: str | None
    priority: Priority
    metadata: Mapping[str, Any] | None
    budget: Mapping[str, float] | None
    stream: bool
    model: str | None
    mode: str | None
    review: bool | Mapping[str, Any] | None
    webhook: str | None
    run_at: datetime | str | None
    output_schema: Mapping[str, Any] | type[BaseModel] | None


def connection_options(url: str | None, api_key: str | None) -> dict[str, Any]:
    """The options of an httpx client. The URL defaults to `COVEY_URL`, the fleet in `COVEY_HOME`, or the usual port."""
    if url is None:
        settings = Settings.load()
        url = settings.url or _local_url(settings)
        if not api_key and settings.api_key:
            api_key = settings.api_key.get_secret_value()
    if not url.startswith(("http://", "https://")):
        raise BadRequest(f"The fleet's URL must start with http:// or https://, and {url} does not.")
    return {
        "base_url": url.rstrip("/").removesuffix("/v1"),
        "headers": {"Authorization": f"Bearer {api_key}"} if api_key else {},
        "timeout": httpx.Timeout(LONG_POLL_SECONDS + 90, connect=5, pool=None),
        "limits": httpx.Limits(max_connections=None),
        "verify": url.startswith("https://"),  # Loading the certificates would slow every command.
        "trust_env": httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
    }


def _local_url(settings: Settings) -> str:
    from covey.fleet.home import find_run

    run = find_run(settings.home)
    return run.url if run else f"http://127.0.0.1:{settings.port}"


def task_body(text: str, options: TaskOptions) -> dict[str, Any]:
    body = {"input": text, **options, "images": [_reference(image) for image in options.get("images", ())]}
    if isinstance(moment := options.get("run_at"), datetime):
        body["run_at"] = moment.astimezone().isoformat()  # One with no zone is in local time, as ever in Python.
    if isinstance(schema := options.get("output_schema"), type):
        body["output_schema"] = schema.model_json_schema()
    return body


def typed(task: Task, schema: object) -> Task:
    """The task, with an instance as `result.output` if the schema is a Pydantic class.

    The fleet has checked the class's JSON Schema. If its own validators object, this raises `schema_mismatch`.
    """
    if task.result and isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            task.result.output = schema.model_validate_json(to_json(task.result.output))
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            message = f"The answer of {task.id} does not fit {schema.__name__}: {faults}."
            raise CoveyError(message, code="schema_mismatch") from None
    return task


def submitting(text: str, options: TaskOptions, idempotency_key: str | None) -> dict[str, Any]:
    """A submission's body and headers. It always has a key, so sending it again makes no second task."""
    headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
    return {"json": task_body(text, options), "headers": headers}


def _reference(image: Image) -> str:
    if isinstance(image, str) and image.lower().startswith(("http://", "https://", "data:")):
        return image
    if isinstance(image, str) and image.startswith("att_") and not os.path.exists(image):
        return image
    try:
        data = image if isinstance(image, bytes) else _read_photo(Path(image).expanduser())
    except OSError as error:
        raise BadRequest(f"Cannot read {image!s}: {error.strerror}.", code="invalid_image") from None
    return f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"


def _read_photo(path: Path) -> bytes:
    from covey_toolkit.photo_files import is_raw, small_copy

    return small_copy(path) if is_raw(path) else path.read_bytes()


def encoded(options: dict[str, Any]) -> dict[str, Any]:
    """The options with `json` already encoded, since httpx refuses the NaN and lone surrogates in users' data."""
    if options.get("json") is None:
        return options
    headers = {**options.get("headers", {}), "Content-Type": "application/json"}
    return {**options, "json": None, "content": to_json(options["json"]), "headers": headers}


def checked(response: httpx.Response) -> httpx.Response:
    """The response, or its error raised with the fleet's code and message."""
    if response.is_success:
        return response
    status = response.status_code
    try:
        error = response.json()["error"]
        message, code = error["message"], error["code"]
    except (ValueError, KeyError, TypeError):
        message, code = f"{response.url} answered {status} {response.reason_phrase}.", None
    if status == 429:
        asked = response.headers.get("retry-after", "")
        raise Overloaded(message, code=code, retry_after=int(asked) if asked.isdecimal() else 5)
    kind = Unavailable if status in (502, 503, 504) else _BY_STATUS.get(status, CoveyError)
    raise kind(message, code=code, status=status)


def unavailable(url: str, error: httpx.TransportError | Unavailable) -> Unavailable:
    """The error to raise for a fleet that could not be reached."""
    if isinstance(error, Unavailable):
        return error
    address = httpx.URL(url).copy_with(username=None, password=None)
    return Unavailable(f"No fleet answers at {address} ({error}). Start one with `covey up`, or set COVEY_URL.")


class Retries:
    """Decides whether one request is sent again while the fleet restarts, for up to `patience` seconds."""

    def __init__(self, url: str, patience: float, method: str, options: dict[str, Any], repeatable: bool) -> None:
        self._url = url
        self._patience = patience
        has_key = "Idempotency-Key" in (options.get("headers") or {})
        self._repeatable = repeatable or has_key or method.upper() in ("GET", "HEAD", "PUT")
        self._first_failure: float | None = None

    def pause_after(self, error: httpx.TransportError | Unavailable, *, has_answered: bool) -> float:
        """Seconds until the next try. Raises `Unavailable` if there is none. A fleet never reached gets none."""
        if self._first_failure is None:
            self._first_failure = time.monotonic()
        waited = time.monotonic() - self._first_failure
        is_absent = not has_answered and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        if not self._repeatable or is_absent or waited >= self._patience:
            raise unavailable(self._url, error) from None
        return min(2, 0.1 + waited / 4)


class StreamPosition:
    """How far a task's events have been read, so that a broken connection is picked up where it broke."""

    def __init__(self) -> None:
        self._seq = 0
        self._has_text = False

    @property
    def headers(self) -> dict[str, str]:
        return {"Last-Event-ID": str(self._seq)}

    def read(self, data: str) -> Event:
        """Parse one server-sent event, and move past it."""
        event = Event.model_validate_json(data)
        if event.seq:
            self._seq = event.seq
        if event.type == "text":
            self._has_text = True
        return event

    def unread(self, trace: list[Event]) -> list[Event]:
        return [event for event in trace if event.seq > self._seq]

    def restart(self) -> list[Event]:
        """What to yield before connecting again: a `reset` if text has come, since it is sent again from its start."""
        if not self._has_text:
            return []
        self._has_text = False
        return [Event.model_validate({"type": "reset", "at": datetime.now(UTC), "cut": True})]


def long_polls(task_id: str, timeout: float | None, until_asked: bool = False) -> Iterator[dict[str, float]]:
    """The query of each long poll for a task, without end. Raises `TimeoutError` after `timeout` seconds."""
    deadline = None if timeout is None else time.monotonic() + max(timeout, 0.001)
    while True:
        yield {"wait": poll_seconds(deadline, task_id), "until_asked": until_asked}


def poll_seconds(deadline: float | None, task_id: str) -> float:
    """How long the next poll may wait. Raises `TimeoutError` once the deadline has passed."""
    if deadline is None:
        return LONG_POLL_SECONDS
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError(f"{task_id} has not ended yet. It goes on running.")
    return min(left, LONG_POLL_SECONDS)
