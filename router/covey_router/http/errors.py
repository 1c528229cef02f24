"""Every error, in the one form `{"error": {"code", "message"}}`."""

from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from covey_core.api.submissions import MAX_NESTING
from covey_core.errors import BadRequest, CoveyError, Overloaded
from covey_core.tasks import Error
from covey_router.errors import describe_problems, error_body
from covey_store.database import CommitUnknown

_HTTP_CODES = {400: "invalid_request", 404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Failure(BaseModel):
    error: Error


def error_response(error: CoveyError, headers: Mapping[str, str] | None = None) -> JSONResponse:
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(error.status, {})
    if isinstance(error, Overloaded):
        usual = {"Retry-After": str(error.retry_after)}
    if isinstance(error, CommitUnknown):
        usual = {"x-should-retry": "false"}  # OpenAI's clients would send it again by themselves, with no key.
    return JSONResponse(error_body(error), error.status, {**usual, **(headers or {})})


def handle_failures(app: FastAPI) -> None:
    """Make the application answer every exception in that form."""

    async def answer(request: Request, error: Exception) -> JSONResponse:
        match error:
            case CoveyError():
                return error_response(error)
            case RequestValidationError():
                return error_response(describe_problems(error.errors()))
            case HTTPException(__cause__=RecursionError()):
                return error_response(BadRequest(f"The body: it is nested more than {MAX_NESTING} deep."))
            case HTTPException():
                code = _HTTP_CODES.get(error.status_code, "error")
                message = f"{request.method} {request.url.path[:200]}: {str(error.detail).rstrip('.')}."
                return error_response(CoveyError(message, code=code, status=error.status_code), error.headers)
            case ClientDisconnect():
                return error_response(BadRequest("The request was cut off."))
        return error_response(CoveyError("Covey failed unexpectedly. The router's log has more.", code="internal"))

    for kind in (CoveyError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer)
