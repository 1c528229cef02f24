"""What every request passes before its body is read."""

from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covey_core.errors import BadRequest, CoveyError
from covey_core.json_limits import JsonMeter
from covey_router.http.auth import identify
from covey_router.http.errors import error_response
from covey_router.service import Service

MAX_BODY_MEGABYTES = 150

_NEEDS_A_KEY = ("/v1/", "/metrics")
_BATCH_FILES = "/v1/files"
_NOT_JSON = (_BATCH_FILES, "/v1/attachments", "/v1/documents", "/v1/datasets/")
_FORM_OVERHEAD = 10_000


class AuthMiddleware:
    """It works by path, so that a new route cannot forget to ask for a key."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            try:
                if scope["path"].startswith(_NEEDS_A_KEY):
                    scope["caller"] = await identify(self._service, headers)
                receive = _bounded(receive, headers, self._check_file if scope["path"] == _BATCH_FILES else _check_body)
                if not scope["path"].startswith(_NOT_JSON):
                    receive = _bounded_json(receive)
            except CoveyError as error:
                return await error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check_file(self, size: int) -> None:
        self._service.batch_limits.check_size(size - _FORM_OVERHEAD)


def _check_body(size: int) -> None:
    if size > MAX_BODY_MEGABYTES * 2**20:
        message = f"The request is over the limit of {MAX_BODY_MEGABYTES} MB. Upload photos to /v1/attachments."
        raise BadRequest(message, code="too_large", status=413)


def _bounded(receive: Receive, headers: Headers, check: Callable[[int], None]) -> Receive:
    check(int(headers.get("content-length", 0)))
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        try:
            check(size)
        except BadRequest as error:
            raise HTTPException(413, error.message) from None  # The one kind that FastAPI's parsers let through.
        return message

    return counting


def _bounded_json(receive: Receive) -> Receive:
    """Refuses JSON that is past a limit as it arrives, before any of it is parsed."""
    meter = JsonMeter()

    async def measuring() -> Message:
        message = await receive()
        meter.add(message.get("body", b""))
        if excess := meter.excess():
            # A client that is cut off while it sends sees a broken pipe, and not the answer.
            while message.get("more_body"):
                message = await receive()
            advice = "A request may hold 1 MB of text and context. Add long texts as documents"
            raise HTTPException(413, f"The body has {excess}. {advice}")
        return message

    return measuring
