"""How a batch's rows have turned out, and what a sample says of the whole file."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from covey_agents.engines import choose_model
from covey_core.api.batches import BATCH_SHARE, BatchOptions, BatchSummary, Projection
from covey_core.settings import ModelProfile
from covey_core.tasks import Error, Task
from covey_router.batches import results
from covey_router.batches.repeats import REUSED
from covey_router.batches.sheet import Column, columns_by_specialist
from covey_router.service import Service
from covey_store.admin import fleet
from covey_store.batches.batches import StoredBatch
from covey_store.database import Store


def summarise(service: Service, batch: StoredBatch) -> BatchSummary:
    columns = columns_by_specialist(service.store, batch)
    adds_columns = BatchOptions(**batch.options).adds_columns
    summary = BatchSummary(total=batch.total or 0)
    causes: Counter[str] = Counter()
    empty: Counter[str] = Counter()
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    seen: set[str] = set()
    sampled = []
    for task in _tasks(service.store, batch):
        if cause := _why_unanswered(task, columns):
            causes[cause] += 1
        if batch.sample and isinstance(task, Task) and task.started_at and task.state in ("succeeded", "failed"):
            sampled.append(task)
        if not isinstance(task, Task) or task.result is None:
            continue
        summary.repeated += task.id in seen
        summary.reused += task.id not in seen and task.route.method == REUSED
        summary.with_notes += bool(task.result.warnings)
        seen.add(task.id)
        own = columns.get(task.specialist, {})
        for name, column in own.items():
            if column.kind == "tally" and (value := column.value_in(task.result)) is not None:
                tallies[name][str(value)] += 1
        if adds_columns and not cause:
            empty.update(name for name, column in own.items() if column.value_in(task.result) is None)
    summary.answered = summary.total - causes.total()
    summary.unanswered = dict(causes.most_common())
    summary.empty_cells = dict(empty.most_common())
    summary.tallies = {name: dict(counts.most_common()) for name, counts in tallies.items()}
    if batch.sample and any(task.result for task in sampled):
        summary.projection = _project(service, batch.sample, sampled)
    return summary


def _tasks(store: Store, batch: StoredBatch) -> Iterator[Task | Error | None]:
    total = batch.total or 0
    for start in range(0, total, results.PAGE):
        page = results.tasks_after(store, batch.id, start, results.PAGE)
        yield from map(page.get, range(start + 1, min(start + results.PAGE, total) + 1))


def _why_unanswered(task: Task | Error | None, columns: dict[str, dict[str, Column]]) -> str | None:
    if task is None:
        return "not run"
    if isinstance(task, Error):
        return "unreadable"
    if task.result is None:
        return task.error.code if task.error and task.state == "failed" else task.state.value
    own = columns.get(task.specialist, {}).values()
    is_blank = own and all(column.value_in(task.result) in (None, "") for column in own)
    return task.result.unanswered or ("every column empty" if is_blank else None)


def _project(service: Service, whole: dict[str, Any], ran: list[Task]) -> Projection:
    """Scale a sample's means up to all the file's requests. A row that failed was paid for too."""
    requests = whole["requests"]
    spans = [(task.started_at or task.created_at, task.finished_at or task.created_at) for task in ran]
    quickest = min(end - start for start, end in spans).total_seconds()
    elapsed = (max(end for _, end in spans) - min(start for start, _ in spans)).total_seconds()
    tokens = requests * statistics.fmean(task.usage.input_tokens + task.usage.output_tokens for task in ran)
    calls = requests * statistics.fmean(task.usage.model_calls for task in ran)
    costs = [task.usage.cost for task in ran if task.usage.cost is not None]

    workers = service.store.read(fleet.live_workers)
    slots = sum(worker.slots for worker in workers if ran[0].queue in worker.queues) or service.settings.slots
    limits = _limits(service, ran[0].specialist) if calls else ModelProfile()
    at_once = max(1, min(int(BATCH_SHARE * slots), limits.concurrent_calls or slots, requests))
    least = requests * quickest / at_once
    for used, a_minute in ((calls, limits.requests_per_minute), (tokens, limits.tokens_per_minute)):
        least = max(least, 60 * used / a_minute if a_minute else 0)
    return Projection(
        rows=whole["rows"],
        requests=requests,
        tokens=round(tokens),
        cost=requests * statistics.fmean(costs) if len(costs) == len(ran) else None,
        least_seconds=least,
        most_seconds=max(least, requests * elapsed / len(ran)),
    )


def _limits(service: Service, specialist: str) -> ModelProfile:
    agent = service.snapshot.roster.agents.get(specialist)
    model = choose_model(None, agent, service.settings) if agent else None
    return service.settings.models.get(model or "", ModelProfile())
