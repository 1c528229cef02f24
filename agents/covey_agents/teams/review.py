"""Drafts go to the reviewer, and come back to their author until one passes."""

from typing import Any

from covey_agents.agent import Agent
from covey_agents.output.blocks import run_with_blocks
from covey_agents.teams.delegation import why_unanswered
from covey_core.context import RunContext
from covey_core.errors import TaskFailure, ToolError
from covey_core.storable import to_json
from covey_core.tasks import Request, Result, Review, Reviewed, Revision

_LONGEST_SOURCE = 16_000
_RANKS = {"approved": 2, "undecided": 1, "rejected": 0}


def reviewed(ctx: RunContext, agent: Agent, review: Review) -> Result:
    """The best draft, with its verdict. No draft is streamed: the reader would see the rejected ones."""
    request = ctx.request.model_copy(update={"stream": False})
    judged: list[tuple[Result, Reviewed]] = []
    problems = []
    effects_before = ctx.effects()
    for number in range(1, review.rounds + 1):
        try:
            draft = run_with_blocks(ctx.asked(request), agent)
        except TaskFailure as failure:
            if not judged or len(ctx.effects()) > len(effects_before):
                raise
            problems.append(f"The revision failed: {failure.message}")
            break
        if any(draft.text == earlier.text for earlier, _ in judged):
            break  # An author without a model has only the one answer.
        read = [result for _, result in ctx.tool_results()] if ctx.engine == "model" else []
        verdict = judge(ctx, case_of(request, draft, read) | review.model_dump(exclude={"rounds"}), number)
        ctx.progress(f"Round {number}: {verdict.verdict}", type="review", round=number, **verdict.model_dump())
        judged.append((draft, verdict))
        if verdict.verdict != "rejected":
            break
        done = ctx.effects()[len(effects_before) :]
        if done:
            problems.append(f"It was not revised, since that could run {', '.join(dict.fromkeys(done))} again.")
            break
        request = request.model_copy(update={"revision": Revision(draft=draft.text, feedback=verdict.feedback)})

    best, verdict = max(reversed(judged), key=lambda pair: _rank(pair[1]))  # The later of two equals.
    outcome = "Passed review" if verdict.passed else "Did not pass review"
    ctx.progress(outcome, type="reviewed", passed=verdict.passed, first_verdict=judged[0][1].verdict)
    if not verdict.passed:
        problems.append(f"This answer did not pass review ({verdict.verdict}). {verdict.feedback}".strip())
    changes = {"review": verdict.model_copy(update={"rounds": len(judged)}), "warnings": best.warnings + problems}
    return best.model_copy(update=changes)


def _rank(verdict: Reviewed) -> tuple[int, float]:
    return _RANKS.get(verdict.verdict, 0), verdict.consensus or 0


def case_of(request: Request, answer: Result, tool_results: list[Any]) -> dict[str, Any]:
    """An answer as the reviewer's context. Its sources are all that its author was given or read."""
    given = request.context.get("sources") or []
    if not isinstance(given, list):
        given = [given]
    sources = [*given, *tool_results, *(citation.quote for citation in answer.citations)]
    texts = [(each if isinstance(each, str) else to_json(each))[:_LONGEST_SOURCE] for each in sources]
    return {"question": request.text, "answer": answer.text, "sources": list(dict.fromkeys(texts))}


def judge(ctx: RunContext, case: dict[str, Any], round: int = 1) -> Reviewed:
    """Ask the reviewer for a verdict on a case. A review that cannot be had is `undecided`, never a pass."""
    try:
        reviewer = next(iter(ctx.specialists(role="reviewer")), None)
        if reviewer is None:
            raise ToolError("There is no reviewer in this fleet, or none that this key may use.")
        ended = ctx.child(reviewer, "Review this answer.", context=case)
        if ended.result is None:
            raise ToolError(why_unanswered(ended))
    except ToolError as error:
        return Reviewed(passed=False, verdict="undecided", feedback=error.message, rounds=round)
    data = ended.result.data if isinstance(ended.result.data, dict) else {}
    verdict = str(data.get("verdict", "undecided"))
    feedback = data.get("feedback") or ""
    if not feedback and verdict != "approved":
        feedback = data.get("reason") or ended.result.text
    return Reviewed(
        passed=verdict == "approved", verdict=verdict, consensus=data.get("consensus"), feedback=feedback, rounds=round
    )
