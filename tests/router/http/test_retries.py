"""A retry that could repeat an effect, as callers meet it."""

import json

import pytest

from covey import CoveyError


def test_a_tasks_retry_is_refused_with_the_steps_name_until_it_is_forced(fleet, tmp_path):
    ledger = tmp_path / "ledger"
    task = fleet.client.ask(str(ledger), specialist="payer")
    refused = fleet.http.post(f"/v1/tasks/{task.id}/retry")
    assert refused.status_code == 409
    assert refused.json()["error"]["code"] == "retry_would_repeat"
    assert f"pay (step 0/1 of {task.id})" in fleet.run("retry", task.id, check=False).stderr.replace("\n", " ")
    assert ledger.read_text() == "paid\n"
    fleet.run("retry", task.id, "--force", check=False)
    assert ledger.read_text() == "paid\npaid\n"


def test_a_batchs_retry_leaves_such_rows_and_says_so_until_it_is_forced(fleet, tmp_path):
    ledger, batches = tmp_path / "ledger", fleet.client.batches
    rows = [{"input": str(ledger), "specialist": "payer"}, {"input": "Hello", "specialist": "chat"}]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    batch = batches.wait(batches.submit(tmp_path / "rows.jsonl").id)
    fleet.model.script("Hello.")
    retried = batches.wait(batches.retry(batch.id).id)
    assert retried.request_counts.completed == 1
    assert "pay" in retried.notes[-1]
    with pytest.raises(CoveyError, match="not safe to repeat: pay"):
        batches.retry(batch.id)
    assert ledger.read_text() == "paid\n"
    assert batches.wait(batches.retry(batch.id, force=True).id).notes == batch.notes
    assert ledger.read_text() == "paid\npaid\n"
