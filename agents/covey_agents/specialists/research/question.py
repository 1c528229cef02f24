"""What a request asks, and where it wants the answer sought."""

import re
from dataclasses import dataclass, field

from covey_agents.specialists.research.links import LINK, web_links

QUERY_CHARS = 400

_MINE = r"(?:my|our)\s(?:own\s|uploaded\s)?(?:documents?|docs|notes|files|spreadsheets?)\b"
_WEB = r"(?:the\s(?:web|internet)|online|wikipedia)\b"
_PLACE = rf"(?:{_MINE}|{_WEB})"
# These words say what to do. Left in, they would be searched for.
_ORDERS = re.compile(
    rf"""^\W*(?:please\ |(?:can|could|would)\ you\ )*(?:
        (?:search|check|look\ (?:in|through))\ {_PLACE}(?:\ (?:and|or)\ {_PLACE})?(?:\ (?:for|about|on)\b)?
        | look\ up | search\ for | find\ out(?:\ about)?
        | find\ (?:me\ )?(?:some\ )?(?:information|sources|articles)\ (?:on|about)
        | research(?!\ (?:on|into)\b) | tell\ me\ about | summari[sz]e
        | what(?:['’]s|\ is)\ the\ latest\ (?:news\ )?(?:on|about)
    )(?!\w)
    | \bwhat\ do(?:es)?\ (?:{_MINE}|(?:this|the)\ (?:page|article))?\s*say(?:\ about)?\b
    | \b(?:according\ to|in|from|on)\ {_MINE} | \b(?:this|the)\ (?:page|article|link)\b
    | \b(?:with|and\ cite(?:\ your)?)\ (?:sources|citations)\b""",
    re.I | re.X,
)


PRONOUN = re.compile(r"\b(?:(?:this|that|the) (?:bird|species|one)|its?|them|their)\b", re.IGNORECASE)
_RECALL = re.compile(
    r"\W*(?:(?:can you )?(?:remind|tell) me(?: of)? )?(?:"
    r"what (?:(?:did|have|had) )?(?:we|you|i) (?:already )?"
    r"(?:find|found|learn(?:ed|t)?|discover(?:ed)?|research(?:ed)?)"
    r"(?: out)?|(?:recall|what was|what were) (?:our|my|the) (?:earlier |past |previous )?(?:research|findings))"
    r"(?: (?:earlier|before|so far|last time))?(?: (?:about|on|regarding) (?P<topic>.+?))?"
    r"(?: (?:earlier|before|so far|last time|yesterday))?\W*",
    re.IGNORECASE,
)


def recalled_topic(text: str) -> str | None:
    """The X of "what did we find about X?", which may be empty; None for any other request."""
    if len(text) >= QUERY_CHARS:
        return None
    asked = _RECALL.fullmatch(" ".join(text.split()))
    if asked is None:
        return None
    return asked["topic"] or ""


@dataclass(frozen=True)
class Question:
    topic: str
    links: list[str]
    private: bool
    """Whether it asks about the user's documents alone, and so is kept from the search services."""
    files: list[str] = field(default_factory=list)
    """The documents that it is limited to."""


def parse_question(text: str, files: list[str] | None = None) -> Question:
    links = web_links(text)
    words = " ".join(LINK.sub(" ", text).split())
    topic = " ".join(_ORDERS.sub(" ", words[-10 * QUERY_CHARS :]).split()).strip(" ,:().")
    if re.fullmatch(rf"{_MINE}\W*", topic, re.I):  # As in "summarise my documents": they are the place, not the topic.
        topic = ""
    private = bool(re.search(rf"\b{_MINE}", words, re.I)) and not re.search(rf"\b{_WEB}", words, re.I)
    if files:
        return Question(shortened(topic), [], private=True, files=files)
    return Question(shortened(topic if topic or links else words), links, private)


def shortened(query: str) -> str:
    """A long request usually has its question at the start or at the end."""
    half = QUERY_CHARS // 2
    return query if len(query) <= QUERY_CHARS else f"{query[: half - 1]} {query[-half:]}"
