"""Agents that are LangGraph graphs: which files belong to a graph, where it is, and which tools it has."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from covey_agents import user_code
from covey_agents.definition import GRAPH_CODE, Definition
from covey_agents.loading import langgraph_json, sources
from covey_agents.loading.checking import Checker
from covey_core.errors import SetupError
from covey_toolkit.text.spelling import suggestion

_USES_COVEY = re.compile(r"^\s*(import|from) covey", re.MULTILINE)
_AGENT_KEY = re.compile(r"""\b(system_?prompt|prompt_?file|instructions)["']?\s*:""", re.IGNORECASE)
_NAME_KEY = re.compile(r"""\b(name|agents)["']?\s*:""")
_UNUSED_KEYS = ("model", "fallbacks", "temperature", "reasoning_effort", "cache", "prompt_variants", "subject_prompts")


def without_graph_code(places: Sequence[Path | str]) -> list[Path | str]:
    """The places that may hold Covey's own agents and tools.

    That leaves out each graph's file. In a graph's package, and under a `langgraph.json`, it also leaves out whatever
    shows no sign of being written for Covey.
    """
    paths = [place for place in places if isinstance(place, Path)]
    graph_files = {file for path in paths for file in _graph_files(path)}
    projects = [path.parent.resolve() for path in paths if path.name == sources.LANGGRAPH_FILE]
    packages = [package for file in graph_files if (package := user_code.top_package(file))]

    def is_graph_code(path: Path) -> bool:
        file = path.resolve()
        if file in graph_files:
            return True
        return any(file.is_relative_to(folder) for folder in [*projects, *packages]) and not _is_for_covey(path)

    return [place for place in places if not (isinstance(place, Path) and is_graph_code(place))]


def agents_of_project(path: Path, places: Sequence[Path | str], checker: Checker) -> list[dict[str, Any]]:
    """The graphs of a `langgraph.json`, but for those that an agent file names: these must keep to its `approvals`."""
    agents = langgraph_json.written_agents(path)
    for key in langgraph_json.ignored_keys(path):
        checker.warn(str(path), key, "Covey has no such setting, so it is ignored.")
    others = [place for place in places if isinstance(place, Path) and place.name != sources.LANGGRAPH_FILE]
    named = {each for other in others for each in _graphs_named(other)}
    return [agent for agent in agents if _locate(agent["graph"], path.parent) not in named]


def checked(agent: Definition, checker: Checker) -> Definition:
    """The agent with its graph's place recorded. The graph is loaded, unless only its own worker may be able to."""
    from covey_agents.adapters.langgraph.loading import has_own_store, tool_names  # LangGraph is slow to import.

    if agent.code != GRAPH_CODE:
        checker.error(agent.source, "code", "An agent has a graph or code of its own, not both. Remove one.")
    unused = [key for key in _UNUSED_KEYS if key in agent.model_fields_set and getattr(agent, key)]
    if agent.system_prompt != agent.description:
        unused.insert(0, "system_prompt")
    for key in unused:
        checker.warn(agent.source, key, "A graph has its own models and prompts, so this is ignored.")
    try:
        reference = _reference(agent.graph or "", Path(agent.source).parent)
        changes = {"graph": reference, "tool_modules": {}, "stated_limits": sorted(agent.limits.model_fields_set)}
        agent = agent.model_copy(update=changes)
        _check_tools(agent, None if agent.dedicated else tool_names(agent), checker)
        if not agent.dedicated and has_own_store(agent):
            message = "Its own LangGraph store is shared by all owners. One in memory is also lost at a restart."
            checker.warn(agent.source, "graph", message)
    except (SetupError, OSError) as error:
        checker.error(agent.source, "graph", str(error))
    return agent


def _check_tools(agent: Definition, found: set[str] | None, checker: Checker) -> None:
    """Report the names that the graph is not seen to have. `found` is None if it was not loaded.

    A graph may make a tool as it runs, so `tools` may list any name: a misspelling there only denies the real tool.
    One in `approvals` alone would let it run unasked, and is an error.
    """
    for name in agent.tools:
        if found is not None and name not in found:
            checker.warn(agent.source, "tools", f"The graph shows no tool named {name}.{suggestion(name, found)}")
    for name in agent.approvals:
        if agent.states_tools and name not in agent.tools:
            checker.error(agent.source, "approvals", f"{name} is not in tools.{suggestion(name, agent.tools)}")
        elif not agent.states_tools and name not in (found or ()):
            fix = suggestion(name, found or ()) or " If it has one when it runs, list all its tools under `tools`."
            checker.error(agent.source, "approvals", f"The graph shows no tool named {name}.{fix}")


def _reference(written: str, folder: Path) -> str:
    """A `graph` key as a roster keeps it: the reference of its module, two colons, and its name there."""
    module, name = _locate(written, folder)
    if not (module and name.isidentifier()):
        raise SetupError(f"Write {written} as ./file.py:name, with the name of the graph in that file.")
    if isinstance(module, str):
        return f"{module}::{name}"
    if module.suffix != ".py":
        raise SetupError(f"{module.name} is no Python file, and Covey runs only graphs in Python.")
    if not module.is_file():
        beside = [path.name for path in module.parent.glob("*.py")]
        fix = suggestion(module.name, beside) or " The path starts from the file that names it."
        raise SetupError(f"There is no file {module}.{fix}")
    return f"{user_code.reference_to(module)}::{name}"


def _locate(written: str, folder: Path) -> tuple[Path | str, str]:
    """The file that a `graph` key names, or else the installed module; and the name in it."""
    module, _, name = written.rpartition(":")
    if "/" in module or module.endswith((".py", ".js", ".ts")):
        return (folder / module).resolve(), name
    for root in [folder, *langgraph_json.import_folders(folder)]:
        stem = root.joinpath(*module.split("."))
        for file in (stem.with_suffix(".py"), stem / "__init__.py"):
            if module and file.is_file():
                return file.resolve(), name
    return module, name


def _graph_files(path: Path) -> list[Path]:
    return [module for module, _ in _graphs_named(path) if isinstance(module, Path)]


def _graphs_named(path: Path) -> list[tuple[Path | str, str]]:
    """Where the graphs are that a file names. A file that cannot be read is reported when its agents are."""
    with suppress(SetupError):
        if sources.names_a_graph(path):
            reader = langgraph_json if path.name == sources.LANGGRAPH_FILE else sources
            return [_locate(graph, path.parent) for graph in _graph_keys(reader.written_agents(path))]
    return []


def _graph_keys(agents: Any) -> Iterator[str]:
    for agent in agents if isinstance(agents, list) else ():
        if isinstance(agent, dict):
            if isinstance(agent.get("graph"), str):
                yield agent["graph"]
            for key in ("subagents", "subAgents", "sub_agents"):
                yield from _graph_keys(agent.get(key))


def _is_for_covey(path: Path) -> bool:
    try:
        text = sources.read_text(path)
    except SetupError:
        return path.name == sources.LANGGRAPH_FILE
    if path.suffix == ".py":
        return bool(_USES_COVEY.search(text))
    if path.suffix == ".md":
        return text.lstrip().startswith("---") and bool(_NAME_KEY.search(text)) and path.stem != "SKILL"
    return sources.names_a_graph(path) or bool(_AGENT_KEY.search(text) and _NAME_KEY.search(text))
