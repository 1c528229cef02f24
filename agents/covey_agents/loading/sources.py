"""Where agent files are, and the agents that each one holds, as written."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from covey_agents.loading.yaml_limits import MAX_CHARACTERS, MAX_DEPTH, YamlTooLarge, load_yaml
from covey_agents.tools.mcp_config import FILE_NAMES as MCP_FILES
from covey_core.errors import SetupError
from covey_core.json_limits import nests_deeper
from covey_core.settings import Settings
from covey_toolkit.text.decoding import decode

BUILT_IN = Path(__file__).parents[1] / "specialists"
PROJECT_FILE = Path(".covey/agents.config.json")
PROJECT_FOLDER = Path(".covey/agents")
LANGGRAPH_FILE = "langgraph.json"

_GRAPH_KEY = re.compile(r"""\bgraph["']?\s*:\s*\S.*:""")
_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".py")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)


def user_places(settings: Settings) -> list[Path]:
    """The files and folders that hold users' agents, in the order of loading. The later wins."""
    if settings.agents_dir and not settings.agents_dir.exists():
        raise SetupError(f"COVEY_AGENTS_DIR is {settings.agents_dir}, which does not exist.")
    places = [PROJECT_FILE.resolve(), PROJECT_FOLDER.resolve()]
    if settings.agents_dir:
        places.append(settings.agents_dir)
    return [place for place in dict.fromkeys(places) if place.exists()]


def agent_files(place: Path) -> Iterator[Path]:
    """The agent files at or under `place`.

    A subfolder with an `agent.*` file is one agent: the files beside that one are its prompts and its code.
    """
    if place.is_file():
        yield place
    for folder, names in _walk(place):
        files = [folder / name for name in names if _may_hold_agents(name)]
        is_one_agent = folder != place and any(path.stem == "agent" for path in files)
        if is_one_agent:
            files = [path for path in files if path.stem == "agent" or path.suffix == ".py" or names_a_graph(path)]
        yield from files


def names_a_graph(path: Path) -> bool:
    """Whether a file is a `langgraph.json`, or seems to have a `graph` key."""
    if path.name == LANGGRAPH_FILE:
        return True
    with suppress(SetupError):
        text = "" if path.suffix == ".py" else read_text(path)
        if path.suffix.lower() == ".md":
            text = parts[1] if (parts := _FRONT_MATTER.match(text)) else ""
        return bool(_GRAPH_KEY.search(text))
    return False


def _may_hold_agents(name: str) -> bool:
    if name.startswith("_") or name in MCP_FILES or name.endswith(".schema.json"):
        return False
    return name.lower().endswith(_SUFFIXES)


def stamp(settings: Settings) -> object:
    """A value that changes after any change to the users' files."""
    try:
        places = user_places(settings)
    except SetupError:
        return []
    seen = []
    for place in places:
        files = [folder / name for folder, names in _walk(place) for name in names]
        for path in [place, *files]:
            with suppress(OSError):
                status = path.stat()
                seen.append((path, status.st_mtime_ns, status.st_size))
    return seen


def _walk(place: Path) -> Iterator[tuple[Path, list[str]]]:
    for folder, folders, names in os.walk(place, followlinks=True):
        folders[:] = sorted(name for name in folders if not _is_skipped(Path(folder, name)))
        yield Path(folder), sorted(name for name in names if not name.startswith("."))


def _is_skipped(folder: Path) -> bool:
    """Hidden folders, and those of installed packages."""
    return folder.name.startswith((".", "_")) or folder.name == "node_modules" or os.path.exists(folder / "pyvenv.cfg")


def read_text(path: Path) -> str:
    """A file's text, with Unix line ends."""
    try:
        return decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise SetupError(f"cannot read {path.name}: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{path.name} is not text. Save it as UTF-8.") from None


def written_agents(path: Path) -> list[Any]:
    """One agent, a list of them, or `agents:` with a list or a mapping by name. Plain Markdown holds none."""
    text = read_text(path)
    if path.suffix.lower() == ".md":
        return _parse_markdown(text, must_hold_agent=path.stem == "agent")
    written = parse_json(text) if path.suffix.lower() == ".json" else _parse_yaml(text)
    if isinstance(written, dict) and "agents" in written:
        written = written["agents"]
        if isinstance(written, dict):
            return [{"name": name, **each} if isinstance(each, dict) else each for name, each in written.items()]
    return written if isinstance(written, list) else [written]


def _parse_markdown(text: str, *, must_hold_agent: bool) -> list[Any]:
    """The front matter has the agent's keys, and the body is its system prompt."""
    parts = _FRONT_MATTER.match(text)
    if parts is None:
        if must_hold_agent or text.lstrip().startswith("---"):
            raise SetupError("its front matter must stand between two lines of ---, at the top.")
        return []
    agent = _parse_yaml("\n" + parts[1])  # The line break keeps the line numbers in errors right.
    body = parts[2].strip()
    if isinstance(agent, dict) and body:
        agent["system_prompt"] = body
    return [agent]


def parse_json(text: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise SetupError(f"it is over the limit of {MAX_CHARACTERS:,} characters.")
    too_deep = SetupError(f"it is nested more than {MAX_DEPTH} deep.")
    try:
        written = json.loads(text)
    except json.JSONDecodeError as error:
        raise SetupError(f"line {error.lineno}: not valid JSON: {error.msg}.") from None
    except ValueError as error:  # A number of thousands of digits.
        raise SetupError(f"not valid JSON: {error}.") from None
    except RecursionError:
        raise too_deep from None
    if nests_deeper(written, MAX_DEPTH):
        raise too_deep
    return written


def _parse_yaml(text: str) -> Any:
    try:
        return load_yaml(text)
    except YamlTooLarge as error:
        raise SetupError(f"{error}.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        hint = "Indent with spaces, and put quotes round text that holds a colon."
        where = f"line {mark.line + 1}: " if mark else ""
        raise SetupError(f"{where}not valid YAML: {problem}. {hint}") from None
