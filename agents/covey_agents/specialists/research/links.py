"""Links in text, and which of them a task may open."""

import re
from urllib.parse import unquote

from covey_core.context import RunContext

LINK = re.compile(
    r"(?:https?://|file://|covey:documents/)(?:\[[0-9a-f:]+\])?(?:[^\s<>\"“”`()\[\]]|\([^\s()]*\))+", re.I
)


def trimmed(link: str) -> str:
    """Without the punctuation of the sentence around it."""
    return link.rstrip(".,;:!?'’*")


def web_links(text: str) -> list[str]:
    return list(dict.fromkeys(trimmed(link) for link in LINK.findall(text) if link.lower().startswith("http")))


def page_key(url: str) -> str:
    """The same for two spellings of one page's address."""
    return unquote(url.strip().partition("#")[0]).rstrip("/")


def openable(ctx: RunContext) -> dict[str, str]:
    """The links that the user or a search gave, by `page_key`.

    A link that a page or a model wrote is never among them, since it could carry the user's documents away. For the
    same reason it is the given spelling that is opened, and not the model's.
    """
    given = [link for message in ctx.request.messages if message.role == "user" for link in web_links(message.content)]
    for name, result in ctx.tool_results():
        if name == "internet_search":
            given += [hit["url"] for hit in result["results"]]
    return {page_key(link): link for link in given}
