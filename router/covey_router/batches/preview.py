"""What a batch would do: how its rows would route, on which engine, and roughly at what cost."""

from collections import defaultdict
from itertools import islice

from covey_agents.engines import choose_engine, choose_model
from covey_agents.estimates import likely_cost
from covey_core.api.batches import NewBatch, Preview, PreviewRow, Share
from covey_core.errors import CoveyError
from covey_core.storable import clean
from covey_core.tasks import Engine, Error
from covey_router.batches import reading
from covey_router.batches.survey import survey
from covey_router.http.auth import Caller
from covey_router.service import Service
from covey_router.tasks import intake
from covey_router.tasks.intake import TaskSubmission
from covey_store.admin import fleet
from covey_store.batches import files
from covey_toolkit.tabular import read_rows

SAMPLED = 500
SHOWN = 20


def preview(service: Service, caller: Caller, new: NewBatch) -> Preview:
    store, roster = service.store, service.snapshot.roster
    name = store.read(files.get, caller.owner, new.input_file_id).filename
    photos = reading.read_photos(
        store, new.photos_file_id and store.read(files.get, caller.owner, new.photos_file_id).id
    )
    shown: list[PreviewRow] = []
    costs: dict[tuple[str, Engine, str | None], list[float | None]] = defaultdict(list)
    sampled = 0
    with reading.local_copy(store, new.input_file_id) as path:
        with read_rows(path, new, name=name) as rows:
            found = survey(rows, service.batch_limits)
        with read_rows(path, new, name=name) as rows:
            for at, row in islice(enumerate(rows, 1), 0, None, -(-found.total // SAMPLED)):
                sampled += 1
                order = reading.as_order(row, new, photos, roster)
                outcome = intake.admit_many(service, caller, [order])[0] if isinstance(order, TaskSubmission) else order
                told = {"custom_id": reading.custom_id(row, at), "input": row.text[:200], "columns": row.columns}
                line = PreviewRow(line=row.line, **clean(told))
                if isinstance(outcome, CoveyError):
                    line.error = Error(code=outcome.code, message=outcome.message)
                else:
                    task = outcome.task
                    agent = roster.agents[task.route.specialist]
                    model = choose_model(task.request.model, agent, service.settings)
                    line.route, line.engine, line.input = (
                        task.route,
                        choose_engine(task.request.engine, model),
                        task.summary,
                    )
                    model = model if line.engine == "model" else None
                    costs[agent.name, line.engine, model].append(
                        likely_cost(agent, model, task.request) if model else 0
                    )
                shown += [line][: SHOWN - len(shown)]

    scale = found.total / sampled
    shares = [
        Share(
            specialist=specialist,
            engine=engine,
            model=model,
            rows=round(len(each) * scale),
            cost=None if None in each else sum(filter(None, each)) * scale,
        )
        for (specialist, engine, model), each in sorted(costs.items(), key=lambda item: -len(item[1]))
    ]
    workers = store.read(fleet.live_workers)
    warnings = [said for share in shares for worker in workers for said in worker.warnings.get(share.specialist, ())]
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
