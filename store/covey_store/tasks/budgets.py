"""Token and cost budgets. The most that a call could use is reserved before it, so parallel calls cannot overshoot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.tasks import Budget, new_id
from covey_store.tables.tasks import budgets, reservations, tasks
from covey_store.tasks.lifecycle import Fence

r = reservations.c


@dataclass(frozen=True)
class Room:
    """The answer to a reservation. `busy` means that it may fit once the calls in flight have settled."""

    answer: Literal["granted", "busy", "spent", "unpriced"]
    output_tokens: int = 0
    budget: Budget | None = None


def create(connection: Connection, budget: Budget, id: str | None = None) -> str:
    id = id or new_id("budget")
    connection.execute(budgets.insert().values(id=id, max_tokens=budget.tokens, max_cost=budget.cost))
    return id


def reserve(
    connection: Connection,
    budget_ids: Sequence[str],
    fence: Fence,
    call: str,
    *,
    input_tokens: int,
    output_tokens: int,
    prices: tuple[float, float] | None,
) -> Room:
    """Reserve in every budget or in none. `prices` are for one input and one output token.

    When less is left than `output_tokens`, that much is granted, and the call must be capped at it.
    Reserving again for the same `call` gives what it was granted before, so it is safe to send twice.
    """
    input_price, output_price = prices or (0, 0)
    rows = connection.execute(
        sa.select(budgets).where(budgets.c.id.in_(budget_ids)).order_by(budgets.c.id).with_for_update(key_share=True)
    ).all()
    earlier = sa.and_(r.budget_id.in_(budget_ids), r.id == call)
    if reserved := connection.scalar(sa.select(r.tokens).where(earlier).limit(1)):
        return Room("granted", reserved - input_tokens)

    def fitting(budget: sa.Row[tuple[object, ...]], tokens: float, cost: float) -> float:
        """How many output tokens fit in the budget on top of `tokens` and `cost`."""
        by_tokens = output_tokens if budget.max_tokens is None else budget.max_tokens - tokens - input_tokens
        if budget.max_cost is None:
            return min(output_tokens, by_tokens)
        money = budget.max_cost - cost - input_tokens * input_price
        return min(output_tokens, by_tokens, money / output_price if output_price else output_tokens * (money >= 0))

    granted = output_tokens
    for row in rows:
        limits = Budget(tokens=row.max_tokens, cost=row.max_cost)
        if row.max_cost is not None and prices is None:
            return Room("unpriced", budget=limits)
        cut, flying = _reserved(connection, row.id)
        tokens, cost = row.tokens + cut[0], row.cost + cut[1]
        granted = min(granted, int(fitting(row, tokens, cost)))
        if granted < 1:
            return Room("spent", budget=limits)
        if fitting(row, tokens + flying[0], cost + flying[1]) < granted:
            return Room("busy", budget=limits)
    amounts = {"tokens": input_tokens + granted, "cost": input_tokens * input_price + granted * output_price}
    holder = {"id": call, "task_id": fence.task_id, "attempt": fence.attempt}
    connection.execute(reservations.insert(), [{"budget_id": row.id, **holder, **amounts} for row in rows])
    return Room("granted", granted)


def _reserved(connection: Connection, budget_id: str) -> tuple[tuple[int, float], tuple[int, float]]:
    """Tokens and cost reserved by calls that were cut off, and by calls in flight.

    A call cut off by a crash or a cancellation may have been billed, so its reservation counts as spent.
    """
    flying = sa.exists().where(tasks.c.id == r.task_id, tasks.c.attempt == r.attempt, tasks.c.state == "running")
    rows = connection.execute(sa.select(flying, r.tokens, r.cost).where(r.budget_id == budget_id)).all()
    cut, live = ([row for row in rows if bool(row[0]) is wanted] for wanted in (False, True))
    return (
        (sum(row.tokens for row in cut), sum(row.cost for row in cut)),
        (sum(row.tokens for row in live), sum(row.cost for row in live)),
    )


def settle(
    connection: Connection, budget_ids: Sequence[str], call: str, used: tuple[int, float] | None = (0, 0)
) -> None:
    """Replace a reservation by the tokens and cost really used; with None, by all that it reserved."""
    for budget_id in sorted(budget_ids):
        connection.execute(sa.select(budgets.c.id).where(budgets.c.id == budget_id).with_for_update(key_share=True))
        taking = reservations.delete().where(r.budget_id == budget_id, r.id == call).returning(r.tokens, r.cost)
        if reserved := connection.execute(taking).first():
            tokens, cost = used or reserved
            more = {"tokens": budgets.c.tokens + tokens, "cost": budgets.c.cost + cost}
            connection.execute(budgets.update().where(budgets.c.id == budget_id).values(more))
