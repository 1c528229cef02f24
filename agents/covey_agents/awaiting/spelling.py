"""Tells from an async function's source whether it writes `await ctx.tool(...)`, or `ctx.tool(...)` for the value.

Release 0.1.0 had only the second spelling, and such code must run as it did. So a function is given an `AsyncContext`
only if it says so by its annotation, if it or a helper that it passes the context to awaits a call, or if it awaits
other things and plainly makes no call.
"""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from covey_agents.awaiting.context import AWAITABLE_NAMES, AsyncContext

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_SCHEDULERS = {"gather", "create_task", "ensure_future", "wait", "wait_for", "as_completed", "shield"}
_VIEWS = ("memory", "asked")
"""The attributes of a context through which further calls are made."""
_OPTIONAL = ("progress", "handoff")
"""The methods that work both with `await` and without."""


def takes_async_context(function: Callable[..., Any]) -> bool:
    """Whether to give this an `AsyncContext`, as its parameter `ctx` or else its first."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return False
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function))
    return is_async and _decide(function)


@lru_cache(maxsize=512)
def _decide(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters
    parameter = parameters.get("ctx") or next(iter(parameters.values()), None)
    if parameter is None:
        return False
    if AsyncContext.__name__ in str(parameter.annotation):
        return True
    tree = _parse(function)
    if tree is None or parameter.kind is parameter.VAR_POSITIONAL:
        return False
    findings = _Findings()
    _Reader(function, tree, findings, {parameter.name}, set()).read()
    awaits_anything = any(isinstance(node, ast.Await | ast.AsyncWith | ast.AsyncFor) for node in ast.walk(tree))
    return findings.awaits_a_call or (awaits_anything and not findings.may_call)


@dataclass
class _Findings:
    awaits_a_call: bool = False
    may_call: bool = False
    """Whether a method that takes a step is named, or the context goes where it cannot be followed."""
    visited: set[object] = field(default_factory=set)


@dataclass
class _Reader:
    """Reads one function, with those defined inside it."""

    function: Callable[..., Any]
    tree: _Definition
    findings: _Findings
    contexts: set[str]
    """The variables that hold the context."""
    calls: set[str]
    """The variables that hold what a call of it returned, or a collection of that."""

    def read(self) -> None:
        visit = (inspect.unwrap(self.function), frozenset(self.contexts), frozenset(self.calls))
        if visit in self.findings.visited:
            return
        self.findings.visited.add(visit)
        nodes = list(ast.walk(self.tree))
        known = 0
        while known < len(self.contexts) + len(self.calls):
            known = len(self.contexts) + len(self.calls)
            for node in nodes:
                self._note_variables(node)

        harmless: set[ast.AST] = set()
        for node in nodes:
            if any(self._holds_call(each) for each in self._awaited_by(node)):
                self.findings.awaits_a_call = True
            if isinstance(node, ast.Attribute) and node.attr not in (*AWAITABLE_NAMES, *_VIEWS):
                harmless.add(node.value)
            if isinstance(node, ast.Call) and self._follow(node):
                harmless.update(_arguments_of(node))
        if any(isinstance(node, ast.Name) and node.id in self.contexts and node not in harmless for node in nodes):
            self.findings.may_call = True

    def _note_variables(self, node: ast.AST) -> None:
        """Add the variables to which this gives the context or a call."""
        targets: list[ast.expr]
        match node:
            case ast.Assign(targets=targets, value=value):
                pass
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.AugAssign(target=target, value=value):
                targets = [target]
            case ast.For(target=target, iter=value) | ast.comprehension(target=target, iter=value):
                targets = [target]
            case ast.Call(func=ast.Attribute(value=target, attr="append" | "extend" | "add"), args=[value]):
                targets = [target]
            case ast.Call(func=ast.Name(id=name)) if inner := self._inner_function(name):
                contexts, calls = self._parameters_given(node, inner, is_bound=False)
                self.contexts |= contexts
                self.calls |= calls
                return
            case _:
                return
        names = {name for target in targets for name in _names_bound_by(target)}
        if self._is_context(value):
            self.contexts |= names
        elif self._holds_call(value):
            self.calls |= names

    def _follow(self, call: ast.Call) -> bool:
        """Read the function to which this passes the context or a call. Returns whether that could be done."""
        if not any(self._is_context(each) or self._holds_call(each) for each in _arguments_of(call)):
            return False
        if isinstance(call.func, ast.Name) and self._inner_function(call.func.id):
            return True
        helper = self._resolve(call.func)
        is_readable = inspect.isfunction(helper) or inspect.ismethod(helper)
        tree = _parse(helper) if is_readable and not _is_awaitable(helper) and not _is_asyncios(helper) else None
        if tree is None:
            return False
        contexts, calls = self._parameters_given(call, tree, is_bound=inspect.ismethod(helper))
        if not isinstance(tree, ast.AsyncFunctionDef):
            calls = set()  # It can await none of them.
        if contexts or calls:
            _Reader(helper, tree, self.findings, set(contexts), calls).read()
        return len(contexts) == sum(map(self._is_context, _arguments_of(call)))

    def _parameters_given(self, call: ast.Call, callee: _Definition, *, is_bound: bool) -> tuple[set[str], set[str]]:
        """The callee's parameters that get the context, and those that get a call."""
        positional = [each.arg for each in (*callee.args.posonlyargs, *callee.args.args)][is_bound:]
        by_name = {*positional, *(each.arg for each in callee.args.kwonlyargs)}
        given = list(zip(positional, call.args, strict=False))
        given += [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg and keyword.arg in by_name]
        contexts = {name for name, value in given if self._is_context(value)}
        if callee.args.vararg:
            given += [(callee.args.vararg.arg, value) for value in call.args[len(positional) :]]
        return contexts, {name for name, value in given if self._holds_call(value)}

    def _awaited_by(self, node: ast.AST) -> list[ast.expr]:
        """What this awaits, or hands to asyncio to await."""
        match node:
            case ast.Await(value=value):
                return [value]
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _SCHEDULERS:
                if self._is_scheduler(node.func):
                    return node.args if name == "gather" else node.args[:1]
        return []

    def _is_scheduler(self, function: ast.expr) -> bool:
        if isinstance(function, ast.Attribute):
            owner = ast.unparse(function.value)
            items = [node for node in ast.walk(self.tree) if isinstance(node, ast.withitem) and node.optional_vars]
            groups = [item.optional_vars for item in items if "TaskGroup" in ast.unparse(item.context_expr)]
            if owner == "asyncio" or "loop" in owner or owner in [ast.unparse(group) for group in groups if group]:
                return True
        return _is_asyncios(self._resolve(function))

    def _is_context(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name):
                return name in self.contexts
            case ast.Attribute(value=owner, attr=name) | ast.Call(func=ast.Attribute(value=owner, attr=name)):
                return name in _VIEWS and self._is_context(owner)
        return False

    def _holds_call(self, node: ast.AST) -> bool:
        """Whether this is what a call of the context returns, or a collection of that."""
        match node:
            case ast.Name(id=name):
                return name in self.calls
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if self._is_context(owner):
                return name in AWAITABLE_NAMES or name in _OPTIONAL
            case ast.Call(func=ast.Attribute(value=inner, attr="values" | "items")):
                return self._holds_call(inner)
            case ast.Call(func=ast.Name(id="list" | "tuple"), args=[inner]):
                return self._holds_call(inner)
            case ast.Call():
                return any(map(self._is_context, _arguments_of(node))) and _is_awaitable(self._resolve(node.func))
            case ast.Starred(value=inner) | ast.Subscript(value=inner) | ast.DictComp(value=inner):
                return self._holds_call(inner)
            case ast.ListComp(elt=inner) | ast.SetComp(elt=inner) | ast.GeneratorExp(elt=inner):
                return self._holds_call(inner)
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts) | ast.Dict(values=parts):
                return any(map(self._holds_call, parts))
            case ast.IfExp(body=one, orelse=other) | ast.BinOp(left=one, right=other):
                return self._holds_call(one) or self._holds_call(other)
        return False

    def _inner_function(self, name: str) -> _Definition | None:
        inner = (node for node in ast.walk(self.tree) if isinstance(node, _Definition) and node is not self.tree)
        return next((node for node in inner if node.name == name), None)

    def _resolve(self, node: ast.expr) -> Any:
        """What a dotted name stands for, as far as that is known before the function runs; otherwise None."""
        plain = inspect.unwrap(getattr(self.function, "__func__", self.function))
        instance = getattr(self.function, "__self__", None)
        cells = dict(zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True))
        with suppress(Exception):  # A property may raise anything.
            match node:
                case ast.Name(id=name) if instance is not None and name == plain.__code__.co_varnames[0]:
                    return instance
                case ast.Name(id=name) if name not in (*plain.__code__.co_varnames, *plain.__code__.co_cellvars):
                    return cells[name].cell_contents if name in cells else plain.__globals__.get(name)
                case ast.Call(func=ast.Name(id="super")):
                    return super(cells["__class__"].cell_contents, instance)
                case ast.Attribute(value=owner, attr=name):
                    return getattr(self._resolve(owner), name, None)
        return None


def _parse(function: Callable[..., Any]) -> _Definition | None:
    """The function's syntax tree, if its source can be had."""
    try:
        source = inspect.getsource(function)
        # A method is indented, and may hold a string that is not, so it cannot be dedented.
        tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    except (OSError, TypeError, SyntaxError):
        return None
    return next((node for node in ast.walk(tree) if isinstance(node, _Definition)), None)


def _arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _names_bound_by(target: ast.expr) -> Iterator[str]:
    match target:
        case ast.Name(id=name) | ast.Subscript(value=ast.Name(id=name)):
            yield name
        case ast.Tuple(elts=parts):
            for part in parts:
                yield from _names_bound_by(part)


def _is_awaitable(function: object) -> bool:
    return getattr(function, "is_awaitable", False) is True


def _is_asyncios(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("asyncio.")
