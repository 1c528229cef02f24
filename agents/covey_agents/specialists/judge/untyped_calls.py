"""How a judge asks its model under a roster without `typed_calls`. Journals hold these prompts: never edit them."""

from typing import Any

from pydantic import ValidationError

from covey_agents.models.replies import json_objects
from covey_agents.specialists.judge.asking import Form, in_both_orders, material_of, messages_of, rejection, rubric_of
from covey_agents.specialists.judge.ballots import Ballot, Choice
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.opinion import Opinion
from covey_agents.specialists.judge.panel import Judge
from covey_agents.specialists.judge.planted import TOO_MANY, VERDICT_KEYS, planted_verdicts
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import ModelRequest

_VOTE_FORM = """Reply with one JSON object and nothing else:
{"feedback": "what is wrong and how to mend it, or why it passes", "sentences": ["each faulty sentence, quoted"],
 "score": a number from 0 (worst) to 1 (best), "vote": "approve" or "reject" or "abstain"}
Abstain if you cannot tell. If there is an "automatic_check", it is a program's finding, which you should weigh."""

_CHOICE_FORM = """There are two answers. Say which better meets your rubric; their order and length mean nothing.
Reply with one JSON object and nothing else:
{"feedback": "the difference that decides it, without naming the answers by position",
 "better": "first" or "second" or "neither"}"""


def ask_opinion(ctx: RunContext, brief: str, judge: Judge, case: Case, finding: str | None) -> Opinion:
    ballot = _ask(ctx, judge, f"{rubric_of(brief, judge)}\n{_VOTE_FORM}", material_of(case, finding), Ballot)
    if isinstance(ballot, Opinion):
        return ballot
    if ballot.vote == "abstain":
        return Opinion.abstain(ballot.feedback or "It cannot tell.")
    if ballot.score is None or (ballot.vote == "reject" and not ballot.feedback.strip()):
        return Opinion.abstain("Its model voted without a score or a reason.", failed=True)
    if ballot.vote == "approve":
        return Opinion.approve(ballot.feedback or "It found no fault.", ballot.score)
    return rejection(ballot, [each for each in ballot.sentences or [] if each.strip() and each in case.answer])


def ask_preference(ctx: RunContext, brief: str, judge: Judge, case: Case) -> Opinion:
    system = f"{rubric_of(brief, judge)}\n{_CHOICE_FORM}"
    return in_both_orders(ctx, case, lambda branch, material: _ask(branch, judge, system, material, Choice))


def _ask(ctx: RunContext, judge: Judge, system: str, material: dict[str, Any], form: type[Form]) -> Form | Opinion:
    """The model's reply in `form`, or else an abstention."""
    messages = messages_of(system, material)
    try:
        reply = ctx.model(ModelRequest(messages=messages, model=judge.model, temperature=judge.temperature))
    except TaskFailure as failure:
        if failure.code == "replay_diverged":
            raise
        return Opinion.abstain(f"Its model failed: {failure.message}", failed=True)
    planted = planted_verdicts(material)
    if planted is None:
        return Opinion.abstain(TOO_MANY, failed=True)
    replies = []
    for found in json_objects(reply.text, VERDICT_KEYS):
        try:
            if found not in planted:
                replies.append(form.model_validate(found))
        except ValidationError:
            continue
    if len(replies) != 1:
        return Opinion.abstain(f"Its model gave no single readable verdict: {reply.text[:120]!r}", failed=True)
    return replies[0]
