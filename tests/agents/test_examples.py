"""The examples, each on a real fleet; and files that change while one runs."""

import json
import shutil

import pytest

from covey.testing import ScriptedModel, call, together
from tests.fleets import Fleet
from tests.paths import ROOT
from tests.servers import wait_until

EXAMPLES = ROOT / "examples"


def approve(fleet):
    [waiting] = wait_until(lambda: fleet.http.get("/v1/approvals").json()["data"])
    fleet.run("approvals", "approve", waiting["id"])
    return waiting


@pytest.mark.full
def test_the_support_desk_routes_waits_through_a_restart_and_loads_no_birds():
    variables = {"COVEY_AGENTS_DIR": EXAMPLES / "support_desk", "COVEY_AGENTS": "billing,technical,account"}
    with ScriptedModel() as model, Fleet("--prepare", **variables, **model.env, PYTHONVERBOSE=1) as fleet:
        asked = ["You billed me two times", "The program freezes on start", "I can't remember my password"]
        assert [fleet.client.route(text).specialist for text in asked] == ["billing", "technical", "account"]
        model.script(call("find_invoice", number=1002), call("refund", number=1002), "It is refunded.")
        task = fleet.client.submit("Please refund invoice 1002")
        wait_until(lambda: fleet.client.get(task.id).state == "waiting")
        loaded = "".join(log.read_text() for log in fleet.home.glob("logs/*.log"))
        assert "import 'covey_workers.runtime.runner'" in loaded
        assert "import 'torch'" not in loaded
        fleet.stop()
        del fleet.env["PYTHONVERBOSE"]
        fleet.start()
        assert approve(fleet)["arguments"] == {"number": 1002}
        assert fleet.client.wait(task.id, 60).result.text == "It is refunded."
        assert model.count == 3


def test_a_roster_without_birds_reads_no_bird_data(configure, monkeypatch):
    from covey_agents.loading import load_roster
    from covey_agents.specialists.birds.checklist import checklist
    from covey_core.settings import get_settings
    from covey_router.routing.snapshot import RoutingSnapshot

    monkeypatch.setattr(checklist, "_load", None)
    configure(COVEY_AGENTS_DIR=EXAMPLES / "support_desk", COVEY_AGENTS="billing,technical,account")
    snapshot = RoutingSnapshot(load_roster(get_settings()), get_settings())
    assert snapshot.routing
    assert [agent.prepare() for agent in snapshot.agents.values()] == [[], [], []]


@pytest.mark.full
def test_the_coding_team_changes_the_workspace(tmp_path):
    (tmp_path / "old.py").write_text("def parse(): ...\n")

    def team(body):
        role, turn = body["messages"][0]["content"], sum(each["role"] == "assistant" for each in body["messages"])
        if role.startswith("You lead"):
            first = together(
                *(call("delegate", subagent=name, task="Copy the parser.") for name in ("researcher", "planner"))
            )
            return [
                first,
                *(call("delegate", subagent=name, task="Go.") for name in ("implementor", "reviewer")),
                "Copied.",
            ][turn]
        if turn or role.startswith("Write the smallest"):
            return body["messages"][-1]["content"]
        return (
            call("command_execute", command="cp old.py new.py")
            if role.startswith("Carry")
            else call("code_search", pattern="parse")
        )

    variables = {"COVEY_AGENTS_DIR": EXAMPLES / "coding_team", "COVEY_AGENTS": "coder", "COVEY_WORKSPACE": tmp_path}
    with ScriptedModel() as model, Fleet(**variables, **model.env) as fleet:
        model.script(team)
        task = fleet.client.submit("Add a function that copies the parser")
        assert approve(fleet)["specialist"] == "coder.implementor"
        assert fleet.client.wait(task.id, 60).result.text == "Copied."
        assert "new.py:1" in model.requests[-1]["messages"][-1]["content"]
        assert fleet.run("trace", task.id).stdout.count("coder.") >= 8


@pytest.mark.full
def test_files_take_effect_while_the_fleet_runs_and_the_summarizer_gets_its_documents(tmp_path):
    def names():
        return [each["id"] for each in fleet.http.get("/v1/models").json()["data"]]

    (agents := tmp_path / "agents").mkdir()
    with ScriptedModel() as model, Fleet(COVEY_AGENTS_DIR=agents, **model.env) as fleet:
        shutil.copy(EXAMPLES / "summarizer/summarizer.py", agents)
        wait_until(lambda: "summarizer" in names())
        (tmp_path / "notes.md").write_text("# Survey\n\nThe marsh survey counted 212 herons at dawn.")
        fleet.run("docs", "add", tmp_path / "notes.md")
        model.script(
            call("search_documents", query="marsh survey"),
            f"The marsh survey counted 212 herons at dawn [{(tmp_path / 'notes.md').as_uri()}].",
            "Many herons.",
        )
        assert fleet.client.ask("The marsh survey", specialist="summarizer").result.data == {"summary": "Many herons."}
        assert "212 herons" in model.requests[-1]["messages"][-1]["content"]
        assert len(json.loads(fleet.run("memory", "list", "--json").stdout)) == 1
        fleet.run("docs", "remove", tmp_path / "notes.md")
        assert fleet.run("docs", "list", "--json").stdout.strip() == "[]"

        poet = "name: poet\ndescription: Writes haiku.\nsystem_prompt: Rhyme.\nqueue: poems\nprompt_refinement: true\n"
        (agents / "poet.yaml").write_text(poet)
        wait_until(lambda: "poet" in names())
        (agents / "poet.yaml").write_text(poet + "tools: [nothing]")
        assert "nothing" in wait_until(lambda: fleet.http.get("/v1/fleet").json()["roster_problem"])
        model.script(lambda body: body["messages"][0]["content"])
        assert fleet.client.ask("Go.", specialist="poet", timeout=60).queue == "poems"

        (agents / "poet.yaml").write_text(poet)
        fleet.run("agents", "feedback", "poet", "Be brief.")
        assert fleet.client.ask("Go.", specialist="poet").result.text.endswith("- Be brief.")
        assert len(json.loads(fleet.run("agents", "overlay", "poet", "--roll-back-to", 0, "--json").stdout)) == 2
        assert fleet.client.ask("Go.", specialist="poet").result.text == "Rhyme."
        assert fleet.http.post("/v1/specialists/chat/overlay", json={"feedback": "No."}).status_code == 409

        (agents / "poet.yaml").unlink()
        wait_until(lambda: "poet" not in names())
