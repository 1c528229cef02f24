"""What the two clients share: where the fleet is, what is sent, and what an answer means."""

import base64
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict

import httpx

from covey_core.errors import BadRequest, Conflict, CoveyError, Forbidden, NotFound, Overloaded, Unavailable
from covey_core.settings import Settings
from covey_core.storable import to_json
from covey_core.tasks import Engine, Event, Priority

Image = str | bytes | os.PathLike[str]
"""A file's path, its bytes, a URL, or an attachment's id."""

LONG_POLL_SECONDS = 30
_BY_STATUS: dict[int, type[CoveyError]] = {403: Forbidden, 404: NotFound, 409: Conflict, 422: BadRequest}


class TaskOptions(TypedDict, total=False):
    """The optional fields of `POST /v1/tasks`."""

    specialist: str | None
    engine: Engine | None
    images: Sequence[Image]
    context: Mapping[str, Any] | None
    thread_id: str | None
    priority: Priority
    metadata: Mapping[str, Any] | None
    budget: Mapping[str, float] | None
    stream: bool
    model: str | None
    mode: str | None
    review: bool | Mapping[str, Any] | None
    webhook: str | None


def connection_options(url: str | None, api_key: str | None) -> dict[str, Any]:
    """Without a URL: `COVEY_URL`, else the fleet running in `COVEY_HOME`, else the default port."""
    if url is None:
        from covey.fleet.home import find_run

        settings = Settings.load()
        run = None if settings.url else find_run(settings.home)
        url = settings.url or (run.url if run else f"http://127.0.0.1:{settings.port}")
        api_key = api_key or (settings.api_key.get_secret_value() if settings.api_key else None)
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


def task_body(text: str, options: TaskOptions) -> dict[str, Any]:
    return {"input": text, **options, "images": [_reference(image) for image in options.get("images", ())]}


def submitting(text: str, options: TaskOptions, idempotency_key: str | None) -> dict[str, Any]:
    """Every submission has a key, so that sending it again after a lost answer makes no second task."""
    headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
    return {"json": task_body(text, options), "headers": headers}


def _reference(image: Image) -> str:
    if isinstance(image, str) and image.lower().startswith(("http://", "https://", "data:")):
        return image
    if isinstance(image, str) and image.startswith("att_") and not os.path.exists(image):
        return image
    try:
        data = image if isinstance(image, bytes) else Path(image).expanduser().read_bytes()
    except OSError as error:
        raise BadRequest(f"Cannot read {image!s}: {error.strerror}.", code="invalid_image") from None
    return f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"


def encoded(options: dict[str, Any]) -> dict[str, Any]:
    """httpx refuses NaN and lone surrogates in JSON, which users' data hold and the store has an answer to."""
    if options.get("json") is None:
        return options
    headers = {**options.get("headers", {}), "Content-Type": "application/json"}
    return {**options, "json": None, "content": to_json(options["json"]), "headers": headers}


def is_repeatable(method: str, options: dict[str, Any]) -> bool:
    return method.upper() in ("GET", "HEAD", "PUT") or "Idempotency-Key" in options.get("headers", {})


def reset() -> Event:
    return Event.model_validate({"type": "reset", "at": datetime.now(UTC), "cut": True})


def checked(response: httpx.Response) -> httpx.Response:
    """The response, or its error raised with the fleet's code and message."""
    if response.is_success:
        return response
    status = response.status_code
    try:
        told = response.json()["error"]
        message, code = told["message"], told["code"]
    except (ValueError, KeyError, TypeError):
        message, code = f"{response.url} answered {status} {response.reason_phrase}.", None
    if status == 429:
        asked = response.headers.get("retry-after", "")
        raise Overloaded(message, code=code, retry_after=int(asked) if asked.isdecimal() else 5)
    kind = Unavailable if status in (502, 503, 504) else _BY_STATUS.get(status, CoveyError)
    raise kind(message, code=code, status=status)


class Patience:
    """How long to go on trying a fleet that is restarting. One that has never answered is not waited for."""

    def __init__(self, url: str, seconds: float) -> None:
        self._url = url
        self._seconds = seconds

    def pause(self, error: httpx.TransportError | Unavailable, since: float, *, known: bool) -> float:
        """Seconds until the next try of what has been failing `since` then; or raises."""
        waited = time.monotonic() - since
        if waited < self._seconds and (known or not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)):
            return min(2, 0.1 + waited / 4)
        raise self.failure(error) from None

    def failure(self, error: httpx.TransportError | Unavailable) -> Unavailable:
        if isinstance(error, Unavailable):
            return error
        return Unavailable(f"No fleet answers at {self._url} ({error}). Start one with `covey up`, or set COVEY_URL.")


def poll_seconds(deadline: float | None, task_id: str) -> float:
    if deadline is None:
        return LONG_POLL_SECONDS
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError(f"{task_id} has not ended yet. It goes on running.")
    return min(left, LONG_POLL_SECONDS)
