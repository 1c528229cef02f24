import pytest
import sqlalchemy as sa

from covey_core.tasks import Budget
from covey_store.tables.tasks import budgets as budget_rows
from covey_store.tables.tasks import reservations
from covey_store.tasks import budgets, lifecycle
from covey_store.tasks.budgets import Room
from tests.store.tasks.moves import claim, expire, submit


@pytest.fixture
def fence(store):
    return claim(store, submit(store))


def create(store, *limits):
    return [store.write(budgets.create, each) for each in limits]


def reserve(store, ids, fence, call="call", output_tokens=50, prices=None):
    """Every call has 10 tokens of input."""
    return store.write(budgets.reserve, ids, fence, call, input_tokens=10, output_tokens=output_tokens, prices=prices)


def reserved(store):
    return store.read(lambda connection: connection.scalars(sa.select(reservations.c.tokens)).all())


def spent(store):
    query = sa.select(budget_rows.c.tokens, budget_rows.c.cost)
    return store.read(lambda connection: tuple(connection.execute(query).one()))


def test_the_last_call_is_capped_at_what_is_left_and_then_the_budget_is_spent(store, fence):
    ids = create(store, Budget(tokens=100))
    assert reserve(store, ids, fence, "one") == Room("granted", 50)
    store.write(budgets.settle, ids, "one", (60, 0))
    assert reserve(store, ids, fence, "two") == Room("granted", 30)
    store.write(budgets.settle, ids, "two", (40, 0))
    assert reserve(store, ids, fence, "three") == Room("spent", budget=Budget(tokens=100))


@pytest.mark.parametrize(
    ("cost", "prices", "answer", "output_tokens"),
    [
        (100, (0.25, 0.5), "granted", 50),
        (10, (0.25, 0.5), "granted", 15),
        (2.75, (0.25, 0.5), "spent", 0),
        (2, (0.25, 0.5), "spent", 0),
        (2.5, (0.25, 0), "granted", 50),
        (2, (0.25, 0), "spent", 0),
        (1, (0, 0), "granted", 50),
        (100, None, "unpriced", 0),
    ],
)
def test_a_cost_budget_grants_the_output_that_it_can_pay_for(store, fence, cost, prices, answer, output_tokens):
    room = reserve(store, create(store, Budget(cost=cost)), fence, prices=prices)
    assert (room.answer, room.output_tokens) == (answer, output_tokens)


def test_a_call_that_one_budget_refuses_reserves_in_none(store, fence):
    ids = create(store, Budget(tokens=1000), Budget(tokens=10))
    assert reserve(store, ids, fence) == Room("spent", budget=Budget(tokens=10))
    assert reserved(store) == []


def test_a_reservation_sent_twice_is_granted_once(store, fence):
    ids = create(store, Budget(tokens=100), Budget(tokens=1000))
    assert [reserve(store, ids, fence, output_tokens=500) for _ in range(2)] == [Room("granted", 90)] * 2
    assert reserved(store) == [100, 100]


def test_a_busy_budget_has_room_once_the_call_in_flight_settles_for_less(store, fence):
    ids = create(store, Budget(tokens=100))
    reserve(store, ids, fence, "one")
    assert reserve(store, ids, fence, "two").answer == "busy"
    store.write(budgets.settle, ids, "one", (15, 0))
    assert reserve(store, ids, fence, "two") == Room("granted", 50)


@pytest.mark.parametrize("cause", ["crash", "cancellation"])
def test_the_reservation_of_a_call_that_was_cut_off_counts_as_spent(store, fence, cause):
    ids = create(store, Budget(tokens=100))
    reserve(store, ids, fence, "one")
    if cause == "crash":
        expire(store, fence.task_id)
        later = claim(store, fence.task_id)
    else:
        store.write(lifecycle.cancel, [fence.task_id])
        later = claim(store, submit(store))
    assert reserve(store, ids, later, "two") == Room("granted", 30)


@pytest.mark.parametrize(("used", "charged"), [((20, 7.5), (20, 7.5)), ((0, 0), (0, 0)), (None, (60, 27.5))])
def test_a_call_is_charged_once_for_what_it_used_or_if_that_is_unknown_for_all_it_reserved(store, fence, used, charged):
    ids = create(store, Budget(cost=100))
    reserve(store, ids, fence, prices=(0.25, 0.5))
    for _ in range(2):
        store.write(budgets.settle, ids, "call", used)
    assert spent(store) == charged
    assert reserved(store) == []
