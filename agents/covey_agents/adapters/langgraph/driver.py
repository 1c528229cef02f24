"""Takes a graph from the task's request, or from its last checkpoint, to its end, asking the user where it pauses."""

import re
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError
from langgraph.types import Command, Interrupt, StateSnapshot
from pydantic_core import to_jsonable_python

from covey_agents.adapters.langgraph import interception, state
from covey_agents.adapters.langgraph.deferred import DeferredCheckpoints
from covey_agents.adapters.langgraph.invocation import Invocation
from covey_agents.adapters.langgraph.loading import Graph, load_graph
from covey_agents.adapters.langgraph.saver import TASK_KEY, StoreSaver
from covey_agents.adapters.langgraph.shape import Shape, may_lead_to, shape_of
from covey_agents.definition import Definition
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.masking import MASK
from covey_core.tasks import Result

_INTERRUPTS = "__interrupt__"
_EDITED_ACTION = {"type": "object", "required": ["name", "args"]}
_RESERVED = re.compile(r"__|checkpoint_|(thread|run|task)_id$")
"""The keys of `configurable` by which LangGraph steers a run."""
_NEEDS_ASYNC = re.compile(
    r"No synchronous function provided|Synchronous implementation of \w+ is not available|async tasks cannot be called"
    r"|Cannot invoke a coroutine function synchronously"
)

interception.install()


def answer(ctx: RunContext, definition: Definition) -> Result:
    """Run the agent's graph for this task, or go on with it."""
    given = {**ctx.private, **definition.options}  # No caller overrides what the operator has set.
    configurable = {key: value for key, value in given.items() if not _RESERVED.match(key)}
    config: RunnableConfig = {"configurable": {**configurable, "thread_id": ctx.thread_id or ctx.task_id}}
    # LangChain copies each configurable value to its tracers, unless the metadata have that key already.
    config["metadata"] = {key: MASK for key in configurable if key in ctx.private}
    loaded = load_graph(definition, config)
    shape = shape_of(loaded)
    deferred = DeferredCheckpoints(ctx.checkpoints)
    saver = StoreSaver(deferred if shape.runs_only_calls else ctx.checkpoints, ctx.private)
    graph = loaded.copy(update={"checkpointer": saver})
    context = state.runtime_context(graph, given)

    latest = saver.get_tuple(config)
    has_started = latest is not None and dict(latest.metadata)[TASK_KEY] == ctx.task_id
    if latest and ctx.request.revision and shape.takes_messages:
        has_started = ctx.step("checkpoint", lambda: latest.checkpoint["id"]) != latest.checkpoint["id"]

    answers_before: dict[str, Any] = {}
    if ctx.thread_id and graph.channels.keys() & set(state.ANSWER_KEYS):
        with ctx.keyed("answers before"):
            answers_before = ctx.step("answers before", partial(_answer_versions, saver, config))

    while True:
        if has_started:
            graph_input = _resumption(ctx, graph, shape, config)
        else:
            graph_input = state.first_input(ctx, shape, has_memory=latest is not None)
        has_started = True
        try:
            output = Invocation(ctx, definition, shape, deferred.flush).run(graph, graph_input, config, context)
        except GraphRecursionError as error:
            raise TaskFailure(str(error).splitlines()[0], code="limit_exceeded") from None
        except (TypeError, RuntimeError) as error:
            if shape.is_async or not _NEEDS_ASYNC.search(str(error)):
                raise
            shape.is_async = True  # Middleware can be async without the graph showing it.
            continue
        is_interrupted = isinstance(output, dict) and _INTERRUPTS in output
        if not is_interrupted and not (shape.has_breakpoints and graph.get_state(config).next):
            if ctx.thread_id or ctx.request.review or definition.review:
                deferred.flush()
            answers = _answer_versions(saver, config) if answers_before else {}
            stale = [key for key, version in answers_before.items() if answers.get(key) == version]
            return state.result_of(ctx, shape, output, stale)


