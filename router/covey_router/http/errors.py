"""Every error, in the one form `{"error": {"code", "message"}}`."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from covey_core.api.submissions import MAX_NESTING
from covey_core.errors import BadRequest, CoveyError, Overloaded
from covey_core.storable import clean_text
from covey_core.tasks import Error
from covey_store.database import CommitUnknown

_HTTP_CODES = {400: "invalid_request", 404: "not_found", 405: "method_not_allowed", 413: "too_large"}
_PROBLEMS_NAMED = 5


class Failure(BaseModel):
    error: Error


def error_body(error: CoveyError) -> dict[str, Any]:
    """`type` and `param` are for OpenAI's clients."""
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {"error": {"code": error.code, "message": clean_text(error.message), "type": kind, "param": None}}


def error_response(error: CoveyError, headers: Mapping[str, str] | None = None) -> JSONResponse:
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(error.status, {})
    if isinstance(error, Overloaded):
        usual = {"Retry-After": str(error.retry_after)}
    if isinstance(error, CommitUnknown):
        usual = {"x-should-retry": "false"}  # OpenAI's clients would send it again by themselves, with no key.
    return JSONResponse(error_body(error), error.status, {**usual, **(headers or {})})


def describe_problems(problems: Iterable[Mapping[str, Any]]) -> BadRequest:
    """Pydantic's findings as one sentence. They are never echoed with their input, which may be megabytes."""
    return BadRequest(" ".join([_describe(problem) for problem in problems][:_PROBLEMS_NAMED]))


def _describe(problem: Mapping[str, Any]) -> str:
    where = ".".join(str(part)[:80] for part in problem["loc"] if part not in ("body", "query", "path", "header"))
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON: {problem['ctx']['error'].removesuffix(' at')} at character {where}."
    if not where and problem["type"] in ("missing", "model_attributes_type", "model_type"):
        return "The body must be a JSON object, sent with Content-Type: application/json."
    if problem["type"] == "extra_forbidden":
        return f"There is no field `{where}`; /docs lists the fields."
    return f"{f'`{where}`' if where else 'The body'}: {problem['msg'].removeprefix('Value error, ')}."


def handle_failures(app: FastAPI) -> None:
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
