"""Imports the graph that an agent file names, and builds it if it is not built yet."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from covey_agents import user_code
from covey_agents.definition import Definition
from covey_agents.loading import langgraph_json
from covey_core.errors import SetupError
from covey_core.masking import masked
from covey_core.settings import read_dotenv
from covey_core.threads import run_coroutine
from covey_toolkit.text.spelling import suggestion

Graph = Pregel[Any, Any, Any, Any]

_BUILD_SECONDS = 120


def load_graph(definition: Definition, config: RunnableConfig | None = None) -> Graph:
    """The compiled graph, with no checkpointer. Raises `SetupError`.

    A function that takes a config builds a graph for each call. Any other graph is built once, until its code changes.
    """
    name, found = _find(definition)
    try:
        if _config_parameter(found):
            return _build(name, found, config or {"configurable": {}})
        return _build_once(name, found)
    except SetupError:
        raise
    except Exception as error:
        cause = masked(str(error), (config or {}).get("configurable", {}))
        raise SetupError(f"Cannot build {name}: {type(error).__name__}: {cause}") from None


def tool_names(definition: Definition) -> set[str]:
    """The tools that can be seen without running the graph: in its tool nodes, and in its own modules."""
    values = list(_names(definition).values())
    for module in user_code.helpers_in(_import_folders(definition.source, definition.graph or "")):
        values += vars(module).values()
    if _config_parameter(_find(definition)[1]):
        with suppress(SetupError):  # It may need what only a task's config has.
            values.append(load_graph(definition))
    else:
        values.append(load_graph(definition))
    return set(_tools_among(values))


def has_own_store(definition: Definition) -> bool:
    """Whether the graph was compiled with a LangGraph store."""
    return getattr(_find(definition)[1], "store", None) is not None


def _tools_among(values: Iterable[Any], *, is_nested: bool = False) -> Iterator[str]:
    for value in values:
        kind = type(value)  # `isinstance` would make a lazy proxy load what it stands for.
        if issubclass(kind, BaseTool):
            yield value.name
        elif issubclass(kind, ToolNode):
            yield from value.tools_by_name
        elif issubclass(kind, Pregel):
            for node in value.nodes.values():
                yield from _tools_among([node.bound, *node.subgraphs])
        elif kind in (list, tuple, dict) and not is_nested:
            yield from _tools_among(value.values() if kind is dict else value, is_nested=True)


def _find(definition: Definition) -> tuple[str, Any]:
    """The name that the `graph` key gives, and what has that name."""
    reference, _, name = (definition.graph or "").rpartition("::")
    names = _names(definition)
    if name not in names:
        graphs = [each for each, value in names.items() if issubclass(type(value), Pregel | StateGraph)]
        fix = f" Its graphs are: {', '.join(graphs)}." if graphs else suggestion(name, names)
        raise SetupError(f"{_shown(reference)} has nothing named {name}.{fix}")
    found = names[name]
    if not (isinstance(found, Pregel | StateGraph) or _is_function(found)):
        raise _no_graph(f"{name} is", found)
    return name, found


def _is_function(value: Any) -> bool:
    try:
        inspect.signature(value)
    except (TypeError, ValueError):
        return False
    return not isinstance(value, type)


def _names(definition: Definition) -> dict[str, Any]:
    reference = (definition.graph or "").rpartition("::")[0]
    folders = _import_folders(definition.source, definition.graph or "")
    try:
        return user_code.contents(reference, folders)
    except SetupError as error:
        _import_folders.cache_clear()  # The fix may be a variable or a dependency.
        raise SetupError(f"Cannot load {_shown(reference)}: {error}") from error


@lru_cache(maxsize=256)
def _import_folders(source: str, graph: str) -> tuple[Path, ...]:
    """Where the graph's imports are found. The first call also exports the variables that its code will read."""
    folder = Path(source).parent.resolve()
    for name, value in (langgraph_json.variables(folder) | read_dotenv()).items():
        if not name.startswith("COVEY_"):
            os.environ.setdefault(name, value)
    package = user_code.top_package(Path(graph.rpartition("#")[0])) if "#" in graph else None
    around_package = [package.parent] if package else []
    return tuple(dict.fromkeys([*around_package, *langgraph_json.import_folders(folder), folder]))


def _shown(reference: str) -> str:
    return reference.rpartition("#")[0] or reference


@lru_cache(maxsize=256)
def _build_once(name: str, found: Any) -> Graph:
    return _build(name, found, {})


def _build(name: str, found: Any, config: RunnableConfig) -> Graph:
    if not isinstance(found, Pregel | StateGraph):
        found = _call_factory(name, found, config)
    if isinstance(found, StateGraph):
        return found.compile()
    if not isinstance(found, Pregel):
        raise _no_graph(f"{name} returned", found)
    return found.copy(update={"checkpointer": None}) if found.checkpointer is not None else found


def _call_factory(name: str, factory: Callable[..., Any], config: RunnableConfig) -> Any:
    positional: list[Any] = []
    named: dict[str, Any] = {}
    for parameter in inspect.signature(factory).parameters.values():
        is_config = parameter.name == _config_parameter(factory)
        is_optional = parameter.default is not parameter.empty
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or (is_optional and not is_config):
            continue
        if not is_config and parameter.name != "checkpointer":
            raise SetupError(f"{name} needs the argument {parameter.name}. Covey gives a function only `config`.")
        value = config if is_config else None
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(value)
        else:
            named[parameter.name] = value
    made = factory(*positional, **named)
    if isinstance(made, AbstractContextManager | AbstractAsyncContextManager):
        raise SetupError(f"{name} is a context manager, which Covey does not enter. Make it return the graph.")
    return run_coroutine(made, _BUILD_SECONDS) if inspect.iscoroutine(made) else made


def _config_parameter(found: Any) -> str | None:
    """The name of the parameter by which a function that builds a graph takes the run's config."""
    if isinstance(found, Pregel | StateGraph):
        return None
    for parameter in inspect.signature(found).parameters.values():
        is_named_so = parameter.name.lstrip("_") == "config" and parameter.annotation is parameter.empty
        is_required = parameter.name == "config" and parameter.default is parameter.empty
        if is_named_so or is_required or "RunnableConfig" in str(parameter.annotation):
            return parameter.name
    return None


def _no_graph(subject: str, found: object) -> SetupError:
    fix = "Name a compiled graph, a StateGraph, or a function that returns one."
    return SetupError(f"{subject} a {type(found).__name__}, which is no LangGraph graph. {fix}")
