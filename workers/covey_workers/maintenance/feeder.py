"""Publishes the tasks that are held in SQL, and ends the batches whose rows have all ended.

The broker is first in, first out, so whatever is to be fair must be decided before a message reaches it.

- Owners share a short window of each queue. `covey_store.tasks.backlogs` describes it.
- Batches share four fifths of each pool's slots, so that a fifth stays free for interactive tasks. A row or a
  descendant of one takes a place while it is in the broker or running. It gives the place up when it parks, so
  parents cannot keep their children out, and it waits for a new one when it wakes.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from covey_core.api.batches import BATCH_SHARE
from covey_store.admin import fleet
from covey_store.batches import batches
from covey_store.batches import lanes as batch_lanes
from covey_store.batches.lanes import DESCENDANTS, ROWS, Lane
from covey_store.database import Store
from covey_store.tasks import backlogs, lifecycle
from covey_store.tasks.backlogs import Backlog

_MOST_HELD_BACK = 5000

Pool = frozenset[str]
"""The ids of the workers that serve a queue."""


def feed(store: Store) -> None:
    """Publish the held tasks whose turn has come.

    It is safe in any number of processes at once. With nothing queued and no batch running, it is two indexed reads.
    """
    if store.read(_adjustments):
        store.write(_feed_backlogs)
    if store.read(batch_lanes.running_batches):
        store.write(_feed_batches)


# Owners' backlogs


def _feed_backlogs(connection: Connection) -> None:
    batch_lanes.take_turn(connection)
    chosen: list[str] = []
    for backlog, (published, share) in _adjustments(connection).items():
        if published < share:
            chosen += backlogs.first_held(connection, backlog, share - published)
        else:
            surplus = backlogs.published_after(connection, backlog, share, _MOST_HELD_BACK)
            lifecycle.hold_back(connection, surplus)
    if chosen:
        lifecycle.publish(connection, chosen)


def _adjustments(connection: Connection) -> dict[Backlog, tuple[int, int]]:
    """The backlogs that should have more or fewer tasks in the broker: how many each has there, and its share.

    Children, retries and tasks that wake are published without regard to shares, and a window shrinks when tasks
    turn slow. An owner can thus be far past their share. That is put right only when it keeps another owner waiting.
    """
    standings = backlogs.standings(connection)
    owners = Counter((backlog.queue, backlog.priority) for backlog in standings)
    is_shared = any(count > 1 for count in owners.values())
    if not is_shared and not any(standing.has_held for standing in standings.values()):
        return {}
    in_broker: Counter[tuple[str, str]] = Counter()
    for backlog, standing in standings.items():
        in_broker[backlog.queue, backlog.priority] += standing.published

    windows = backlogs.windows(connection)
    adjustments = {}
    for backlog, (published, has_held) in standings.items():
        if backlog.queue not in windows:
            continue
        line = (backlog.queue, backlog.priority)
        window = windows[backlog.queue]
        share = backlogs.share(window, owners[line])
        is_short = has_held and published < share
        is_in_the_way = owners[line] > 1 and published > 2 * share and in_broker[line] > 2 * window
        if is_short or is_in_the_way:
            adjustments[backlog] = (published, share)
    return adjustments


# Batches


class _Places:
    """The places that batches may take in each pool, and who has them."""

    def __init__(self, workers: Sequence[fleet.Worker], active: Counter[Lane], throttled: Counter[Lane]) -> None:
        serving = defaultdict(set)
        for worker in workers:
            for queue in worker.queues:
                serving[queue].add(worker.id)
        self._pools = {queue: Pool(ids) for queue, ids in serving.items()}
        self._windows: dict[Pool, int] = {}
        for pool in self._pools.values():
            slots = sum(worker.slots for worker in workers if worker.id in pool)
            self._windows[pool] = max(1, int(BATCH_SHARE * slots))
        self._free = dict(self._windows)
        self._by_owner: Counter[tuple[str, Pool]] = Counter()
        self._by_batch: Counter[tuple[str, Pool]] = Counter()
        self._by_lane: Counter[Lane] = Counter()
        self._throttled: Counter[tuple[str, Pool]] = Counter()
        for lane, count in active.items():
            if self.serves(lane):
                self.take(lane, count)
        for lane, count in throttled.items():
            if self.serves(lane):
                self._throttled[lane.batch_id, self._pools[lane.queue]] += count

    def serves(self, lane: Lane) -> bool:
        return lane.queue in self._pools

    def window(self, lane: Lane) -> int:
        return self._windows[self._pools[lane.queue]]

    def room(self, lane: Lane) -> int:
        """How many more of the lane's tasks may be published.

        A throttled task counts against its own batch, or every row would be sent to the provider that is turning
        them away. It does not count against other batches, which may use another provider.
        """
        if not self.serves(lane):
            return 0
        pool = self._pools[lane.queue]
        own = self._windows[pool] - self._by_batch[lane.batch_id, pool] - self._throttled[lane.batch_id, pool]
        shared = min(self._free[each] for each in self._pools_around(pool))
        return max(0, min(own, shared))

    def of_owner(self, lane: Lane) -> int:
        """How many places the lane's owner has in its pool."""
        return self._by_owner[lane.owner, self._pools[lane.queue]]

    def of_batch(self, lane: Lane) -> tuple[int, int]:
        """How many places the lane's batch has in its pool, and how many of those are the lane's own."""
        return self._by_batch[lane.batch_id, self._pools[lane.queue]], self._by_lane[lane]

    def take(self, lane: Lane, count: int = 1) -> None:
        pool = self._pools[lane.queue]
        self._by_owner[lane.owner, pool] += count
        self._by_batch[lane.batch_id, pool] += count
        self._by_lane[lane] += count
        for each in self._pools_around(pool):
            self._free[each] -= count

    def _pools_around(self, pool: Pool) -> list[Pool]:
        """The pools that include all of this one's workers, whose slots its tasks therefore use too."""
        return [each for each in self._windows if pool <= each]


