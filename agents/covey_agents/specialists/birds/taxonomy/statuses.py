"""Red List categories as a question words them."""

import re

from covey_agents.specialists.birds.checklist.species import CATEGORIES, THREATENED
from covey_core.errors import ToolError

# Longest first, so that "critically endangered" is never read as "endangered".
STATUSES: dict[str, tuple[str, ...]] = {
    "critically endangered": ("CR",),
    "extinct in the wild": ("EW",),
    "possibly extinct": ("CR (PE)", "CR (PEW)"),
    "near threatened": ("NT",),
    "not threatened": ("LC", "NT"),
    "not endangered": ("LC", "NT", "VU"),
    "data deficient": ("DD",),
    "least concern": ("LC",),
    "not evaluated": ("NE",),
    "endangered": ("EN",),
    "threatened": THREATENED,
    "vulnerable": ("VU",),
    "extinct": ("EX",),
}
RISK = ("LC", "NT", "VU", "EN", "CR", "EW", "EX")
"""The categories that can be compared, from the safest."""

_OTHER_WORDS = {
    "threatened with extinction": "threatened",
    "at risk of extinction": "threatened",
    "in danger of extinction": "threatened",
    "at risk": "threatened",
    "under threat": "threatened",
    "died out": "extinct",
    "critical": "critically endangered",
    "unassessed": "not evaluated",
    "living": "not extinct",
    "extant": "not extinct",
    "alive": "not extinct",
    "surviving": "not extinct",
}
_WORDS = [*_OTHER_WORDS, *(words for words in STATUSES if words not in ("not threatened", "not endangered"))]
_ONE = "|".join(words.replace(" ", r"[\s-]+") for words in sorted(_WORDS, key=len, reverse=True))
STATUS = re.compile(rf"\b(?:{_ONE}|{'|'.join(CATEGORIES)})\b(?!(?<=living)\s+(?:in|on|at|near|relative))")
"""For a text in lower case, whose codes have kept their capitals."""


def status_of(words: str) -> str:
    """What `STATUS` found, as `codes_of` takes it."""
    words = re.sub(r"[\s-]+", " ", words)
    return _OTHER_WORDS.get(words, words)


def combined(stated: list[str], denied: list[str]) -> list[str]:
    """The statuses that a species may have if it has one of those `stated`, and none of those `denied`."""
    denied = denied + [status.removeprefix("not ") for status in stated if status == "not extinct"]
    stated = [status for status in stated if status != "not extinct"]
    if not denied:
        return list(dict.fromkeys(stated))
    if not stated and len(denied) == 1:
        return [f"not {denied[0]}"]
    return narrowed(stated or list(CATEGORIES), *([f"not {status}"] for status in denied))


def narrowed(statuses: list[str], *others: list[str]) -> list[str]:
    """The codes that all the lists allow, or "none" if there are none."""
    codes = [code for status in statuses for code in codes_of(status)]
    for other in others:
        allowed = {code for status in other for code in codes_of(status)}
        codes = [code for code in codes if code in allowed or code[:2] in allowed]
    return list(dict.fromkeys(codes)) or ["none"]


def codes_of(status: str) -> tuple[str, ...]:
    """The Red List codes that a status covers, whether it is a code, words, or "not" and either."""
    words = re.sub(r"[\s_-]+", " ", status.strip().lower())
    if words == "none":
        return ()
    if words.upper() in (*CATEGORIES, *STATUSES["possibly extinct"]):
        return (words.upper(),)
    if words not in STATUSES and words.startswith("not "):
        return tuple(code for code in CATEGORIES if code not in codes_of(words.removeprefix("not ")))
    if words not in STATUSES:
        choices = ", ".join([*CATEGORIES, "threatened", "possibly extinct"])
        raise ToolError(f"{status[:80]} is no Red List category. Use one of: {choices}.", code="bad_arguments")
    return STATUSES[words]


def is_rated(iucn: str, statuses: list[str]) -> bool | None:
    """Whether one bird has any of the statuses. None if nobody has rated it, unless that is what is asked."""
    codes = {code for status in statuses for code in codes_of(status)}
    if iucn in ("NE", "DD") and not codes & {"NE", "DD"} and codes != {"EX"}:
        return None
    # In ordinary speech a Critically Endangered bird is "endangered".
    return bool({iucn, iucn[:2]} & codes) or (iucn[:2] == "CR" and "endangered" in statuses)
