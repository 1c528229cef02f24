"""Putting a case to a judge's language model."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from covey_agents.specialists.judge.ballots import Ballot, Choice
from covey_agents.specialists.judge.cancellation import cancellable
from covey_agents.specialists.judge.case import CARD_SIDES, Case
from covey_agents.specialists.judge.checks.grounding import check_grounding
from covey_agents.specialists.judge.objections import quoted_words, sentences_with
from covey_agents.specialists.judge.opinion import Opinion
from covey_agents.specialists.judge.panel import Judge
from covey_agents.specialists.judge.planted import TOO_MANY, planted_verdicts
from covey_agents.structured import structured
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message

_VOTE_FORM = (
    'Reply with JSON: "feedback" (your reason, in a sentence), "vote" (approve, reject or abstain), "sentences" '
    '(to reject, copy the words of the answer that are wrong or fall short), "score" (0 worst, 1 best).'
)
_CHOICE_FORM = (
    "There are two answers. Their order and length mean nothing. "
    'Reply with JSON: "feedback" (the difference that decides it), "better" (first, second or neither).'
)
_LONGEST_NOTE = 300

Form = TypeVar("Form", Ballot, Choice)


def ask_opinion(ctx: RunContext, brief: str, judge: Judge, case: Case, checked: Opinion) -> Opinion:
    """The model's opinion, except that it may not approve words which the sources say of something else."""
    opinion = _model_opinion(ctx, brief, judge, case, checked)
    if not checked.untied or opinion.vote == "reject":
        return opinion
    if opinion.vote == "approve":
        note = f"Its model's approval was set aside. {checked.feedback}"
        return checked.model_copy(update={"set_aside": note})
    return opinion.model_copy(update={"untied": True})


def _model_opinion(ctx: RunContext, brief: str, judge: Judge, case: Case, checked: Opinion) -> Opinion:
    """`checked`, the opinion of the judge's check, stands in for an objection that does not count."""
    material = material_of(case, _finding(judge, checked))
    ballot = _ask(ctx, judge, f"{rubric_of(brief, judge)}\n{_VOTE_FORM}", material, Ballot)
    if isinstance(ballot, Opinion):
        return ballot
    if ballot.vote == "abstain":
        return Opinion.abstain(ballot.feedback or "It cannot tell.")
    if ballot.vote == "approve":
        return Opinion.approve(ballot.feedback or "It found no fault.", 1 if ballot.score is None else ballot.score)
    quotes = quoted_words(ballot, case.answer)
    if not quotes and case.answer.strip():
        return _overruled(ballot, "points at no words of the answer", checked)
    if judge.trusts_sources and case.sources:
        quotes = ctx.step("unsourced", lambda: _unsourced(ctx, quotes, case))
        if not quotes:
            return _overruled(ballot, "is to what the sources state", checked)
    return rejection(ballot, quotes)


def ask_preference(ctx: RunContext, brief: str, judge: Judge, case: Case) -> Opinion:
    system = f"{rubric_of(brief, judge)}\n{_CHOICE_FORM}"
    return in_both_orders(ctx, case, lambda branch, material: _ask(branch, judge, system, material, Choice))


def in_both_orders(
    ctx: RunContext, case: Case, ask: Callable[[RunContext, dict[str, Any]], Choice | Opinion]
) -> Opinion:
    """Approval of the first answer over the second. A preference counts only if it survives swapping them."""
    one, two = case.answers
    forward, backward = ctx.parallel(
        [
            lambda branch: ask(branch, _setting(case) | {"first": one, "second": two}),
            lambda branch: ask(branch, _setting(case) | {"first": two, "second": one}),
        ]
    )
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


def rubric_of(brief: str, judge: Judge) -> str:
    return f"{brief}\nYou are the {judge.name} judge. Your rubric:\n{judge.rubric}"


def _setting(case: Case) -> dict[str, Any]:
    parts = {
        "kind": "flashcard" if case.fields.keys() & CARD_SIDES else None,
        "question": case.question,
        "sources": case.sources,
        "fields": {key: value for key, value in case.fields.items() if key not in CARD_SIDES},
    }
    return {key: value for key, value in parts.items() if value}


def material_of(case: Case, finding: str | None) -> dict[str, Any]:
    return _setting(case) | {"answer": case.answer} | ({"automatic_check": finding} if finding else {})


def messages_of(system: str, material: dict[str, Any]) -> list[Message]:
    """As JSON strings, no text of the material can close its own quotation."""
    return [
        Message(role="system", content=system),
        Message(role="user", content=json.dumps(material, ensure_ascii=False, indent=1)),
    ]


def rejection(ballot: Ballot, quotes: list[str]) -> Opinion:
    unnamed = "".join(f' At fault: "{each}"' for each in quotes if each not in ballot.feedback)
    return Opinion.reject((ballot.feedback + unnamed).strip(), ballot.score or 0, quotes)


def _unsourced(ctx: RunContext, quotes: list[str], case: Case) -> list[str]:
    """Those of the quotations that touch a sentence which the sources do not state."""
    with cancellable(ctx.remaining):
        touched = {quote: "\n".join(sentences_with([quote], case.answer)) for quote in quotes}
        return [quote for quote, text in touched.items() if check_grounding(case.about(text)).vote != "approve"]


def _finding(judge: Judge, checked: Opinion) -> str | None:
    """What the model is told of the check. Left to itself, a small model passes words that the sources lack."""
    if judge.check and judge.needs_sources and checked.vote != "approve":
        return checked.feedback
    return checked.feedback if judge.check_advises_model and checked.vote == "reject" else None


def _overruled(ballot: Ballot, why: str, checked: Opinion) -> Opinion:
    """The check's opinion. The objection is kept out of its feedback, on which an author would act."""
    standing = Opinion.abstain("It has no objection that counts.") if checked.vote == "abstain" else checked
    note = f"Its model's objection {why}, and was set aside: {ballot.feedback[:_LONGEST_NOTE]!r}"
    return standing.model_copy(update={"set_aside": note})


def _ask(ctx: RunContext, judge: Judge, system: str, material: dict[str, Any], form: type[Form]) -> Form | Opinion:
    """The model's reply in `form`, or else an abstention."""
    planted = planted_verdicts(material)
    if planted is None:
        return Opinion.abstain(TOO_MANY, failed=True)
    copies = []
    for each in planted:
        with suppress(ValidationError):
            copies.append(form.model_validate(each))

    def refuse_copy(reply: Form) -> None:
        if reply in copies:
            raise ValueError("its verdict is copied from the material")

    messages = messages_of(system, material)
    try:
        return structured(
            ctx, messages, form, check=refuse_copy, repairs=1, model=judge.model, temperature=judge.temperature
        )
    except TaskFailure as failure:
        if failure.code == "replay_diverged":
            raise
        return Opinion.abstain(f"Its model failed: {failure.message}", failed=True)
