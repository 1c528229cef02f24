"""Markdown as a tree of plain data, from which the console builds elements. No HTML is ever made or read."""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

LONGEST_PARSED = 200_000
"""A longer text is shown as it was written."""

Node = str | list[Any]
"""Text, or `[tag, attributes, *children]`."""

_OPERATOR = re.compile(r"(?<=[A-Za-z0-9)\]])(?:\*(?=[A-Za-z0-9(]|[-.]\d)|\*\*(?=\d))")
_LAST_HEADING = 6


def _operator(state: StateInline, silent: bool) -> bool:
    """Keep the stars of `5*6*7` and `x**2`, which CommonMark would take for emphasis."""
    found = _OPERATOR.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


_PARSER = MarkdownIt("js-default", {"maxNesting": 40})
_PARSER.inline.ruler.before("emphasis", "operator", _operator)


def parse(text: str) -> list[Node]:
    if len(text) > LONGEST_PARSED:
        return [["pre", {}, text]]
    try:
        tokens = _PARSER.parse(text)
        is_whole = all(token.level < _PARSER.options["maxNesting"] - 1 for token in tokens)
        if is_whole:  # The parser leaves out what is nested deeper.
            return _children(SyntaxTreeNode(tokens))
    except RecursionError:
        pass
    return [["pre", {}, text]]


def _children(node: SyntaxTreeNode) -> list[Node]:
    return [each for child in node.children for each in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text" | "text_special":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "inline":
            return _children(node)
        case "paragraph" if node.hidden:
            return _children(node)
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            return [["pre", {}, node.content]]
        case "image":  # Loading it would tell its site that the answer was read, and what its address holds.
            return [["a", {"href": node.attrs["src"]}, node.content or node.attrs["src"]]]
        case "link":
            return [["a", {"href": node.attrs["href"]}, *_children(node)]]
        case "heading":
            return [[f"h{min(int(node.tag[1]) + 2, _LAST_HEADING)}", {}, *_children(node)]]
        case "ordered_list":
            return [["ol", {}, *_numbered(node.children)]]
    return [[node.tag, {}, *_children(node)]]


def _numbered(items: list[SyntaxTreeNode]) -> list[Node]:
    """Each item with the number that it was written with, unless all have the same, which asks for counting."""
    numbers = [int(item.info) for item in items]
    if len(set(numbers)) == 1:
        numbers = [numbers[0] + at for at in range(len(items))]
    return [["li", {"value": number}, *_children(item)] for number, item in zip(numbers, items, strict=True)]
