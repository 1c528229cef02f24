"""The panel's verdict as a task's result."""

from collections import Counter
from typing import Any

from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.consensus import Decision, Votes
from covey_core.blocks import Cell, Table
from covey_core.tasks import Result


def result_of(case: Case, votes: Votes, decision: Decision) -> Result:
    opinions = [(judge.name, opinion) for judge, opinion in zip(votes.panel.judges, votes.opinions, strict=True)]
    data: dict[str, Any] = {
        "verdict": decision.verdict,
        "consensus": decision.consensus,
        "reason": decision.reason,
        "feedback": "\n".join(f"{name}: {each.feedback}" for name, each in opinions if each.vote == "reject"),
        "judges": [{"name": name, **each.model_dump()} for name, each in opinions],
    }
    headline = decision.verdict.capitalize()
    if case.answers:
        data["winner"] = {"approved": 1, "rejected": 2}.get(decision.verdict)
        headline = f"Answer {data['winner']} is better" if data["winner"] else headline
    lines = []
    rows: list[list[Cell]] = []
    for name, each in sorted(opinions, key=lambda pair: ("reject", "approve", "abstain").index(pair[1].vote)):
        if case.answers:
            vote = ""
        elif each.score is None:
            vote = f" ({each.vote})"
        else:
            vote = f" ({each.vote}, {each.score:.2f})"
        lines.append(f"- {name}{vote}: {each.feedback}")
        rows.append([name, each.vote, None if each.score is None else round(each.score, 2), each.feedback])
    scorecard = Table(columns=["Judge", "Vote", "Score", "Feedback"], rows=rows, text="\n".join(lines))
    warnings = [f"The {name} judge abstained. {each.feedback}" for name, each in opinions if each.failed]
    warnings += [f"{name}: {each.set_aside}" for name, each in opinions if each.set_aside]
    return Result(
        text="\n".join([f"{headline}. {decision.reason}", "", *lines]),
        engine=votes.engine,
        data=data,
        blocks=[] if case.answers else [scorecard],
        warnings=warnings,
        unanswered="undecided" if data["verdict"] == "undecided" else None,
    )


def result_of_several(cases: list[Case], results: list[Result]) -> Result:
    """Several cards or answers pass only if each does. `data.cases` has each one's own verdict."""
    verdicts = Counter(each.data["verdict"] for each in results)
    verdict = next(each for each in ("rejected", "undecided", "approved") if each in verdicts)
    reason = f"Of {len(cases)}: {', '.join(f'{count} {each}' for each, count in verdicts.most_common())}."
    judged = [
        {"question": case.question, "answer": case.answer, **each.data}
        for case, each in zip(cases, results, strict=True)
    ]
    lines = [
        f"{number}. {each['question']} — {each['answer']}: {each['verdict']}. {each['feedback'] or each['reason']}"
        for number, each in enumerate(judged, 1)
    ]
    feedback = "\n".join(line for line, each in zip(lines, judged, strict=True) if each["verdict"] == "rejected")
    data = {"verdict": verdict, "consensus": None, "reason": reason, "feedback": feedback}
    return Result(
        text="\n".join([f"{verdict.capitalize()}. {reason}", "", *lines]),
        engine="model" if any(each.engine == "model" for each in results) else "direct",
        data={**data, "judges": [], "cases": judged},
        warnings=list(dict.fromkeys(warning for each in results for warning in each.warnings)),
        unanswered="undecided" if verdict == "undecided" else None,
    )
