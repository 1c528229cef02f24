import json

import jsonschema
import pytest
import yaml

from covey_agents.loading import load, load_roster
from covey_agents.loading.schema import json_schema
from covey_agents.prompt import system_prompt
from covey_agents.tools.mcp_config import read_servers
from covey_core.settings import Settings
from tests.fleets import Home
from tests.paths import ROOT

PLAIN = "name: a\ndescription: An agent.\nsystem_prompt: Be one.\n"


def loaded(**flags):
    return load(Settings.load(**flags))


def test_the_later_place_wins_and_says_where_it_came_from(write_agent, tmp_path):
    agent = {"name": "chat", "description": "d", "systemPrompt": "p"}
    assert loaded().roster.agents["chat"].source == "built-in"
    write_agent("../agents.config.json", json.dumps({"agents": [agent]}))
    assert loaded().roster.agents["chat"].source.endswith("agents.config.json")
    write_agent("chat/agent.md", "---\nname: chat\ndescription: d\n---\nFrom Markdown.")
    assert loaded().roster.agents["chat"].system_prompt == "From Markdown."
    (tmp_path / "own").mkdir()
    (tmp_path / "own/x.yml").write_bytes(yaml.dump(agent).replace("\n", "\r\n").encode("utf-16"))
    assert loaded(agents_dir=tmp_path / "own").roster.agents["chat"].source == str(tmp_path / "own/x.yml")


@pytest.mark.parametrize(
    ("more", "key", "fix"),
    [
        ("temprature: 1", "temprature", "Did you mean temperature?"),
        ("limits: {timeot: 1}", "limits.timeot", "Did you mean timeout?"),
        ("tools: [web_crawlr]", "tools", "Did you mean web_crawler?"),
        ("tools: [mcp:nowhere]", "tools", "mcp.json"),
        ("tools: [think]\napprovals: [thnik]", "approvals", "Did you mean think?"),
        ("model: gpt-4o", "model", "provider:name"),
        ("reasoningEffort: huge", "reasoningEffort", "'high'"),
        ("rules: {patterns: ['(']}", "rules.patterns.0", "no regular expression"),
        ("deferrals: [reserch]", "deferrals", "Did you mean research?"),
        ("subagents: [{name: a, description: d, systemPrompt: p}]", "subagents", "parent's name"),
        ("subagents: [chat, chat]", "subagents", "named twice"),
        (
            "subagents: [{name: b, description: d, systemPrompt: p, subagents: [chat]}]",
            "subagents.b.subagents",
            "its own",
        ),
        ("subagents: [{name: b, description: d, promptFile: no.md}]", "subagents.promptFile", "no.md"),
        ("code: nowhere:Agent", "code", "Cannot load"),
        ("examples: [unclosed", "", "line 5"),
    ],
)
def test_a_mistake_is_named_with_its_file_its_key_and_its_fix(write_agent, more, key, fix):
    path = write_agent("a.yaml", PLAIN + more + "\n")
    [error] = loaded().errors
    assert (error.file, error.key) == (str(path), key)
    assert fix in error.message


def test_a_python_file_that_raises_is_named_with_its_line(write_agent):
    write_agent("bad.py", "import covey\nraise SystemExit('no')")
    assert "line 2" in loaded().errors[0].message


def test_what_other_programs_have_and_covey_lacks_is_a_warning_by_name(write_agent):
    write_agent(
        "a.yaml", PLAIN + "tools: [browser_control, think]\nmodel: xai:grok\nmcpUseGlobal: true\nthinkingEffort: low"
    )
    found = loaded()
    agent = found.roster.agents["a"]
    assert (agent.tools, agent.model, agent.reasoning_effort, found.errors) == (["think"], None, "low", [])
    assert all(name in " ".join(map(str, found.warnings)) for name in ("browser_control", "xai", "mcpUseGlobal"))


def test_prompts_are_filled_by_subject_and_variables_and_other_braces_stay(write_agent):
    keys = {
        "instructions": 'Teach {subject} at {level}: {"a": {b}}',
        "model": "gpt-4o",
        "custom_prompts": {"math": "Prove it."},
    }
    write_agent(
        "all.yaml", yaml.dump({"agents": {"teacher": keys | {"variables": {"level": "school"}, "timeout": 45}}})
    )
    agent = load_roster(Settings.load()).agents["teacher"]
    assert system_prompt(agent, "", {"subject": "Math"}) == 'Teach Math at school: {"a": {b}}\n\nProve it.'
    assert (agent.model, agent.limits.timeout) == ("openai:gpt-4o", 45)


@pytest.mark.parametrize(
    ("folder", "name", "subagents"),
    [
        ("agents-wingman/json", "coding", 4),
        ("agents-wingman/json-later", "coding", 4),
        ("agents-wingman/markdown", "stock-trader", 8),
        ("agents-yaml", "subject_expert", 0),
    ],
)
def test_real_files_of_other_programs_load_unchanged(shared_data, folder, name, subagents):
    assert len(load_roster(Settings.load(agents_dir=shared_data / folder)).agents[name].subagents) == subagents


def test_real_mcp_configurations_parse(shared_data):
    assert all(read_servers(path) for path in shared_data.glob("mcp-configs/*/*.json"))


def test_the_published_schema_is_current_and_fits_the_shipped_files():
    assert json.loads((ROOT / "docs/agent.schema.json").read_text()) == json_schema()
    for path in [*ROOT.glob("examples/*/*.yaml"), *ROOT.glob("agents/*/specialists/*/agent.yaml")]:
        jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())


def test_an_installed_package_adds_agents_through_its_entry_point_and_a_starter_loads():
    with Home() as home:
        (home.folder / "theirs-1.dist-info").mkdir()
        (home.folder / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
        (home.folder / "theirs-1.dist-info/entry_points.txt").write_text("[covey.agents]\nx = theirs:WordCounter\n")
        (home.folder / "theirs.py").write_text("import covey\nclass WordCounter(covey.Agent):\n    purpose = 'Counts.'")
        home.run("agents", "new", "starter")
        told = json.loads(home.run("agents", "check", "--json", env={"PYTHONPATH": str(home.folder)}).stdout)
        assert {"word_counter", "starter"} <= set(told["agents"])
