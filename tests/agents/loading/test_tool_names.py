"""Which tool a name means."""

import sys

import pytest

from covey.testing import call
from covey_agents.allowlist import Allowlist
from covey_agents.loading import load
from covey_agents.roster import Roster
from covey_core.settings import get_settings

TOOL = '''
import covey

def make(text):
    @covey.tool(name="{name}")
    def look() -> str:
        """Look something up."""
        return text
    return look

found = make("{text}")
'''
AGENT = """
class {name}(covey.Agent):
    purpose = "Looks things up."
    tools = ({tools},)

    def respond(self, ctx):
        return ctx.tool("lookup")
"""


def tool_file(text, name="lookup"):
    return TOOL.format(name=name, text=text)


@pytest.fixture
def two_files(write_agent):
    write_agent("north.py", tool_file("north") + AGENT.format(name="North", tools="found"))
    write_agent("south.py", tool_file("south") + AGENT.format(name="South", tools="'lookup'"))


def test_each_agent_runs_its_own_tool_though_others_have_its_name(two_files, write_agent, run_task):
    pair = AGENT.format(name="East", tools="make('east')") + AGENT.format(name="West", tools="make('west')")
    write_agent("pair.py", tool_file("neither") + pair)
    names = ["north", "south", "east", "west"]
    assert [run_task(name, "Go.")[0].result.text for name in names] == names


def test_a_roster_that_recorded_no_modules_runs_each_agents_own_tool(two_files):
    stored = load(get_settings()).roster.model_dump(mode="json")
    for agent in stored["agents"].values():
        del agent["tool_modules"]
    roster = Roster.from_stored(stored)
    for name in ("north", "south"):
        assert Allowlist(roster.agents[name], roster, get_settings()).tools(None)["lookup"]() == name


def test_an_ambiguous_name_is_an_error_that_names_both_files(two_files, write_agent):
    path = write_agent("a", tools=["lookup"])
    [error] = load(get_settings()).errors
    assert (error.file, error.key) == (str(path), "tools")
    assert all(part in error.message for part in ("ambiguous", "north.py", "south.py"))


def test_a_class_may_not_list_two_tools_of_one_name(write_agent):
    write_agent("both.py", tool_file("one") + AGENT.format(name="Both", tools="found, make('two')"))
    [error] = load(get_settings()).errors
    assert "two tools named lookup" in error.message


def test_a_tool_that_other_files_import_is_still_one_tool(write_agent, request):
    request.addfinalizer(lambda: sys.modules.pop("first_home", None))
    home = write_agent("first_home.py", tool_file("one"))
    write_agent("second.py", "from first_home import found")
    write_agent("a", tools=["lookup"])
    loaded = load(get_settings())
    assert loaded.errors == []
    assert loaded.roster.agents["a"].tool_modules["lookup"].startswith(str(home))


def test_a_users_tool_replaces_a_built_in_one_only_for_their_agents(write_agent, run_task, scripted):
    write_agent("own.py", tool_file("mine", name="get_bird_info"))
    write_agent("a", tools=["get_bird_info"])
    loaded = load(get_settings())
    assert ["not Covey's own" in warning.message for warning in loaded.warnings] == [True]
    assert loaded.roster.agents["taxonomy"].tool_modules == {}
    scripted.script(call("get_bird_info"), "Done.")
    run_task("a", "Go.")
    assert scripted.requests[-1]["messages"][-1]["content"] == "mine"
