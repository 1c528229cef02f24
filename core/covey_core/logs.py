"""Logs as JSON lines. They carry ids and codes; prompts, answers and secrets stay in the store."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

task_id: ContextVar[str | None] = ContextVar("task_id", default=None)


def action(name: str, /, **fields: object) -> dict[str, object]:
    """The `extra` of a log call, which gives its line an `action` and further fields.

    An action's name never changes, so that operators can filter by it. A message may be reworded.
    """
    return {"covey_fields": {"action": name, **fields}}


def error_fields(error: BaseException) -> dict[str, str]:
    """An exception's type and where it was raised, but not its text, which may quote a prompt."""
    return {"error": type(error).__name__, "stack": "".join(traceback.format_tb(error.__traceback__))}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "task_id": task_id.get(),
            "message": record.getMessage(),
        }
        line.update(getattr(record, "covey_fields", {}))
        if record.exc_info and record.exc_info[1]:
            line.update(error_fields(record.exc_info[1]))
        return json.dumps({name: value for name, value in line.items() if value is not None}, default=str)


def set_up(level: str) -> None:
    """`level` is for Covey's own loggers. Libraries log URLs and bodies below warning, so they stay there."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("covey", "covey_router", "covey_workers", "covey_agents", "covey_store", "covey_core"):
        logging.getLogger(package).setLevel(level.upper())
