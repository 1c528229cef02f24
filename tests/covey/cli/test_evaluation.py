import json
import uuid

import pytest

from covey.evaluation.cases import read_cases
from covey.evaluation.export import export_tasks
from covey.evaluation.running import RunOptions, run_cases
from covey.testing import ScriptedModel
from tests.fleets import Home


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.full
def test_a_file_is_scored_and_fails_under_its_threshold(fleet, tmp_path):
    fleet.model.script("Paris.")
    kea = {"input": "What family is the kea in?", "specialist": "taxonomy", "engine": "direct"}
    file = write(
        tmp_path / "cases.jsonl",
        {"input": "Capital of France?", "specialist": "chat", "expected": "paris"},
        {**kea, "pattern": r"Strigop\w+", "path": "data.matched.family"},
        {**kea, "approved": True},
        {**kea, "expected": "Corvidae"},
        {"input": "fail", "specialist": "echo", "not_contains": "anything"},
        {"input": "Hello", "specialist": "nobody", "not_contains": "anything"},
    )
    done = fleet.run("eval", "agent", file, "--json", "--threshold", "51%", check=False)
    report = json.loads(done.stdout)
    assert [failure["line"] for failure in report["failures"]] == [4, 5, 6], report["failures"]
    assert (done.returncode, report["accuracy"], report["errors"]) == (1, 0.5, 2)
    assert "told_to" in report["failures"][1]["reasons"][0]
    assert (
        report["tokens"] == fleet.client.get(report["cases"][0]["task_id"]).usage.input_tokens + report["output_tokens"]
    )
    assert report["output_tokens"] > 0


def test_a_person_is_shown_the_failures_and_a_threshold_that_is_met_passes(fleet, tmp_path):
    (tmp_path / "a.csv").write_text("Question,Answer\nred,red\ngreen,blue\n")
    shown = fleet.run("eval", "agent", tmp_path / "a.csv", "--specialist", "echo", "--threshold", "0.5").stdout
    assert 'Line 3: green\n  The answer lacks "blue".' in shown
    assert "1 of 2 (50.0%)" in shown


def test_a_task_that_outlasts_the_timeout_is_wrong_and_cancelled(fleet, tmp_path):
    cases, _ = read_cases(write(tmp_path / "a.jsonl", {"input": "Sleep", "not_contains": "anything"}))
    [outcome] = run_cases(fleet.client, cases, RunOptions("sleeper", timeout=0.2))
    assert "--timeout" in outcome.faults[0]
    assert fleet.client.get(outcome.task.id).state == "cancelled"


@pytest.mark.parametrize("suffix", [".jsonl", ".yaml", ".csv", ".xlsx"])
def test_exported_tasks_pass_when_they_are_run_again(fleet, tmp_path, suffix):
    texts = ["=1+1", 'Two\n"lines", é', "yes", '["a", "b"]', '{"text": "a"}']
    tasks = [fleet.client.ask(text, specialist="echo", context={"a": 1}) for text in texts]
    export_tasks(fleet.client, reversed(tasks), tmp_path / f"a{suffix}")
    cases, _ = read_cases(tmp_path / f"a{suffix}")
    assert [(case.text, case.specialist, case.context) for case in cases] == [(t, "echo", {"a": 1}) for t in texts]
    assert [each.faults for each in run_cases(fleet.client, cases, RunOptions())] == [[]] * len(texts)


def test_an_export_says_what_it_left_out_and_overwrites_nothing(fleet, tmp_path):
    word = uuid.uuid4().hex
    for text in (word, f"{word} fail"):
        fleet.client.wait(fleet.client.submit(text, specialist="echo").id)
    command = ("tasks", "--search", word, "--export", tmp_path / "a.jsonl")
    assert "Left out 1 that had no answer" in fleet.run(*command).stderr
    assert "exists" in fleet.run(*command, check=False).stderr
    assert json.loads((tmp_path / "a.jsonl").read_text())["input"] == word


@pytest.mark.full
def test_two_models_are_compared_with_no_fleet_running():
    with ScriptedModel() as model, Home(**{**model.env, "COVEY_MODEL": None}) as home:
        model.script(lambda body: "Paris." if body["model"] == "good" else "Lyon.")
        file = write(home.folder / "a.jsonl", {"input": "Capital of France?", "expected": "Paris", "agent": "chat"})
        done = home.run("eval", "agent", file, "--model", "openai:bad", "--model", "openai:good", "--json")
    compared = json.loads(done.stdout)
    assert [(run["name"], run["right"]) for run in compared["runs"]] == [("openai:bad", 0), ("openai:good", 1)]
    assert (compared["fixed"], compared["broken"]) == ([1], [])


@pytest.mark.full
def test_two_folders_of_agents_are_compared_beside_a_running_fleet(fleet, tmp_path):
    fleet.model.script(lambda body: "Paris." if "careful" in body["messages"][0]["content"] else "Lyon.")
    for name, prompt in (("old", "Be careful."), ("new", "Be quick.")):
        (tmp_path / name).mkdir()
        write(tmp_path / name / "guide.json", {"name": "guide", "description": "A guide.", "system_prompt": prompt})
    file = write(tmp_path / "a.jsonl", {"input": "Capital of France?", "expected": "Paris", "agent": "guide"})
    folders = ("--agents-dir", tmp_path / "old", "--agents-dir", tmp_path / "new")
    compared = json.loads(fleet.run("eval", "agent", file, *folders, "--json").stdout)
    assert (compared["fixed"], compared["broken"]) == ([], [1])
