import csv
import json
import shutil
import signal

import openpyxl
import pytest

from covey.testing import refuse
from tests.fleets import Fleet
from tests.paths import ROOT
from tests.servers import wait_until

FLAMINGO = ROOT / "examples/flamingo.jpg"


def test_a_column_of_names_comes_back_beside_the_users_own_columns(fleet, tmp_path):
    (tmp_path / "in.csv").write_bytes(
        "Survey\r\n\r\nID;Species;Note\r\n007;kea;=1+1\r\n008;Barn Owl;é\r\n009;;x\r\n".encode("cp1252")
    )
    done = fleet.run(
        "batch", "run", tmp_path / "in.csv", "--engine", "direct", "-o", tmp_path / "out.xlsx", check=False
    )
    assert done.returncode == 1
    assert "Line 6" in done.stderr
    _, _, head, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    rows = [dict(zip(head, row, strict=True)) for row in rows]
    shown = [(row["ID"], row["Note"], row["scientific name"], row["kind of match"], row["state"]) for row in rows]
    assert shown[:2] == [
        ("007", "=1+1", "Nestor notabilis", "english", "succeeded"),
        ("008", "é", None, "split", "succeeded"),
    ]
    assert rows[2]["error"].startswith("Line 6")


def test_a_dry_run_shows_routes_and_engines_and_queues_nothing(fleet, tmp_path):
    (tmp_path / "in.txt").write_text("Kea\nTell me a joke\nSnow Goose\n")
    before = fleet.client.batches.latest()
    shares = json.loads(fleet.run("batch", "run", tmp_path / "in.txt", "--dry-run", "--json").stdout)["shares"]
    assert [(each["specialist"], each["rows"], each["engine"]) for each in shares] == [
        ("taxonomy", 2, "model"),
        ("chat", 1, "model"),
    ]
    assert "taxonomy" in fleet.run("batch", "run", tmp_path / "in.txt", "--dry-run").stdout
    assert [each.id for each in fleet.client.batches.latest()] == [each.id for each in before]


def test_only_the_failed_rows_are_retried(fleet, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"input": "a", "id": "x"}\n{"input": "b"}\n')
    fleet.model.script(lambda body: refuse(401) if body["messages"][-1]["content"] == "b" else "First.")
    batch_id = fleet.run("batch", "submit", tmp_path / "in.jsonl", "--specialist", "chat").stdout.strip()
    assert fleet.run("batch", "results", batch_id, "--wait", check=False).returncode == 1
    fleet.model.script("Second.")
    lines = [json.loads(line) for line in fleet.run("batch", "retry", batch_id).stdout.splitlines()]
    assert [(line["custom_id"], line["task"]["result"]["text"]) for line in lines] == [
        ("x", "First."),
        ("2", "Second."),
    ]


def test_ctrl_c_says_how_to_pick_it_up_and_partial_results_can_be_read(fleet, tmp_path):
    (tmp_path / "slow.csv").write_text("input,specialist\na,echo\nb,sleeper\n")
    running = fleet.spawn("batch", "run", tmp_path / "slow.csv")
    batch = wait_until(
        lambda: next(
            (b for b in fleet.client.batches.latest() if b.filename == "slow.csv" and b.request_counts.completed), None
        )
    )
    running.send_signal(signal.SIGINT)
    assert running.wait(30) == 130
    assert f"covey batch results {batch.id} --wait" in running.output.read_text()
    rows = list(csv.DictReader(fleet.run("batch", "results", batch.id, "--format", "csv").stdout.splitlines()))
    assert [row["answer"] for row in rows] == ["a", ""]
    assert "1 cancelled" in fleet.run("batch", "cancel", batch.id).stderr


def test_a_folder_of_photos_is_read_here_and_the_server_opens_no_path(fleet, tmp_path):
    (tmp_path / "trip/day 1").mkdir(parents=True)
    shutil.copy(FLAMINGO, tmp_path / "trip/day 1/a.JPG")
    (tmp_path / "trip/broken.jpg").write_text("no photo")
    done = fleet.run("batch", "run", tmp_path / "trip", "--specialist", "echo", check=False)
    tasks = {line["custom_id"]: line["task"] for line in map(json.loads, done.stdout.splitlines())}
    assert tasks["broken.jpg"]["error"]["code"] == "invalid_image"
    assert (
        fleet.http.get(f"/v1/tasks/{tasks['day 1/a.JPG']['id']}/request")
        .json()["messages"][0]["images"][0]
        .startswith("att_")
    )
    batch = fleet.client.batches.wait(fleet.client.batches.submit([{"image": str(FLAMINGO)}]).id, 60)
    assert "opens no file paths" in next(fleet.client.batches.results(batch.id)).task.error.message


@pytest.mark.full
def test_a_batch_outlives_the_router_dying_during_intake():
    with Fleet(COVEY_AGENTS="taxonomy", COVEY_LEASE_SECONDS=2) as fleet:
        batch = fleet.client.batches.submit([f"Which family is the kea in? {n}" for n in range(1200)])
        wait_until(lambda: list(fleet.client.tasks(batch_id=batch.id, state="succeeded")))
        fleet.kill("router")
        assert fleet.client.batches.wait(batch.id, 150).request_counts.completed == 1200
        assert [row.task.summary.split()[-1] for row in fleet.client.batches.results(batch.id)] == list(
            map(str, range(1200))
        )
