"""`POST /v1/tasks` without the framework's routing and dependency solving, which cost more than storing the task.

It takes only what is plainly well formed. Anything else goes the stock way, which has the error messages.
"""

import re

from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covey_core.api.submissions import Submission
from covey_core.errors import CoveyError
from covey_router.http.errors import error_response
from covey_router.http.rest.tasks import submit_task
from covey_router.service import Service

_LARGEST_BODY = 2**20
"""Too small to pass a limit on JSON, whose refusal only the stock way can send."""
_QUERY = re.compile(rb"(?:wait=(\d{1,6}(?:\.\d{1,20})?))?")


class Express:
    """Middleware that calls the route's function itself. A test holds its answers to those of the stock way."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/v1/tasks" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        headers, query = Headers(scope=scope), _QUERY.fullmatch(scope["query_string"])
        if not (query and headers.get("content-type") == "application/json" and "content-length" in headers):
            return await self._app(scope, receive, send)
        if int(headers["content-length"]) > _LARGEST_BODY:
            return await self._app(scope, receive, send)
        unread = [await receive()]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        try:
            submission = Submission.model_validate_json(unread[0].get("body", b""))
        except ValidationError:
            submission = None
        if submission is None or unread[0].get("more_body"):
            return await self._app(scope, replay, send)
        try:
            response = await submit_task(
                submission,
                self._service,
                scope["caller"],
                wait=float(query[1] or 0),
                idempotency_key=headers.get("idempotency-key"),
            )
        except CoveyError as error:
            response = error_response(error)
        return await response(scope, receive, send)
