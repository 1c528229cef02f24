"""Decides which of a model's text may be shown while it is still being written."""

import re

from covey_agents.models.conversation import whole_characters
from covey_agents.models.text_calls import MARKS
from covey_agents.models.thoughts import TAGS
from covey_core.messages import ModelReply, ModelRequest

_JSON_LINE = re.compile(r"^[ \t]*(?:```\w*\s*)?(?:\[\s*)?\{", re.MULTILINE)
"""The start of a line that starts a JSON object, or a list of them."""
_BEFORE_JSON = re.compile(r"^[ \t]*(?:`{1,3}\w*\s*\[?|\[)\s*\Z", re.MULTILINE)


class AnswerStream:
    """Passes on the text that is sure to be part of the answer, and holds the rest back until the reply is whole."""

    def __init__(self, request: ModelRequest, *, starts_in_thought: bool) -> None:
        names = [tool["function"]["name"] for tool in request.tools if "function" in tool]
        self._has_tools = bool(request.tools)
        marks = [*TAGS, "</think>", *filter(None, request.stop or ()), *((*MARKS, '{"name"') if request.tools else ())]
        self._mark = re.compile("|".join(map(re.escape, marks)))
        self._beginnings = {mark[:length] for mark in marks for length in range(1, len(mark))}
        self._longest = max(map(len, marks))
        self._first_marks = tuple(f"{bracket}{name}(" for name in names for bracket in ("", "["))
        self._awaited = "</think>" if starts_in_thought else None
        self._held = ""
        self._shown: list[str] = []
        self._is_paused = False

    def add(self, piece: str) -> str:
        """Take a piece of the model's text, and return what may be shown now."""
        if self._is_paused:
            return ""
        self._held += piece
        if not self._shown and not self._answer_has_begun():
            return ""
        end = self._safe_end()
        text, self._held = whole_characters(self._held[:end]), self._held[end:]
        if text:
            self._shown.append(text)
        return text

    def rest(self, reply: ModelReply) -> str:
        """What was held back and has proved to be part of the answer."""
        shown, answer = "".join(self._shown), reply.text.lstrip()
        return answer[len(shown) :] if reply.finish != "filtered" and answer.startswith(shown) else ""

    def _answer_has_begun(self) -> bool:
        """Drop the thoughts at the start, and say whether what follows may be an answer."""
        while True:
            if self._awaited:
                _, closed, after = self._held.partition(self._awaited)
                if not closed:
                    self._held = self._held[-len(self._awaited) :]
                    return False
                self._held, self._awaited = after, None
            self._held = self._held.lstrip()
            self._awaited = next((closing for tag, closing in TAGS.items() if self._held.startswith(tag)), None)
            if not self._awaited:
                break
        self._is_paused = self._held.startswith(self._first_marks)
        return not self._is_paused and not any(mark.startswith(self._held) for mark in self._first_marks)

    def _safe_end(self) -> int:
        """How much of the held text can be neither a thought, nor a tool call, nor a stop sequence."""
        held = self._held
        # The last character shown says whether the held text starts a line.
        before = "" if not self._shown or self._shown[-1].endswith("\n") else "."
        found = [mark.start()] if (mark := self._mark.search(held)) else []
        if self._has_tools and (line := _JSON_LINE.search(before + held)):
            found.append(line.start() - len(before))
        if found:
            self._is_paused = True
            return min(found)
        if self._has_tools and (line := _BEFORE_JSON.search(before + held)):
            return line.start() - len(before)
        tail = range(max(0, len(held) - self._longest), len(held))
        end = next((start for start in tail if held[start:] in self._beginnings), len(held))
        # Half of a surrogate pair waits for the other half.
        return end - 1 if end and "\ud800" <= held[end - 1] <= "\udbff" else end