def _feed_batches(connection: Connection) -> None:
    batch_lanes.take_turn(connection)
    workers = [worker for worker in fleet.live_workers(connection) if worker.ready]
    active = batch_lanes.count_active(connection)
    places = _Places(workers, active, batch_lanes.count_throttled(connection))
    busy = {lane.batch_id for lane in active}
    offers: dict[Lane, list[str]] = {}
    for batch in batch_lanes.running_batches(connection):
        offered = _offers(connection, places, batch.owner, batch.id)
        if batch.all_in and not offered and batch.id not in busy:
            batches.end(connection, batch.id, "completed")  # It declines while a row is parked.
        offers |= offered
    if chosen := _share_out(places, offers):
        lifecycle.publish(connection, chosen)


def _offers(connection: Connection, places: _Places, owner: str, batch_id: str) -> dict[Lane, list[str]]:
    """For each lane with queued tasks, the held ones that are next. Work that has begun goes before new rows."""
    offers: dict[Lane, list[str]] = {}
    is_backed_up = False
    for queue in DESCENDANTS.queues(connection, batch_id):
        lane = Lane(owner, batch_id, queue)
        if places.serves(lane):
            offers[lane] = [child.id for child in DESCENDANTS.first_held(connection, lane, places.window(lane))]
            is_backed_up |= len(offers[lane]) == places.window(lane)
    for queue in ROWS.queues(connection, batch_id):
        lane = Lane(owner, batch_id, queue)
        room = places.room(lane)
        rows = ROWS.first_held(connection, lane, room) if room else []
        # While a whole window of children waits, new rows would only park behind them. Rows that woke go on.
        offers[lane] = offers.get(lane, []) + [row.id for row in rows if row.attempt or not is_backed_up]
    return offers


def _share_out(places: _Places, offers: dict[Lane, list[str]]) -> list[str]:
    """Each free place goes to the owner who has the fewest in that pool, and to that owner's batch with the fewest."""
    chosen = []
    while lanes := [lane for lane, task_ids in offers.items() if task_ids and places.room(lane)]:
        # Ties go by lot, first among owners, so that a small window starves nobody and more batches win no more.
        lots = {lane.owner: random.random() for lane in lanes}
        random.shuffle(lanes)
        lane = min(lanes, key=lambda each: (places.of_owner(each), lots[each.owner], places.of_batch(each)))
        chosen.append(offers[lane].pop(0))
        places.take(lane)
    return chosen
