"""Releases batch rows to the queues, a window at a time, and ends the batches whose rows have all ended.

The broker never holds more than the window, so losing it costs little, and a fifth of every pool stays free for
interactive tasks.
"""

import random
from collections import Counter

from sqlalchemy import Connection

from covey_store import batch_lanes, batches, fleet, lifecycle
from covey_store.batch_lanes import Lane
from covey_store.database import Store

BATCH_SHARE = 0.8

Pool = frozenset[str]
"""The ids of the workers that serve a queue."""


def feed(store: Store) -> None:
    """Safe in any number of processes at once. With no batch running, it is one indexed read."""
    if store.read(batch_lanes.running_batches):
        store.write(_feed)


def _feed(connection: Connection) -> None:
    batch_lanes.take_turn(connection)
    lanes: list[Lane] = []
    for batch in batch_lanes.running_batches(connection):
        unended = list(batch_lanes.lanes(connection, batch.id))
        if batch.all_in and not unended:
            batches.end(connection, batch.id, "completed")
        lanes += unended
    workers = [worker for worker in fleet.live_workers(connection) if worker.ready]
    pools = {lane.queue: Pool(worker.id for worker in workers if lane.queue in worker.queues) for lane in lanes}
    slots = {worker.id: worker.slots for worker in workers}
    lanes = [lane for lane in lanes if pools[lane.queue]]

    # A worker that serves several queues has one set of slots for them all, so their rows count against each other.
    room = {
        pool: max(1, int(BATCH_SHARE * sum(slots[worker] for worker in pool)))
        - sum(lane.released for lane in lanes if pools[lane.queue] <= pool)
        for pool in set(pools.values())
    }
    if chosen := _share_out(connection, lanes, pools, room):
        lifecycle.publish(connection, chosen)


def _share_out(connection: Connection, lanes: list[Lane], pools: dict[str, Pool], room: dict[Pool, int]) -> list[str]:
    """Each free place goes to the batch that holds the fewest in that pool."""

    def room_for(lane: Lane) -> int:
        return min(free for pool, free in room.items() if pools[lane.queue] <= pool)

    held: Counter[tuple[str, Pool]] = Counter()
    for lane in lanes:
        held[lane.batch_id, pools[lane.queue]] += lane.released
    offers = [(lane, batch_lanes.next_rows(connection, lane, free)) for lane in lanes if (free := room_for(lane)) > 0]
    random.shuffle(offers)  # Ties go by lot, so that a window of one starves no batch.
    chosen = []
    while offers := [(lane, rows) for lane, rows in offers if rows and room_for(lane) > 0]:
        lane, rows = min(offers, key=lambda offer: (held[offer[0].batch_id, pools[offer[0].queue]], offer[0].released))
        chosen.append(rows.pop(0))
        lane.released += 1
        held[lane.batch_id, pools[lane.queue]] += 1
        for pool in room:
            room[pool] -= pools[lane.queue] <= pool
    return chosen
