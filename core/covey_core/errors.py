"""Errors, sorted by who can act on them."""

from typing import Any


class CoveyError(Exception):
    """A failure with a stable `code`, and a message that names the cause and, where there is one, the fix."""

    code = "error"
    status = 500
    raised: dict[str, Any] | None = None
    """Describes the exception that this stands for, where another framework's code must be given that on a replay."""

    def __init__(self, message: str, *, code: str | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code
        if status is not None:
            self.status = status


class BadRequest(CoveyError):
    """The caller can mend it."""

    code = "invalid_request"
    status = 422


class NotFound(CoveyError):
    """It does not exist, or it belongs to another owner: the caller is not told which."""

    code = "not_found"
    status = 404


class Conflict(CoveyError):
    """The request is well formed, but its subject is in the wrong state for it."""

    code = "conflict"
    status = 409


class Forbidden(CoveyError):
    """The caller's key does not allow it."""

    code = "forbidden"
    status = 403


class Overloaded(CoveyError):
    """The fleet or the caller's key is past a limit. Nothing was queued."""

    code = "overloaded"
    status = 429

    def __init__(
        self, message: str, *, code: str | None = None, status: int | None = None, retry_after: int = 5
    ) -> None:
        super().__init__(message, code=code, status=status)
        self.retry_after = retry_after


class SetupError(CoveyError):
    """The operator can mend it: a setting, an agent file, a missing package."""

    code = "bad_setup"


class Unavailable(CoveyError):
    """A part of the fleet cannot be reached. Nothing was changed, unless it is a `CommitUnknown`."""

    code = "unavailable"
    status = 503


class TaskFailure(CoveyError):
    """Raised in an agent to end its task as `failed`, with this code and message."""

    code = "task_failed"


class UnsupportedAnswer(TaskFailure):
    """A model's answer does not keep to what its tools found. The message says how, and calls the answer "it"."""

    code = "unsupported_answer"


class ToolError(CoveyError):
    """A tool could not do what was asked. A model is shown the message and may try something else."""

    code = "tool_error"


class ModelError(CoveyError):
    """A model call failed. The worker, not the caller, decides whether to wait, retry or fall back."""

    code = "model_error"

    def __init__(
        self, message: str, *, code: str | None = None, transient: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.transient = transient
        self.retry_after = retry_after


class Suspended(BaseException):
    """Raised by a step that has not failed, and asks to be run again from its top. The journal keeps no outcome."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason


class Interrupt(BaseException):
    """Unwinds an agent when its task parks, is handed on, is cancelled or loses its lease.

    It is no `Exception`, so that an agent's `except Exception` lets it pass. It also latches: once raised, every
    further use of the run context raises it again.
    """
