"""Open WebUI's requests for a chat's title, tags and follow-ups. They are no work for a specialist."""

import json
import re

from covey_router.completions.requests import ChatRequest

_KEYS = {
    "title_generation": "title",
    "tags_generation": "tags",
    "follow_up_generation": "follow_ups",
    "query_generation": "queries",
    "image_prompt_generation": "prompt",
}
_TITLE_WORDS = 6


def background_task_key(request: ChatRequest, header: str | None) -> str | None:
    """The JSON key that the reply must have, or `text` for a request of another kind; None for a real chat."""
    if header:
        return _KEYS.get(header, "text")
    text = request.messages[0].content
    if request.stream or len(request.messages) > 1 or not isinstance(text, str):
        return None
    # The template for retrieval starts the same way, and goes into a real question. It has no chat history.
    instructions, history, _ = text.partition("<chat_history>")
    if not (history and re.match(r"\s*##+ Task:", text)):
        return None
    return next((key for key in _KEYS.values() if f'"{key}"' in instructions), None)


def plain_reply(key: str, request: ChatRequest) -> str:
    """What can be said without a language model: the question's first words, or nothing."""
    text = request.messages[-1].content
    asked = re.search(r"^USER: *(.+)", text, re.MULTILINE) if isinstance(text, str) else None
    question = asked[1] if asked else ""
    words = {"title": " ".join(question.split()[:_TITLE_WORDS]) or "New chat", "prompt": question, "text": ""}
    return json.dumps({key: words.get(key, [])})
