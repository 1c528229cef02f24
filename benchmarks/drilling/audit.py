"""What happened in a drill, counted in SQL and at the model."""

from collections import Counter, defaultdict
from itertools import pairwise

import sqlalchemy as sa

from benchmarks.drilling.workload import right_answer
from covey_store.tables.tasks import events, task_inputs, tasks


def audit(fleet, model, accepted):
    """`accepted` has the request's text for each task id that the router gave."""
    stored = {row.id: row for row in fleet.read(sa.select(tasks, task_inputs.c.summary).join(task_inputs))}
    traces = defaultdict(list)
    for event in fleet.read(sa.select(events).order_by(events.c.task_id, events.c.seq)):
        traces[event.task_id].append(event)
    types = [Counter(event.type for event in trace) for trace in traces.values()]
    answers = {row.id: row.result["text"] for row in stored.values() if row.result}
    return {
        "tasks": len(accepted),
        "child tasks": sum(row.parent_id is not None for row in stored.values()),
        "tasks lost": sum(id not in stored or stored[id].finished_at is None for id in accepted),
        "tasks without their right answer": sum(answers.get(id) != right_answer(text) for id, text in accepted.items()),
        "requests stored twice": len(stored) - len({row.summary for row in stored.values()}),
        "tasks with two results": sum(each["finished"] > 1 + each["retried"] for each in types),
        **_count_calls(stored, traces, model.calls, fleet.thawed),
        "leases expired": sum(each["lease_expired"] for each in types),
        "longest recovery, s": round(max(gap for trace in traces.values() for gap in _waits_for_a_worker(trace)), 1),
    }


def _count_calls(stored, traces, calls, thawed):
    """Sort the calls that the model answered by whether they came before their step's commit, or after it."""
    repeated, cut, late = 0, 0, 0
    for task_id, trace in traces.items():
        steps = [event for event in trace if event.type == "model_call" and "value" in event.outcome]
        for step, event in enumerate(steps):
            made = calls[stored[task_id].summary, step]
            after = [(at, worker) for at, worker in made if at > event.at]
            on_thawing = sum(_was_thawing(worker, at, thawed) for at, worker in after)
            repeated += len(after) - on_thawing
            late += on_thawing
            cut += len(made) - len(after) - 1
    return {
        "finished steps repeated": repeated,
        "calls cut in flight": cut,
        "calls sent by a worker as it thawed": late,
    }


def _was_thawing(worker, at, thawed):
    return any(worker == name and 0 <= at - then < 1 for then, name in thawed)


def _waits_for_a_worker(trace):
    worked = [event for event in trace if event.type != "lease_expired"]
    for before, after in pairwise(worked):
        if after.type == "claimed" and before.type != "waiting":
            yield after.at - before.at
