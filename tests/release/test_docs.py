"""The docs' commands and code are run, and the reference misses nothing."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import typer

from covey.cli import create_app
from covey.testing import ScriptedModel, call
from covey_agents.loading import load_roster
from covey_agents.modes import rosters_by_mode
from covey_core.events import BODIES, StepFields
from covey_core.settings import Settings
from tests.fleets import Fleet
from tests.paths import ROOT
from tests.servers import wait_until

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()
SOURCE = "".join(
    path.read_text()
    for top in ("core", "toolkit", "store", "agents", "workers", "router", "covey")
    for path in (ROOT / top).rglob("*.py")
    if "testing" not in path.parts
)
BLOCK = re.compile(r"(<!-- not run: .*? -->\n)?^ *```(\w+)(?: file=(\S+))?\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks(page, *kinds):
    found = BLOCK.findall(page.read_text())
    return [(kind, file, textwrap.dedent(text)) for excused, kind, file, text in found if not excused and kind in kinds]


def obliging(body):
    system, last = body["messages"][0]["content"], body["messages"][-1]
    if "one judge on a panel" in system:
        return json.dumps({"vote": "approve", "score": 1, "better": "neither"})
    if "flashcards" in system:
        return json.dumps({"front": "What do leaves take in?", "back": "Carbon dioxide"})
    if "get_password" in last["content"]:
        return call("get_password")
    return last["content"] if last["role"] == "tool" else "An answer."


@pytest.fixture(scope="module")
def reader():
    """A fleet, in a folder with the files that the docs speak of."""
    with ScriptedModel() as model, Fleet(**model.env) as fleet:
        model.script(obliging)
        for folder in ("photos", "field-notes"):
            (fleet.folder / folder).mkdir()
        for name in ("photo.jpg", "photos/a.jpg"):
            shutil.copy(ROOT / "examples/flamingo.jpg", fleet.folder / name)
        (fleet.folder / "birds.csv").write_text("Species\nKea\nSnow Goose\n")
        (fleet.folder / "deck.csv").write_text("front,back\nCapital of Peru?,Lima\n")
        (fleet.folder / "field-notes/herons.md").write_text("The heron colony had 40 nests.")
        fleet.env |= {"COVEY_URL": fleet.url, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        yield fleet


@pytest.mark.full
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name)
def test_the_commands_and_code_of_a_page_run(reader, page):
    for kind, file, text in blocks(page, "sh", "python", "yaml"):
        if file:
            before = len(reader.client.specialists())
            (reader.folder / file).parent.mkdir(parents=True, exist_ok=True)
            (reader.folder / file).write_text(text)
            wait_until(lambda before=before: len(reader.client.specialists()) > before)
        elif kind != "yaml":
            command = ["bash", "-ec", text] if kind == "sh" else [sys.executable, "-c", text]
            done = subprocess.run(command, cwd=reader.folder, env=reader.env, capture_output=True, text=True)
            assert done.returncode == 0, f"{text}\n{done.stdout[-1000:]}\n{done.stderr[-2000:]}"


def test_the_settings_files_shown_load():
    shown = [text for page in PAGES for _, _, text in blocks(page, "toml")]
    assert shown
    for text in shown:
        Path("covey.toml").write_text(text)
        settings = Settings.load()
        assert settings.models or settings.modes
        assert rosters_by_mode(load_roster(settings), settings)


def test_the_reference_has_every_setting_command_and_error_code():
    names = [f"COVEY_{name.upper()}" for name in Settings.model_fields]
    names += re.findall(r'\bcode ?= ?"(\w+)"', SOURCE) + re.findall(r'\bProblem\(\s*"(\w+)"', SOURCE)
    assert [name for name in set(names) if f"`{name}`" not in REFERENCE] == []
    for name, command in typer.main.get_command(create_app()).commands.items():
        [line] = re.findall(rf"^\| (?:`covey [^|]*)?`covey {name}\b.*", REFERENCE, re.MULTILINE)
        assert all(re.search(rf"[` ]{each}`", line) for each in getattr(command, "commands", ())), name


def test_the_list_of_events_has_every_type_and_field():
    listed = (ROOT / "docs/events.md").read_text()
    for kind, body in BODIES.items():
        [line] = re.findall(rf"^\| `{kind}` .*", listed, re.MULTILINE)
        own_fields = set(body.__annotations__) - set(StepFields.__annotations__)
        assert [name for name in own_fields if f"`{name}`" not in line] == [], kind


def test_the_files_that_the_architecture_names_exist():
    text = (ROOT / "docs/architecture.md").read_text()
    named = re.findall(r"`((?:covey|tests)\w*/[\w/.]+)`", text)
    assert len(named) > 20
    assert [path for path in named if not (ROOT / path).exists() and not list(ROOT.glob(f"[a-z]*/{path}"))] == []


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.+)", linked.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ], anchor
