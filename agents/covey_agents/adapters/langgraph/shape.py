"""What can be told about a graph without running it."""

import dataclasses
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_origin, get_type_hints
from weakref import WeakKeyDictionary

from langgraph.channels import DeltaChannel
from langgraph.constants import END, START
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel
from typing_extensions import is_typeddict

from covey_agents.adapters.langgraph.loading import Graph

MESSAGES = "messages"

_shapes: WeakKeyDictionary[Graph, "Shape"] = WeakKeyDictionary()


@dataclass
class Shape:
    input_type: Any
    input_fields: dict[str, Any]
    """The type of each key of its input. Empty if that is no record, but a text or a list."""
    is_async: bool
    """Whether it has code that only an event loop can run. Any other graph runs on threads, which is quicker."""
    has_breakpoints: bool
    runs_only_calls: bool
    """Whether its nodes do nothing but call models and tools, so that the journal alone can bring it back."""
    last_nodes: frozenset[str]
    """The nodes after which it may end, and whose models may therefore be writing the answer."""

    @property
    def takes_messages(self) -> bool:
        return MESSAGES in self.input_fields or (get_origin(self.input_type) or self.input_type) is list


def shape_of(graph: Graph) -> Shape:
    if graph not in _shapes:
        family = list(_with_subgraphs(graph))
        input_type = _input_type(graph)
        _shapes[graph] = Shape(
            input_type=input_type,
            input_fields=fields_of(input_type),
            is_async=any(map(_has_async_code, family)),
            has_breakpoints=any(each.interrupt_before_nodes or each.interrupt_after_nodes for each in family),
            runs_only_calls=_is_bare_agent(graph),
            last_nodes=frozenset(name for name in graph.nodes if may_lead_to(graph, name, END)),
        )
    return _shapes[graph]


def fields_of(kind: Any) -> dict[str, Any]:
    """The fields of a Pydantic model, a dataclass or a `TypedDict`, with their types."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if not (dataclasses.is_dataclass(kind) or is_typeddict(kind)):
        return {}
    try:
        return get_type_hints(kind)
    except NameError:  # A type that is imported only for checking.
        return dict(kind.__annotations__)


def _input_type(graph: Graph) -> Any:
    if isinstance(graph, CompiledStateGraph):
        declared = graph.builder.input_schema
        return getattr(declared, "__origin__", declared)  # Without a reducer's `Annotated`.
    return getattr(graph.channels.get(START), "UpdateType", Any)


def _with_subgraphs(graph: Graph) -> Iterator[Graph]:
    yield graph
    yield from (each for _, each in graph.get_subgraphs(recurse=True) if isinstance(each, Pregel))


def _is_bare_agent(graph: Graph) -> bool:
    """Whether it is a `create_agent` with no middleware, of which some adds nodes and some wraps the calls."""
    if not {"model"} <= graph.nodes.keys() <= {START, "model", "tools"}:
        return False
    model = getattr(graph.nodes["model"].bound, "func", None)
    if not inspect.isfunction(model) or model.__module__ != "langchain.agents.factory":
        return False
    wrappers = [inspect.getclosurevars(model).nonlocals.get("wrap_model_call_handler", True)]
    if "tools" in graph.nodes:
        wrappers.append(getattr(graph.nodes["tools"].bound, "_wrap_tool_call", True))
    has_deltas = any(isinstance(channel, DeltaChannel) for channel in graph.channels.values())
    return not (any(wrappers) or has_deltas or _has_async_code(graph))


def _has_async_code(graph: Graph) -> bool:
    runnables: list[Any] = [node.bound for node in graph.nodes.values()]
    if isinstance(graph, CompiledStateGraph):
        runnables += [branch.path for branches in graph.builder.branches.values() for branch in branches.values()]
    has_timeouts = graph.step_timeout or any(node.timeout for node in graph.nodes.values())
    return bool(has_timeouts) or any(map(_is_only_async, runnables))


def _is_only_async(runnable: Any) -> bool:
    pairs = (("afunc", "func"), ("_awrap_tool_call", "_wrap_tool_call"))
    return any(getattr(runnable, async_, None) and not getattr(runnable, sync, None) for async_, sync in pairs)


def may_lead_to(graph: Graph, node: str, target: str) -> bool:
    """Whether `target` can come straight after `node`. Where a node or a branch declares no way on, anything can."""
    if not isinstance(graph, CompiledStateGraph) or node not in graph.builder.nodes:
        return False
    builder = graph.builder
    targets = {end for start, end in builder.edges if start == node}
    targets |= {end for starts, end in builder.waiting_edges if node in starts}
    targets |= set(builder.nodes[node].ends or ())
    for branch in builder.branches.get(node, {}).values():
        targets |= set(branch.ends.values()) if branch.ends else {target}
    return not targets or target in targets
