"""All the agent files together."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey_agents import user_code
from covey_agents.agent import agent_class, build_agent, declared_attributes
from covey_agents.definition import Definition
from covey_agents.loading import python, sources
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


def load_roster(settings: Settings, overlays: Mapping[str, str] | None = None) -> Roster:
    loaded = load(settings, overlays)
    if loaded.errors:
        raise SetupError("\n".join(map(str, loaded.errors)))
    return loaded.roster


def load(settings: Settings, overlays: Mapping[str, str] | None = None) -> Loaded:
    tools = set(builtin_tools())
    checker = Checker(settings, tools)
    written, modules = _read_all(settings, checker, tools)
    families: dict[str, list[Definition]] = {}
    for each, source, folder in written:
        if family := checker.definitions(each, source, folder):
            name = family[0].name
            if name in RESERVED:
                checker.error(source, "name", f"Covey uses the name {name} itself. Choose another.")
            elif name in families and Path(families[name][0].source).parent == folder:
                checker.warn(source, "name", f"It replaces the {name} of {families[name][0].source}.")
            families.pop(name, None)  # So that the order of loading decides who has a role.
            families[name] = family

    for variable, names in {"COVEY_AGENTS": settings.agents, "COVEY_AGENTS_OFF": settings.agents_off}.items():
        for name in names if not checker.errors else ():
            if name not in families:
                fix = suggestion(name, families) or f" The agents are {', '.join(families)}."
                checker.error(variable, "", f"There is no agent named {name}.{fix}")
    chosen = {name: family for name, family in families.items() if not settings.agents or name in settings.agents}
    agents = {each.name: each for name, family in chosen.items() if name not in settings.agents_off for each in family}
    agents = {name: _finished(agent, agents, families, checker, overlays or {}) for name, agent in agents.items()}
    agents = {name: _with_code_recorded(agent, modules, checker) for name, agent in agents.items()}
    off = {name: family[0] for name, family in chosen.items() if name in settings.agents_off}
    if settings.model:
        agents |= internal.definitions(Roster(agents=agents))
    roster = Roster(agents=agents, off=off, modules=list(modules))
    _check_plans(roster, checker)
    return Loaded(roster, checker.errors, checker.warnings)


def _read_all(
    settings: Settings, checker: Checker, tools: set[str]
) -> tuple[list[tuple[Any, str, Path]], dict[str, list[str]]]:
    """Every agent as written, with its source and folder; and each Python module's tools, also added to `tools`."""
    built_in = sorted(sources.BUILT_IN.rglob("agent.yaml"), key=lambda path: path.parent.name)
    own = [path for place in sources.user_places(settings) for path in sources.agent_files(place)]
    written: list[tuple[Any, str, Path]] = []
    modules: dict[str, list[str]] = {}
    places: list[Path | str] = [*built_in, *python.installed(), *own]
    for place in places:
        source, path = "built-in" if place in built_in else str(place), Path(place)
        try:
            if isinstance(place, str) or path.suffix == ".py":
                reference = place if isinstance(place, str) else user_code.reference_to(path)
                modules[reference] = list(python.tools_in(reference))
                tools.update(modules[reference])
                found = python.written_agents(reference)
            else:
                found = sources.written_agents(path)
        except (SetupError, OSError) as error:
            checker.error(source, "", str(error))
        else:
            written += [(each, source, path.parent) for each in found]
    return written, modules


def _finished(
    agent: Definition,
    agents: dict[str, Definition],
    known: Mapping[str, object],
    checker: Checker,
    overlays: Mapping[str, str],
) -> Definition:
    """With its overlay, and without the team-mates that this fleet has left out."""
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
    """With where its tools are and what its class declares, so that a task keeps those."""
    own_module = (agent.code or "").partition("::")[0]
    # The later module wins, but an agent's own file comes before all others.
    in_order = sorted(modules, key=lambda reference: reference == own_module)
    where = {tool: reference for reference in in_order for tool in modules[reference] if tool in agent.tools}
    changes: dict[str, Any] = {"tool_modules": where}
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
    """Only warnings, since a request can bring what no agent provides."""
    for agent in roster.agents.values():
        try:
            plan(agent, roster.specialists, have=())
        except CoveyError as error:
            checker.warn(agent.source, "requires", error.message)
        if agent.review and roster.with_role("reviewer") is None:
            checker.error(agent.source, "review", "No agent has the role reviewer. Add the judge to COVEY_AGENTS.")
