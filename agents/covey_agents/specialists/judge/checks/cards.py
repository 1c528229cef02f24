"""Checks on a record, such as a flashcard, and on its place among others."""

import re

from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.cancellation import checkpoint
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.opinion import Opinion

_FILLER = {"a", "an", "the", "is", "are", "was", "were", "of", "do", "does", "please"}
_TOKEN = re.compile(r"[-+*/=<>^%#×÷]|[^-+*/=<>^%#×÷\s.,;:!?'’\"“”()\[\]¿¡。？…]+")
_JOINS = re.compile(r"(?<=[^\W\d])(?:-(?=[^\W\d])|['’]s\b)")


def check_fields(case: Case) -> Opinion:
    if not case.required:
        return Opinion.abstain("No fields are required.")
    required = list(dict.fromkeys(case.required))
    values = {"question": case.question, "answer": case.answer, "sources": case.sources} | case.fields
    if missing := [name for name in required if _is_blank(values.get(name))]:
        return Opinion.reject(f"Fill in: {', '.join(missing)}.", 1 - len(missing) / len(required))
    if "front" in case.fields and case.question.split() == case.answer.split():
        return Opinion.reject("The back repeats the front. Put the answer there.")
    return Opinion.approve(f"It has {', '.join(required)}.")


def check_duplicates(case: Case) -> Opinion:
    """Reject only the same wording, since the cards of one deck often differ in a single word, number or accent."""
    if not case.others:
        return Opinion.abstain("There is nothing to compare it with.")
    front = case.question or case.answer
    wording = _wording(front)
    for other in case.others:
        if isinstance(other, str):
            is_repeat = _wording(other) == wording
        else:
            is_repeat = are_alike(other.front, front) and _wording(other.back) == _wording(case.answer)
        if is_repeat:
            twin = other if isinstance(other, str) else other.front
            return Opinion.reject(f'It repeats "{twin}". Drop it, or ask something else.')
    return Opinion.approve(f"It repeats none of the {len(case.others)} others.")


def are_alike(front: str, other: str) -> bool:
    """Whether two fronts may ask the same. Only their backs can settle it."""
    return _wording(prose.plain(front)) == _wording(prose.plain(other))


def _is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def _wording(text: str) -> list[str]:
    checkpoint()
    text = _JOINS.sub(" ", text.casefold())
    tokens = ["what" if token == "which" else token for token in _TOKEN.findall(text)]
    kept = [token for token in tokens if token not in _FILLER]
    if len(kept) > 1:
        return kept
    return tokens or [text.strip()]
