import pytest

from covey_core.errors import Conflict, NotFound
from covey_store.tasks import approvals, inputs, lifecycle
from tests.store.tasks.moves import claim, submit


@pytest.fixture
def fence(store):
    return claim(store, submit(store))


def ask(store, fence, amount=5, seconds=60):
    return store.write(approvals.ask, fence, "1", "pay", {"amount": amount}, seconds)


def approve(store, id):
    return store.write(approvals.decide, id, True, "operator", None)


def test_an_approval_does_not_cover_a_call_with_other_arguments(store, fence):
    approve(store, ask(store, fence).id)
    assert ask(store, fence).state == "approved"
    assert ask(store, fence, amount=500).state == "pending"


def test_an_approval_is_good_for_one_call(store, fence):
    approval = approve(store, ask(store, fence).id)
    store.write(inputs.use_up, approval.id)
    assert ask(store, fence).state == "pending"


def test_an_overdue_approval_is_neither_listed_nor_given(store, fence):
    approval = ask(store, fence, seconds=-1)
    assert store.read(approvals.pending) == []
    with pytest.raises(Conflict, match="already expired"):
        approve(store, approval.id)


def test_a_cancelled_task_can_neither_ask_nor_be_approved(store, fence):
    approval = ask(store, fence)
    store.write(lifecycle.cancel, [fence.task_id])
    assert ask(store, fence) is None
    assert store.read(approvals.pending) == []
    with pytest.raises(Conflict, match="it is cancelled"):
        approve(store, approval.id)


def test_an_unknown_approval_is_not_found(store):
    with pytest.raises(NotFound):
        approve(store, "approval_none")
