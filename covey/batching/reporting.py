"""Saying in the terminal how a batch went."""

from collections.abc import Iterable, Mapping

from covey import output
from covey.client import Client
from covey.client.batches import BatchRow
from covey_core.api.batches import Batch, BatchSummary, Projection
from covey_core.events import money
from covey_core.questions import as_text

_FAILURES_SHOWN = 5
_UNITS = ((86_400, "days"), (3600, "hours"), (60, "minutes"))


def headline(batch: Batch, summary: BatchSummary | None = None) -> str:
    """Only the summary knows whether a row that ran has an answer."""
    counts = batch.request_counts
    parts = [f"{counts.completed:,} of {counts.total:,} rows done"]
    if summary:
        parts = [f"{summary.answered:,} of {counts.total:,} rows answered"]
    parts += [
        f"{count:,} {name}" for name, count in (("failed", counts.failed), ("cancelled", counts.cancelled)) if count
    ]
    return f"{batch.id} is {batch.status.replace('_', ' ')}: {', '.join(parts)}, {money(batch.usage.cost)}."


def report(client: Client, batch: Batch, summary: BatchSummary) -> None:
    """Say what was not answered and why, with the first failures."""
    output.tell(headline(batch, summary))
    if summary.unanswered:
        output.tell(f"{summary.total - summary.answered:,} not answered: {_counted(summary.unanswered)}.")
    report_failures(client, batch)
    for heading, counts in summary.tallies.items():
        output.tell(f"By {heading}: {_counted(counts)}.")
    if summary.empty_cells:
        output.tell(f"Left empty in answered rows: {_counted(summary.empty_cells)}.")
    if summary.with_notes:
        output.tell(f"Rows with notes to read: {summary.with_notes:,}.")
    if summary.repeated:
        output.tell(f"Rows that repeat an earlier one, and cost nothing: {summary.repeated:,}.")
    if summary.reused:
        output.tell(f"Rows reused from an earlier batch: {summary.reused:,}. --no-reuse asks again.")
    if summary.projection:
        output.tell(_projected(summary.projection))


def report_failures(client: Client, batch: Batch) -> None:
    for error in batch.errors.data if batch.errors else ():
        output.tell(f"Line {error.line}: {error.message}" if error.line else error.message)
    if batch.request_counts.failed:
        _show_failures(client, batch)


def show_rows(rows: Iterable[BatchRow]) -> None:
    """Print each row's request, and under it its values or its answer, with its notes."""
    for row in rows:
        if row.task is None:
            continue
        result, error = row.task.result, row.task.error
        lines = [f"Row {row.custom_id}: {_in_brief(row.task.summary)}"]
        if result and isinstance(result.output, dict):
            lines += [f"{name}: {'' if value is None else as_text(value)}" for name, value in result.output.items()]
        elif result:
            lines.append(_in_brief(result.text))
        lines += [f"Note: {warning}" for warning in (result.warnings if result else ())]
        lines += [f"Failed: {error.message}"] if error else []
        output.show("\n  ".join(lines))


def _show_failures(client: Client, batch: Batch) -> None:
    asked = {"batch_id": batch.id, "state": "failed", "limit": _FAILURES_SHOWN}
    failed = client.request("GET", "/v1/tasks", params=asked).json()["tasks"]
    for task in reversed(failed):
        output.tell(f"- {task['error']['message']}" + (f" ({task['summary'][:60]})" if task["started_at"] else ""))
    more = batch.request_counts.failed - len(failed)
    if more > 0:
        output.tell(f"- and {more:,} more, which the results name")
    if any(task["started_at"] for task in failed):
        force = " --force" if any("--force" in note for note in batch.notes) else ""
        output.tell(f"To run the failed rows again: covey batch retry {batch.id}{force}")


def _projected(whole: Projection) -> str:
    least, most = _duration(whole.least_seconds), _duration(whole.most_seconds)
    time = least if least == most else f"{least} to {most}"
    return (
        f"Projected for all {whole.rows:,} rows ({whole.requests:,} to pay for): about {whole.tokens:,} tokens, "
        f"{money(whole.cost)}, and a time of {time}. To run them, leave out --sample."
    )


def _duration(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= 2 * size), (1, "seconds"))
    return f"{max(2, round(seconds / size)):,} {unit}"


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _in_brief(text: str) -> str:
    return " ".join(text.split())[:200]
