"""An evaluation's figures, as JSON and for a person."""

import statistics
from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel

from covey import output
from covey.evaluation.running import Outcome
from covey_core.events import money


class CaseReport(BaseModel):
    line: int
    id: str | None
    input: str
    right: bool
    reasons: list[str]
    answer: str | None
    specialist: str | None
    task_id: str | None


class Report(BaseModel):
    """One run of the file. `cost` is in US dollars, and None if any price is unknown."""

    name: str
    total: int
    right: int
    accuracy: float
    errors: int
    """How many of the failures have no answer at all."""
    engines: dict[str, int]
    """How many answers are in the words of each engine."""
    input_tokens: int
    output_tokens: int
    tokens: int
    cost: float | None
    seconds: float
    median_seconds: float | None
    failures: list[CaseReport]
    cases: list[CaseReport]


def summarise(name: str, outcomes: Sequence[Outcome], seconds: float) -> Report:
    cases = [_case_report(each) for each in sorted(outcomes, key=lambda each: each.case.line)]
    failures = [case for case in cases if not case.right]
    tasks = [each.task for each in outcomes if each.task]
    costs = [task.usage.cost for task in tasks]
    taken = [
        (task.finished_at - task.started_at).total_seconds() for task in tasks if task.finished_at and task.started_at
    ]
    input_tokens = sum(task.usage.input_tokens for task in tasks)
    output_tokens = sum(task.usage.output_tokens for task in tasks)
    right = len(cases) - len(failures)
    return Report(
        name=name,
        total=len(cases),
        right=right,
        accuracy=right / len(cases),
        errors=sum(case.answer is None for case in cases),
        engines=Counter(task.result.engine for task in tasks if task.result),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        tokens=input_tokens + output_tokens,
        cost=None if None in costs else sum(filter(None, costs)),
        seconds=round(seconds, 2),
        median_seconds=round(statistics.median(taken), 2) if taken else None,
        failures=failures,
        cases=cases,
    )


def changes(first: Report, second: Report) -> dict[str, list[int]]:
    """The lines that only the second run has right (`fixed`), and that only the first has (`broken`)."""
    pairs = list(zip(first.cases, second.cases, strict=True))
    return {
        "fixed": [after.line for before, after in pairs if after.right and not before.right],
        "broken": [after.line for before, after in pairs if before.right and not after.right],
    }


def show(reports: Sequence[Report]) -> None:
    """Print each run's failures, and then the runs' figures side by side."""
    for report in reports:
        if report.failures:
            output.show(f"Failures of {report.name}:")
        for failure in report.failures:
            _show_failure(failure)
    output.print_table(["Run", "Right", "Tokens in", "Tokens out", "Cost", "Time", "Answered by"], map(_row, reports))
    if len(reports) == 2:
        for change, lines in changes(*reports).items():
            output.show(f"Lines {change} by {reports[1].name}: {', '.join(map(str, lines)) or 'none'}")


def _case_report(outcome: Outcome) -> CaseReport:
    case, task = outcome.case, outcome.task
    return CaseReport(
        line=case.line,
        id=case.id,
        input=case.text,
        right=not outcome.faults,
        reasons=outcome.faults,
        answer=task.result.text if task and task.result else None,
        specialist=task.specialist if task else None,
        task_id=task.id if task else None,
    )


def _show_failure(failure: CaseReport) -> None:
    label = f"Line {failure.line} ({failure.id})" if failure.id else f"Line {failure.line}"
    output.show(f"{label}: {_one_line(failure.input)}")
    for reason in failure.reasons:
        output.show(f"  {reason}")
    if failure.answer is not None:
        output.show(f"  {failure.specialist} said: {_one_line(failure.answer)}")
    output.show(f"  covey trace {failure.task_id}\n" if failure.task_id else "")


def _row(report: Report) -> list[str]:
    return [
        report.name,
        f"{report.right:,} of {report.total:,} ({report.accuracy:.1%})",
        f"{report.input_tokens:,}",
        f"{report.output_tokens:,}",
        money(report.cost),
        f"{report.seconds:,.1f} s",
        ", ".join(f"{engine} {count:,}" for engine, count in report.engines.items()),
    ]


def _one_line(text: str, width: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[:width]}..."
