"""Loads every agent file, and assembles the agents into a roster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey_agents import user_code
from covey_agents.agent import agent_class, build_agent, declared_attributes
from covey_agents.definition import Definition
from covey_agents.loading import graphs, python, sources, tool_names
from covey_agents.loading.checking import Checker, Problem
from covey_agents.roster import ARBITER, SINGLE, Roster
from covey_agents.teams import internal
from covey_agents.teams.plans import plan
from covey_agents.tools.catalog import builtin_tools
from covey_core.broker.queues import GENERAL
from covey_core.errors import CoveyError, SetupError
from covey_core.settings import Settings
from covey_toolkit.text.spelling import suggestion

RESERVED = ("auto", SINGLE, ARBITER)


@dataclass(frozen=True)
class Loaded:
    roster: Roster
    """Of the agents that have no error."""
    errors: list[Problem]
    warnings: list[Problem]


def load_roster(
    settings: Settings, overlays: Mapping[str, str] | None = None, own: Sequence[Path | str] | None = None
) -> Roster:
    """The roster. Raises `SetupError` if any file has an error."""
    loaded = load(settings, overlays, own)
    if loaded.errors:
        raise SetupError("\n".join(map(str, loaded.errors)))
    return loaded.roster


def load(
    settings: Settings, overlays: Mapping[str, str] | None = None, own: Sequence[Path | str] | None = None
) -> Loaded:
    """The roster, with every problem found on the way. `overlays` holds operators' additions to prompts, by agent.

    `own` are files and modules to read in place of the user's folders.
    """
    if own is None:
        own = [path for place in sources.user_places(settings) for path in sources.agent_files(place)]
    tools = set(builtin_tools())
    checker = Checker(settings, tools)
    written, modules = _read_all(graphs.without_graph_code(own), checker, tools)
    families = _check_all(written, checker)
    if not checker.errors:  # A broken file would make its agent look misspelt.
        _check_selection(settings, families, checker)

    enabled: dict[str, Definition] = {}
    off: dict[str, Definition] = {}
    for name, family in families.items():
        if settings.agents and name not in settings.agents:
            continue
        if name in settings.agents_off:
            off[name] = family[0]
        else:
            enabled |= {member.name: member for member in family}

    agents = {name: _finished(agent, enabled, families, checker, overlays or {}) for name, agent in enabled.items()}
    agents = {name: _with_code_recorded(agent, modules, checker) for name, agent in agents.items()}
    if settings.model:
        agents |= internal.definitions(Roster(agents=agents))
    roster = Roster(agents=agents, off=off, modules=list(modules))
    _check_plans(roster, checker)
    return Loaded(roster, checker.errors, checker.warnings)


@dataclass(frozen=True)
class _Written:
    """An agent as its file has it, not yet checked."""

    keys: Any
    source: str
    folder: Path


def _read_all(
    own: Sequence[Path | str], checker: Checker, tools: set[str]
) -> tuple[list[_Written], dict[str, list[str]]]:
    """Every agent as written, and the names of each Python module's tools. Those are also added to `tools`."""
    built_in = sorted(sources.BUILT_IN.rglob("agent.yaml"), key=lambda path: path.parent.name)
    written: list[_Written] = []
    modules: dict[str, list[str]] = {}
    places: list[Path | str] = [*built_in, *python.installed(), *own]
    for place in places:
        source = "built-in" if place in built_in else str(place)
        path = Path(place)
        try:
            if isinstance(place, str) or path.suffix == ".py":
                reference = place if isinstance(place, str) else user_code.reference_to(path)
                modules[reference] = list(python.tools_in(reference))
                tools.update(modules[reference])
                found = python.written_agents(reference)
            elif path.name == sources.LANGGRAPH_FILE:
                found = graphs.agents_of_project(path, own, checker)
            else:
                found = sources.written_agents(path)
        except (SetupError, OSError) as error:
            checker.error(source, "", str(error))
        else:
            written += [_Written(keys, source, path.parent) for keys in found]
    return written, modules


def _check_all(written: list[_Written], checker: Checker) -> dict[str, list[Definition]]:
    """The family of each valid agent: itself, then the subagents written inside it. The later of one name wins."""
    families: dict[str, list[Definition]] = {}
    for each in written:
        family = checker.definitions(each.keys, each.source, each.folder)
        if not family:
            continue
        name = family[0].name
        replaced = families.pop(name, None)  # It is added again last, since the order decides who has a role.
        if name in RESERVED:
            checker.error(each.source, "name", f"Covey uses the name {name} itself. Choose another.")
        elif replaced and Path(replaced[0].source).parent == each.folder:
            checker.warn(each.source, "name", f"It replaces the {name} of {replaced[0].source}.")
        families[name] = family
    return families


def _check_selection(settings: Settings, known: Mapping[str, object], checker: Checker) -> None:
    """Report the names in `COVEY_AGENTS` and `COVEY_AGENTS_OFF` that no agent has."""
    for variable, names in {"COVEY_AGENTS": settings.agents, "COVEY_AGENTS_OFF": settings.agents_off}.items():
        for name in names:
            if name not in known:
                fix = suggestion(name, known) or f" The agents are {', '.join(known)}."
                checker.error(variable, "", f"There is no agent named {name}.{fix}")


def _finished(
    agent: Definition,
    agents: dict[str, Definition],
    known: Mapping[str, object],
    checker: Checker,
    overlays: Mapping[str, str],
) -> Definition:
    """The agent with its overlay, and without the team-mates that this fleet has left out."""
    changes: dict[str, Any] = {"overlay": overlays.get(agent.name, "") if agent.prompt_refinement else ""}
    for key in ("deferrals", "subagents"):
        for name in getattr(agent, key):
            if name not in agents and name not in known:
                checker.error(agent.source, key, f"There is no agent named {name}.{suggestion(name, known)}")
            elif key == "subagents" and name in agents and agents[name].subagents:
                checker.error(agent.source, key, f"{name} has subagents of its own, and teams are one level deep.")
        changes[key] = [name for name in getattr(agent, key) if name in agents]
    if agent.dedicated and agent.queue == GENERAL:
        fix = "Give this agent a queue of its own, such as `queue: sandbox`."
        checker.error(agent.source, "dedicated", f"The general pool serves the general queue. {fix}")
    return agent.model_copy(update=changes)


def _with_code_recorded(agent: Definition, modules: Mapping[str, list[str]], checker: Checker) -> Definition:
    """Record where the agent's tools are and what its class declares, so that a task keeps those after an edit."""
    if agent.graph:
        return graphs.checked(agent, checker)
    changes: dict[str, Any] = {"tool_modules": tool_names.locate(agent, modules, checker)}
    if agent.code and agent.source != "built-in":
        try:
            kind = agent_class(agent)
            if not agent.dedicated:  # Its constructor may need what only its own worker has.
                build_agent(agent)
        except SetupError as error:
            checker.error(agent.source, "code", error.message)
        else:
            if agent.has_own_code:
                changes["declared"] = declared_attributes(kind)
                changes["stated_limits"] = sorted(agent.limits.model_fields_set)
    return agent.model_copy(update=changes)


def _check_plans(roster: Roster, checker: Checker) -> None:
    """Check `requires` and `review`. A missing provider is only a warning, since a request can bring the value."""
    for agent in roster.agents.values():
        try:
            plan(agent, roster.specialists, have=())
        except CoveyError as error:
            checker.warn(agent.source, "requires", error.message)
        if agent.review and roster.with_role("reviewer") is None:
            checker.error(agent.source, "review", "No agent has the role reviewer. Add the judge to COVEY_AGENTS.")
