"""The guards on what operators set up: keys, overlays, leases and webhook deliveries."""

import pytest

from covey_core.errors import BadRequest, NotFound
from covey_store.admin import corrections, fleet, keys, overlays, webhooks


@pytest.mark.parametrize("remove", [keys.revoke, corrections.undo])
def test_removing_what_does_not_exist_is_refused(store, remove):
    with pytest.raises(NotFound, match="nothing"):
        store.write(remove, "nothing")


def test_a_refused_change_leaves_the_overlay_as_it_was(store):
    store.write(overlays.refine, "a", "Be\n brief.", "operator")
    with pytest.raises(BadRequest, match="would pass"):
        store.write(overlays.refine, "a", "x" * overlays.LONGEST_OVERLAY, "operator")
    with pytest.raises(NotFound, match="its latest is 1"):
        store.write(overlays.roll_back, "a", 2, "operator")
    assert store.read(overlays.in_force) == {"a": "- Be brief."}


def test_a_lease_passes_to_another_only_when_it_runs_out_or_its_holder_retires(store):
    assert store.write(fleet.take_lease, "sweeper", "one", 60)
    assert not store.write(fleet.take_lease, "sweeper", "two", 60)
    assert store.write(fleet.take_lease, "sweeper", "one", -1)
    assert store.write(fleet.take_lease, "sweeper", "two", 60)
    store.write(fleet.retire_worker, "two")
    assert store.write(fleet.take_lease, "sweeper", "one", 60)


def test_the_outcome_of_a_try_is_ignored_once_a_later_try_has_begun(store):
    store.write(webhooks.enqueue, "local", "http://127.0.0.1/hook", "task.succeeded", "task_1")
    [due] = store.read(webhooks.find_due, 10, [])
    [first] = store.write(webhooks.take, [due.id], -1)
    [second] = store.write(webhooks.take, [due.id], 60)
    assert store.write(webhooks.take, [due.id], 60) == []
    store.write_batched(webhooks.settle, webhooks.Outcome(due.id, second.tries, None, None))
    store.write_batched(webhooks.settle, webhooks.Outcome(due.id, first.tries, "It timed out.", 5))
    [delivery] = store.read(webhooks.latest, "local", 10)
    assert delivery.state == "delivered"
