"""Token and cost budgets. The most that a call could use is reserved before it, so parallel calls cannot overshoot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.tasks import Budget, new_id
from covey_store.tables.tasks import budgets, reservations
from covey_store.tasks.lifecycle import Fence, fence_is_current

r = reservations.c


@dataclass(frozen=True)
class Room:
    """The answer to a reservation. `busy` means that it may fit once the calls in flight have settled."""

    answer: Literal["granted", "busy", "spent", "unpriced"]
    output_tokens: int = 0
    budget: Budget | None = None


class _Amount(NamedTuple):
    tokens: int
    cost: float

    def plus(self, other: "_Amount") -> "_Amount":
        return _Amount(self.tokens + other.tokens, self.cost + other.cost)


@dataclass(frozen=True)
class _Call:
    """The size of a model call, and the price of one token of each kind."""

    input_tokens: int
    output_tokens: int
    input_price: float
    output_price: float

    def amount(self, output_tokens: int) -> _Amount:
        """What it uses if its reply has this many tokens."""
        cost = self.input_tokens * self.input_price + output_tokens * self.output_price
        return _Amount(self.input_tokens + output_tokens, cost)

    def output_that_fits(self, budget: Budget, used: _Amount) -> int:
        """How many of its output tokens fit in the budget on top of `used`. Less than 1 if none does."""
        fitting: float = self.output_tokens
        if budget.tokens is not None:
            fitting = min(fitting, budget.tokens - used.tokens - self.input_tokens)
        if budget.cost is not None:
            money_left = budget.cost - used.cost - self.input_tokens * self.input_price
            if money_left < 0:
                return 0
            if self.output_price:
                fitting = min(fitting, money_left / self.output_price)
        return int(fitting)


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
    # Two reservations on one budget: the second waits for this lock, and then counts the first.
    locking = sa.select(budgets).where(budgets.c.id.in_(budget_ids)).order_by(budgets.c.id)
    rows = connection.execute(locking.with_for_update(key_share=True)).all()
    earlier = connection.scalar(sa.select(r.tokens).where(r.budget_id.in_(budget_ids), r.id == call).limit(1))
    if earlier:
        return Room("granted", earlier - input_tokens)

    input_price, output_price = prices or (0, 0)
    asked = _Call(input_tokens, output_tokens, input_price, output_price)
    granted = output_tokens
    for row in rows:
        budget = Budget(tokens=row.max_tokens, cost=row.max_cost)
        if budget.cost is not None and prices is None:
            return Room("unpriced", budget=budget)
        cut_off, in_flight = _reserved(connection, row.id)
        spent = _Amount(row.tokens, row.cost).plus(cut_off)
        granted = min(granted, asked.output_that_fits(budget, spent))
        if granted < 1:
            return Room("spent", budget=budget)
        if asked.output_that_fits(budget, spent.plus(in_flight)) < granted:
            return Room("busy", budget=budget)
    reservation = {"id": call, "task_id": fence.task_id, "attempt": fence.attempt, **asked.amount(granted)._asdict()}
    connection.execute(reservations.insert(), [{"budget_id": row.id, **reservation} for row in rows])
    return Room("granted", granted)


def _reserved(connection: Connection, budget_id: str) -> tuple[_Amount, _Amount]:
    """What is reserved by calls that were cut off, and what by calls in flight.

    A call cut off by a crash or a cancellation may have been billed, so its reservation counts as spent.
    """
    query = sa.select(sa.exists().where(fence_is_current(r)), r.tokens, r.cost).where(r.budget_id == budget_id)
    cut_off = in_flight = _Amount(0, 0)
    for is_in_flight, tokens, cost in connection.execute(query):
        if is_in_flight:
            in_flight = in_flight.plus(_Amount(tokens, cost))
        else:
            cut_off = cut_off.plus(_Amount(tokens, cost))
    return cut_off, in_flight


def settle(
    connection: Connection, budget_ids: Sequence[str], call: str, used: tuple[int, float] | None = (0, 0)
) -> None:
    """Replace a reservation by the tokens and cost really used; with None, by all that it reserved."""
    for budget_id in sorted(budget_ids):
        connection.execute(sa.select(budgets.c.id).where(budgets.c.id == budget_id).with_for_update(key_share=True))
        taking = reservations.delete().where(r.budget_id == budget_id, r.id == call).returning(r.tokens, r.cost)
        reserved = connection.execute(taking).first()
        if reserved:
            tokens, cost = used or reserved
            more = {"tokens": budgets.c.tokens + tokens, "cost": budgets.c.cost + cost}
            connection.execute(budgets.update().where(budgets.c.id == budget_id).values(more))
