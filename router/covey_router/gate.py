"""What every request passes before its body is read."""

import ipaddress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covey_core.errors import BadRequest, CoveyError
from covey_router.access import identify
from covey_router.failures import error_response
from covey_router.service import Service

MAX_BODY_MEGABYTES = 150
_TOO_LARGE = f"The request is over the limit of {MAX_BODY_MEGABYTES} MB. Upload photos one by one to /v1/attachments."
_NEEDS_A_KEY = ("/v1/", "/metrics")
_STREAMED_TO_THE_STORE = "/v1/files"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Gate:
    """It works by path, so that a new route cannot forget to ask for a key."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            try:
                if scope["path"].startswith(_NEEDS_A_KEY):
                    scope["caller"] = await identify(self._service, headers.get("authorization", ""))
                if scope["path"] != _STREAMED_TO_THE_STORE:
                    receive = _bounded(receive, headers)
            except CoveyError as error:
                return await error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)


def _bounded(receive: Receive, headers: Headers) -> Receive:
    room = MAX_BODY_MEGABYTES * 2**20
    if int(headers.get("content-length", 0)) > room:
        raise BadRequest(_TOO_LARGE, code="too_large", status=413)

    async def counting() -> Message:
        nonlocal room
        message = await receive()
        room -= len(message.get("body", b""))
        if room < 0:
            raise HTTPException(413, _TOO_LARGE)  # The one kind of error that FastAPI's body parser lets through.
        return message

    return counting
