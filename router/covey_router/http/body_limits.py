"""The limits on a request's body. Starlette counts the bytes; this chooses the limit and words the refusal."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covey_core.errors import BadRequest
from covey_core.json_limits import JsonMeter
from covey_router.http.errors import error_response
from covey_toolkit.tabular import BatchLimits

MAX_BODY_MEGABYTES = 150

_BATCH_FILES = "/v1/files"
_NOT_JSON = (_BATCH_FILES, "/v1/attachments", "/v1/documents", "/v1/datasets/")
_FORM_OVERHEAD = 10_000


class BodyLimitMiddleware:
    """Holds a batch's file to its own limit, every other body to one limit, and JSON to the meter's as well."""

    def __init__(self, app: ASGIApp, batch_limits: BatchLimits) -> None:
        self._app = app
        self._for_files = _SizeLimit(
            self._meter_json,
            max_bytes=int(batch_limits.max_megabytes * 2**20) + _FORM_OVERHEAD,
            code="file_too_large",
            message=f"The file is over the limit of {batch_limits.max_megabytes:g} MB. "
            "Split it, or raise COVEY_BATCH_MAX_MEGABYTES.",
        )
        self._for_others = _SizeLimit(
            self._meter_json,
            max_bytes=MAX_BODY_MEGABYTES * 2**20,
            code="too_large",
            message=f"The request is over the limit of {MAX_BODY_MEGABYTES} MB. Upload photos to /v1/attachments.",
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = self._for_files if scope["path"] == _BATCH_FILES else self._for_others
        return await limit(scope, receive, send)

    async def _meter_json(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(_NOT_JSON):
            receive = _metered(receive)
        await self._app(scope, receive, send)


class _SizeLimit:
    """Starlette's limit, with a refusal that names the limit and has the form of Covey's other errors."""

    def __init__(self, app: ASGIApp, *, max_bytes: int, code: str, message: str) -> None:
        self._app = app
        self._limited = RequestBodyLimitMiddleware(self._reword_refusal, max_bytes)
        self._refusal = BadRequest(message, code=code, status=413)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette refuses a stated length in plain text, whatever the application's error handlers answer.
        if int(Headers(scope=scope).get("content-length", 0)) > self._limited.max_body_size:
            return await error_response(self._refusal)(scope, receive, send)
        return await self._limited(scope, receive, send)

    async def _reword_refusal(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_within_limit() -> Message:
            try:
                return await receive()
            except HTTPException:
                # This is the only kind of exception that FastAPI's body parsers let through.
                raise HTTPException(413, self._refusal.message) from None

        await self._app(scope, receive_within_limit, send)


def _metered(receive: Receive) -> Receive:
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
