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

BUILT_IN = Path(__file__).parents[1] / "specialists"
PROJECT_FILE = Path(".covey/agents.config.json")
PROJECT_FOLDER = Path(".covey/agents")

_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".py")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)


def user_places(settings: Settings) -> list[Path]:
    """In the order of loading: the later wins."""
    if settings.agents_dir and not settings.agents_dir.exists():
        raise SetupError(f"COVEY_AGENTS_DIR is {settings.agents_dir}, which does not exist.")
    places = [PROJECT_FILE.resolve(), PROJECT_FOLDER.resolve(), *filter(None, [settings.agents_dir])]
    return [place for place in dict.fromkeys(places) if place.exists()]


def agent_files(place: Path) -> Iterator[Path]:
    """A folder with an `agent.*` file is one agent: the files beside that one are its prompts and its code."""
    if place.is_file():
        yield place
    for folder, names in _walk(place):
        files = [folder / name for name in names if name.lower().endswith(_SUFFIXES) and not name.startswith("_")]
        files = [path for path in files if path.name not in MCP_FILES and not path.name.endswith(".schema.json")]
        is_one_agent = folder != place and any(path.stem == "agent" for path in files)
        yield from (path for path in files if not is_one_agent or path.stem == "agent" or path.suffix == ".py")


def stamp(settings: Settings) -> object:
    """Differs after any change to the users' files."""
    seen = []
    with suppress(SetupError):
        for place in user_places(settings):
            for path in [place, *(folder / name for folder, names in _walk(place) for name in names)]:
                with suppress(OSError):
                    status = path.stat()
                    seen.append((path, status.st_mtime_ns, status.st_size))
    return seen


def _walk(place: Path) -> Iterator[tuple[Path, list[str]]]:
    for folder, folders, names in os.walk(place, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "_")) and name != "node_modules")
        yield Path(folder), sorted(name for name in names if not name.startswith("."))


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise SetupError(f"cannot read {path.name}: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{path.name} is not Unicode. Save it as UTF-8.") from None


def written_agents(path: Path) -> list[Any]:
    """One agent, a list of them, or `agents:` with a list or a mapping by name. Plain Markdown holds none."""
    text = read_text(path)
    if path.suffix.lower() == ".md":
        if not (parts := _FRONT_MATTER.match(text)):
            if path.stem == "agent" or text.lstrip().startswith("---"):
                raise SetupError("its front matter must stand between two lines of ---, at the top.")
            return []
        front = _parse_yaml("\n" + parts[1])
        has_prompt = isinstance(front, dict) and parts[2].strip()
        return [{**front, "system_prompt": parts[2].strip()} if has_prompt else front]
    written = _parse_json(text) if path.suffix.lower() == ".json" else _parse_yaml(text)
    agents = written["agents"] if isinstance(written, dict) and "agents" in written else written
    if agents is not written and isinstance(agents, dict):
        return [{"name": name, **each} if isinstance(each, dict) else each for name, each in agents.items()]
    return agents if isinstance(agents, list) else [agents]


def _parse_json(text: str) -> Any:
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
        raise SetupError(f"{f'line {mark.line + 1}: ' if mark else ''}not valid YAML: {problem}. {hint}") from None