def _answer_versions(saver: StoreSaver, config: RunnableConfig) -> dict[str, Any]:
    """The versions of the state's keys that may hold an answer. Each write raises its key's."""
    latest = saver.get_tuple(config)
    versions = latest.checkpoint["channel_versions"] if latest else {}
    return {key: versions[key] for key in state.ANSWER_KEYS if key in versions}


def _resumption(ctx: RunContext, graph: Graph, shape: Shape, config: RunnableConfig) -> Command[Any] | None:
    """The input that takes the graph on from its checkpoint. The task parks here until its questions are answered."""
    snapshot = graph.get_state(config, subgraphs=shape.has_breakpoints)
    answers = {}
    for interrupt in sorted(snapshot.interrupts, key=lambda each: each.id):
        with ctx.keyed(f"interrupt {interrupt.id}"):
            answers[interrupt.id] = _ask(ctx, to_jsonable_python(interrupt.value, fallback=str), interrupt)
    if shape.has_breakpoints:
        _pass_breakpoints(ctx, graph, snapshot)
    return Command(resume=answers) if answers else None


def _ask(ctx: RunContext, question: Any, interrupt: Interrupt) -> Any:
    """`HumanInTheLoopMiddleware` gives its question no schema, and fails for good on an answer of another form."""
    match question:
        case {"action_requests": list(calls), "review_configs": list(reviews)} if not interrupt.response_schema:
            answer = ctx.ask_user(question, _decisions_schema(calls, reviews))
            if isinstance(answer, dict):
                return answer
            return {"decisions": [{"type": "approve" if answer in (True, "approve") else "reject"}] * len(calls)}
    return ctx.ask_user(question, interrupt.response_schema)


def _decisions_schema(calls: list[Any], reviews: list[Any]) -> dict[str, Any]:
    """A decision for each call or, where all the calls allow it, one word for all."""
    allowed = [review.get("allowed_decisions", []) for review in reviews]
    each = [
        {
            "type": "object",
            "properties": {"type": {"enum": kinds}},
            "required": ["type"],
            "if": {"properties": {"type": {"const": "edit"}}},
            "then": {"properties": {"edited_action": _EDITED_ACTION}, "required": ["edited_action"]},
        }
        for kinds in allowed
    ]
    decisions = {"type": "array", "prefixItems": each, "minItems": len(calls), "maxItems": len(calls)}
    schema = {"properties": {"decisions": decisions}, "required": ["decisions"]}
    words = [
        [word, truth] for word, truth in (("approve", True), ("reject", False)) if all(word in of for of in allowed)
    ]
    return {**schema, "if": {"type": "object"}, "else": {"enum": [form for forms in words for form in forms]}}


def _pass_breakpoints(ctx: RunContext, graph: Graph, snapshot: StateSnapshot) -> None:
    """Ask whether to go on, if the graph or a subgraph stands at an `interrupt_before` or an `interrupt_after`.

    LangGraph takes every resumption for a yes, also that after a crash.
    """
    before, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
    waiting = [name for name in snapshot.next if not name.startswith("__")]
    stops = [f"before {name}" for name in waiting if before == "*" or name in before]
    for name in graph.nodes if after == "*" else after:
        if any(may_lead_to(graph, name, each) for each in waiting):
            stops.append(f"after {name}")
    if stops:
        where = " and ".join(dict.fromkeys(stops))
        with ctx.keyed(f"breakpoint {snapshot.config['configurable']['checkpoint_id']}"):
            if not ctx.ask_user(f"The graph has paused {where}. Should it go on?", {"type": "boolean"}):
                raise TaskFailure(f"The user stopped the graph {where}.", code="approval_refused")
    subgraphs: dict[str, Any] = dict(graph.get_subgraphs())
    for task in snapshot.tasks:
        if isinstance(task.state, StateSnapshot):
            _pass_breakpoints(ctx, subgraphs[task.name], task.state)
