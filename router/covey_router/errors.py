"""Errors as a caller reads them, in a reply or in a batch's results."""

import logging
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from covey_core.errors import BadRequest, CoveyError, Unavailable
from covey_core.storable import clean_text

log = logging.getLogger(__name__)

_PROBLEMS_NAMED = 5


def error_body(error: CoveyError) -> dict[str, Any]:
    """The JSON form of an error. `type` and `param` are for OpenAI's clients."""
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {"error": {"code": error.code, "message": clean_text(error.message), "type": kind, "param": None}}


def as_failure(error: Exception) -> CoveyError:
    """The error of the one request that raised `error`. An outage is no request's fault, and is raised again."""
    if isinstance(error, Unavailable):
        raise error
    if isinstance(error, CoveyError):
        return error
    log.error("A request failed unexpectedly.", exc_info=error)
    message = f"Covey failed unexpectedly ({type(error).__name__}). The router's log has more."
    return CoveyError(message, code="internal")


def describe_problems(problems: Iterable[Mapping[str, Any]]) -> BadRequest:
    """Pydantic's findings as one sentence. They are never echoed with their input, which may be megabytes."""
    sentences = [_describe(problem) for problem in islice(problems, _PROBLEMS_NAMED)]
    return BadRequest(" ".join(sentences))


def _describe(problem: Mapping[str, Any]) -> str:
    where = ".".join(str(part)[:80] for part in problem["loc"] if part not in ("body", "query", "path", "header"))
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON: {problem['ctx']['error'].removesuffix(' at')} at character {where}."
    if not where and problem["type"] in ("missing", "model_attributes_type", "model_type"):
        return "The body must be a JSON object, sent with Content-Type: application/json."
    if problem["type"] == "extra_forbidden":
        return f"There is no field `{where}`; /docs lists the fields."
    subject = f"`{where}`" if where else "The body"
    return f"{subject}: {problem['msg'].removeprefix('Value error, ')}."
