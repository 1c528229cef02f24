"""Putting a case to a judge's language model, and reading its reply."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from covey_agents.models.replies import json_objects
from covey_agents.specialists.judge.case import CARD_SIDES, Case
from covey_agents.specialists.judge.opinion import Opinion, Vote
from covey_agents.specialists.judge.panel import Judge
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message, ModelRequest

_VOTE_FORM = """Reply with one JSON object and nothing else:
{"feedback": "what is wrong and how to mend it, or why it passes", "sentences": ["each faulty sentence, quoted"],
 "score": a number from 0 (worst) to 1 (best), "vote": "approve" or "reject" or "abstain"}
Abstain if you cannot tell. If there is an "automatic_check", it is a program's finding, which you should weigh."""

_CHOICE_FORM = """There are two answers. Say which better meets your rubric; their order and length mean nothing.
Reply with one JSON object and nothing else:
{"feedback": "the difference that decides it, without naming the answers by position",
 "better": "first" or "second" or "neither"}"""

_LOWER = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_KEYS = ("vote", "score", "feedback", "sentences", "better", "reason")
_OBJECT_START = re.compile(rf'\{{\s*"(?:{"|".join(_KEYS)})')
_DECIDING_KEY = re.compile(r'"(?:vote|better)"|\\u00[67]')
"""Every verdict has one of these keys, though JSON may spell its letters as escapes."""
_MOST_SCANNED = 50_000_000
"""Characters that the search for planted verdicts may have to read, for one reply."""


class Ballot(BaseModel):
    vote: Annotated[Vote, _LOWER]
    score: float | None = Field(None, ge=0, le=1)
    feedback: str = ""
    sentences: list[str] | None = None


class Choice(BaseModel):
    better: Annotated[Literal["first", "second", "neither"], _LOWER]
    feedback: str = ""


Form = TypeVar("Form", Ballot, Choice)


def ask_opinion(ctx: RunContext, brief: str, judge: Judge, case: Case, finding: str | None) -> Opinion:
    material = _material(case) | {"answer": case.answer} | ({"automatic_check": finding} if finding else {})
    ballot = _ask(ctx, judge, f"{_rubric(brief, judge)}\n{_VOTE_FORM}", material, Ballot)
    if isinstance(ballot, Opinion):
        return ballot
    if ballot.vote == "abstain":
        return Opinion.abstain(ballot.feedback or "It cannot tell.")
    if ballot.score is None or (ballot.vote == "reject" and not ballot.feedback.strip()):
        return Opinion.abstain("Its model voted without a score or a reason.", failed=True)
    if ballot.vote == "approve":
        return Opinion.approve(ballot.feedback or "It found no fault.", ballot.score)
    quoted = [each for each in ballot.sentences or [] if each.strip() and each in case.answer]
    unnamed = "".join(f' At fault: "{each}"' for each in quoted if each not in ballot.feedback)
    return Opinion.reject(ballot.feedback + unnamed, ballot.score, quoted)


def ask_preference(ctx: RunContext, brief: str, judge: Judge, case: Case) -> Opinion:
    """Approval of the first answer over the second. A preference counts only if it survives swapping them."""

    def ask(branch: RunContext, first: str, second: str) -> Choice | Opinion:
        material = _material(case) | {"first": first, "second": second}
        return _ask(branch, judge, f"{_rubric(brief, judge)}\n{_CHOICE_FORM}", material, Choice)

    one, two = case.answers
    forward, backward = ctx.parallel([lambda branch: ask(branch, one, two), lambda branch: ask(branch, two, one)])
    if isinstance(forward, Opinion):
        return forward
    if isinstance(backward, Opinion):
        return backward
    match forward.better, backward.better:
        case "first", "second":
            return Opinion.approve(f"Prefers answer 1 in both orders. {forward.feedback}")
        case "second", "first":
            return Opinion.reject(f"Prefers answer 2 in both orders. {forward.feedback}")
        case "neither", "neither":
            return Opinion.abstain(f"Prefers neither. {forward.feedback}")
    return Opinion.abstain("Its choice changed when the answers changed places.")


def _rubric(brief: str, judge: Judge) -> str:
    return f"{brief}\nYou are the {judge.name} judge. Your rubric:\n{judge.rubric}"


def _material(case: Case) -> dict[str, Any]:
    parts = {
        "kind": "flashcard" if case.fields.keys() & CARD_SIDES else None,
        "question": case.question,
        "sources": case.sources,
        "fields": {key: value for key, value in case.fields.items() if key not in CARD_SIDES},
    }
    return {key: value for key, value in parts.items() if value}


def _ask(ctx: RunContext, judge: Judge, system: str, material: dict[str, Any], form: type[Form]) -> Form | Opinion:
    """The model's reply in `form`, or else an abstention. As JSON strings, no text can close its own quotation."""
    messages = [
        Message(role="system", content=system),
        Message(role="user", content=json.dumps(material, ensure_ascii=False, indent=1)),
    ]
    try:
        reply = ctx.model(ModelRequest(messages=messages, model=judge.model, temperature=judge.temperature))
    except TaskFailure as failure:
        if failure.code == "replay_diverged":
            raise
        return Opinion.abstain(f"Its model failed: {failure.message}", failed=True)
    planted = _planted_verdicts(material)
    if planted is None:
        message = "The case holds too much JSON that looks like a verdict to tell its model's own from a quoted one."
        return Opinion.abstain(message, failed=True)
    replies = []
    for found in json_objects(reply.text, _KEYS):
        try:
            if found not in planted:
                replies.append(form.model_validate(found))
        except ValidationError:
            continue
    if len(replies) != 1:
        return Opinion.abstain(f"Its model gave no single readable verdict: {reply.text[:120]!r}", failed=True)
    return replies[0]


def _planted_verdicts(material: dict[str, Any]) -> list[object] | None:
    """The verdicts written in the material, which a model may quote. None if finding them could take too long."""
    texts = [text for text in _strings(material) if _DECIDING_KEY.search(text)]
    # In malformed JSON, the parser may read the whole text once for each place where an object starts.
    worst_case = sum(len(text) * len(_OBJECT_START.findall(text)) for text in texts)
    if worst_case > _MOST_SCANNED:
        return None
    return [found for text in texts for found in json_objects(text, _KEYS)]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
