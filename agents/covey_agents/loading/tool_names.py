"""Decides which user's tool each name in an agent's `tools` means."""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from covey_agents.definition import Definition
from covey_agents.loading import python
from covey_agents.loading.checking import Checker
from covey_agents.loading.toolkits import in_namespace
from covey_agents.tools.catalog import builtin_tools
from covey_core.errors import SetupError


def locate(agent: Definition, modules: Mapping[str, Collection[str]], checker: Checker) -> dict[str, str]:
    """The module of each of the agent's tools that a user wrote. `modules` has the names of each module's tools.

    An object that the agent's class lists is that tool. A name means the tool in the agent's own file, or else the
    only one of that name.
    """
    if agent.source == "built-in":
        return {}
    own_module = (agent.code or "").partition("::")[0]
    where = {}
    try:
        given = python.given_tools(agent.code) if own_module in modules else {}
        for name in agent.tools:
            having = [reference for reference in modules if name in modules[reference]]
            own = [reference for reference in having if reference == own_module or _path(reference) == agent.source]
            if name in given:
                where[name] = own_module
            elif having:
                where[name] = _choose(agent, name, own or having, checker)
    except SetupError as error:  # A file was edited while it was being loaded.
        checker.error(agent.source, "tools", error.message)
    return where


def _choose(agent: Definition, name: str, references: list[str], checker: Checker) -> str:
    """The module with the one tool of this name. If there are several such tools, that is reported."""
    imported = _imported_copies({_path(each) for each in references}, name) if len(references) > 1 else []
    found = [(each.holder, reference) for reference in references for each in python.found_in(reference).get(name, ())]
    originals = [(holder, reference) for holder, reference in found if not any(holder is copy for copy in imported)]
    distinct = {id(holder): reference for holder, reference in originals or found}
    paths = list(dict.fromkeys(map(_path, distinct.values())))
    if len(distinct) > 1:
        fix = "Rename one, or list the tool itself in a Python agent's `tools`."
        message = f"{name} is ambiguous: {len(distinct)} tools have that name, in {' and '.join(paths)}. {fix}"
        checker.error(agent.source, "tools", message)
    elif paths and name in builtin_tools() and id(builtin_tools()[name]) not in distinct:
        checker.warn(agent.source, "tools", f"{name} is the tool in {paths[0]}, and not Covey's own of that name.")
    return next(reversed(distinct.values()), references[-1])


def _imported_copies(paths: Collection[str], name: str) -> list[object]:
    """The copies of these files' tools that were made when another file imported one, and so ran it a second time."""
    stems = {Path(path).stem for path in paths}
    copies: list[object] = []
    for module_name, module in sys.modules.copy().items():
        if module_name.rpartition(".")[2] in stems and getattr(module, "__file__", None) in paths:
            copies += [each.holder for each in in_namespace(dict(vars(module))).get(name, ())]
    return copies


def _path(reference: str) -> str:
    return reference.rpartition("#")[0] or reference
