"""The documents that a request is limited to, by its `context.document` or by a file's name in its text."""

import re
from pathlib import PurePosixPath

from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_toolkit.text.spelling import suggestion

_HAS_FILE_NAME = re.compile(r"\w\.(?:pdf|docx|xls[xm]?|ods|[ct]sv|md|markdown|rst|te?xt|x?html?)\b", re.IGNORECASE)
# Without these words before it, an unknown name such as constraints.txt may well be what the question is about.
_LIMITING = re.compile(
    r"(?:^\W*(?:in|from|summari[sz]e)|according to|what does|\bin (?:the|my) file) [\"“'`]?([\w./-]+\.\w+)",
    re.IGNORECASE,
)


def base_name(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).name


def files_asked(ctx: RunContext, text: str | None = None) -> tuple[list[str] | None, str]:
    """The stored names of those documents, if any, and the text with "my documents" in the place of their names."""
    text = ctx.request.text if text is None else text
    given = ctx.request.context.get("document")
    if isinstance(given, str) and given:
        return _called(given, ctx.documents()), text
    if "://" in text or not _HAS_FILE_NAME.search(text):
        return None, text
    stored = ctx.documents()
    files: list[str] = []
    for name in sorted({base_name(each) for each in stored if "." in base_name(each)}, key=len, reverse=True):
        written = re.compile(
            rf"(?:(?:the|my) (?:file )?)?[\"“'`]?(?<![\w.-])((?:[\w.-]*/)*{re.escape(name)})\b[\"”'`]?", re.I
        )
        if found := written.search(text):
            files += _called(found[1], stored)
            text = written.sub("my documents", text)
    limiting = _LIMITING.search(text)
    if not files and limiting and _HAS_FILE_NAME.search(limiting[1]):
        files = _called(limiting[1], stored)
    return files or None, text


def _called(asked: str, stored: list[str]) -> list[str]:
    """The documents whose names end in this path, or have it as their stem. Fails the task if there is none."""
    ending = "/" + asked.replace("\\", "/").removeprefix("./").lstrip("/").casefold()
    paths = {name: "/" + name.replace("\\", "/").casefold() for name in stored}
    found = [name for name, path in paths.items() if path.endswith(ending)]
    found = found or [name for name, path in paths.items() if path.rpartition(".")[0].endswith(ending)]
    if not found:
        hint = suggestion(base_name(asked), [base_name(name) for name in stored])
        message = f"You have no document called {asked[:200]}.{hint} `covey docs list` shows yours."
        raise TaskFailure(message, code="unknown_document")
    return found
