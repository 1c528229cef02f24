"""What a batch would do: how its rows would route, on which engine, and roughly at what cost."""

import math
from collections import defaultdict
from itertools import islice

from covey_agents.engines import choose_engine, choose_model
from covey_agents.estimates import likely_cost
from covey_agents.extensions import subject_headings
from covey_core.api.batches import NewBatch, Preview, PreviewRow, Share
from covey_core.errors import CoveyError
from covey_core.storable import clean
from covey_core.tasks import Engine, Error
from covey_router.batches import reading
from covey_router.batches.survey import survey
from covey_router.caller import Caller
from covey_router.service import Service
from covey_router.tasks import intake
from covey_router.tasks.intake import Admitted, TaskSubmission
from covey_store.admin import fleet
from covey_store.batches import files
from covey_toolkit.tabular import read_rows

SAMPLED = 500
SHOWN = 20


Costs = dict[tuple[str, Engine, str | None], list[float | None]]
"""The likely cost of each sampled row, by its specialist, engine and model. None is a cost that is unknown."""


def preview(service: Service, caller: Caller, new: NewBatch) -> Preview:
    """Check the whole file, and route up to `SAMPLED` evenly spaced rows of it. Nothing is stored."""
    store, roster = service.store, service.snapshot.roster
    name = store.read(files.get, caller.owner, new.input_file_id).filename
    photos = {}
    if new.photos_file_id:
        photos_file = store.read(files.get, caller.owner, new.photos_file_id)
        photos = reading.read_photos(store, photos_file.id)
    shown: list[PreviewRow] = []
    costs: Costs = defaultdict(list)
    sampled = 0
    with reading.local_copy(store, new.input_file_id) as path:
        with read_rows(path, new, name=name, subjects=subject_headings()) as rows:
            found = survey(rows, service.batch_limits, new)
        stride = math.ceil(found.total / SAMPLED)
        with read_rows(path, new, name=name, subjects=subject_headings()) as rows:
            for place, row in islice(enumerate(rows, 1), 0, None, stride):
                sampled += 1
                fields = {"custom_id": reading.custom_id(row, place), "input": row.text[:200], "columns": row.columns}
                line = PreviewRow(line=row.line, **clean(fields))
                outcome = _admit(service, caller, reading.as_submission(row, new, photos, roster))
                if isinstance(outcome, CoveyError):
                    line.error = Error(code=outcome.code, message=outcome.message)
                else:
                    task = outcome.task
                    agent = roster.agents[task.route.specialist]
                    model = choose_model(task.request.model, agent, service.settings)
                    line.route = task.route
                    line.input = task.summary
                    line.engine = choose_engine(task.request.engine, model)
                    if line.engine != "model":
                        model = None
                    cost = likely_cost(agent, model, task.request) if model else 0
                    costs[agent.name, line.engine, model].append(cost)
                if len(shown) < SHOWN:
                    shown.append(line)

    readable = found.total - found.bad_rows
    shares = _shares(costs, scale=found.total / sampled, paid=len(found.requests) / max(readable, 1))
    workers = store.read(fleet.live_workers)
    warnings = []
    for share in shares:
        for worker in workers:
            warnings += worker.warnings.get(share.specialist, [])
    return Preview(
        total=found.total,
        sampled=sampled,
        headings=clean(list(found.headings)),
        notes=[*rows.notes, *dict.fromkeys(warnings)],
        rows=shown,
        shares=shares,
        bad_rows=found.bad_rows,
        errors=found.errors,
    )


def _admit(service: Service, caller: Caller, parsed: TaskSubmission | CoveyError) -> Admitted | CoveyError:
    if isinstance(parsed, CoveyError):
        return parsed
    [outcome] = intake.admit_many(service, caller, [parsed])
    return outcome


def _shares(costs: Costs, scale: float, paid: float) -> list[Share]:
    """The sample's rows and costs, scaled up to the file, of which the part `paid` is no repeat. Largest first."""
    shares = []
    for (specialist, engine, model), row_costs in sorted(costs.items(), key=lambda item: -len(item[1])):
        known = [cost for cost in row_costs if cost is not None]
        total = sum(known) * scale * paid if len(known) == len(row_costs) else None
        rows = round(len(row_costs) * scale)
        shares.append(Share(specialist=specialist, engine=engine, model=model, rows=rows, cost=total))
    return shares
