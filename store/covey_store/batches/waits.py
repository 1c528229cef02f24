"""What the unfinished rows of a batch wait for."""

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.api.batches import BatchWait
from covey_store.admin import fleet
from covey_store.tables.tasks import tasks

t = tasks.c


def of_batch(connection: Connection, batch_id: str) -> list[BatchWait]:
    """Each cause that holds up rows or their children, the commonest first. Taking turns is none while some run."""
    served = {queue for worker in fleet.live_workers(connection) for queue in worker.queues}
    reason, message = t.waiting_for["reason"].as_string(), t.waiting_for["message"].as_string()
    waits: dict[tuple[str, str], BatchWait] = {}
    is_running = False
    for of_the_batch in (t.batch_id == batch_id, t.ancestor_batch_id == batch_id):
        columns = (t.state, t.queue, reason.label("reason"), sa.func.min(message), sa.func.count())
        query = sa.select(*columns).where(of_the_batch, t.state.in_(["queued", "running", "waiting"]))
        for state, queue, why, words, count in connection.execute(query.group_by(sa.text("1, 2, 3"))):
            is_running |= state == "running"
            if state == "running" or why == "child":
                continue
            if state == "queued":
                why, words = _why_queued(queue, is_served=queue in served)
            waits.setdefault((why, queue), BatchWait(reason=why, message=words, tasks=0)).tasks += count
    found = [wait for wait in waits.values() if not (is_running and wait.reason == "queue")]
    return sorted(found, key=lambda wait: -wait.tasks)


def _why_queued(queue: str, *, is_served: bool) -> tuple[str, str]:
    if is_served:
        return "queue", f"They wait for their turn in the {queue} queue, where interactive tasks go first."
    return "no_worker", f"No worker serves the {queue} queue."
