"""Whether the code in an answer parses. It is never run."""

import ast
import json
import re
import textwrap
import tomllib
from collections.abc import Callable

import yaml

from covey_agents.specialists.judge.cancellation import checkpoint
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.opinion import Opinion
from covey_agents.specialists.judge.prose import FENCE

_PYTHON_START = re.compile(
    r"^[ \t]*(?:(?:async )?def \w+\(|class \w+[(:]|import [\w.]+(?: as \w+)?$|from [\w.]+ import )", re.M
)
_INLINE = re.compile(r"`[^`\n(=;{]*+[(=;{][^`\n]*+`")

# The parsers cannot be interrupted, and some take quadratic time or memory in the depth of what they read.
LONGEST_BLOCK = 200_000
DEEPEST = 100
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_DEEP_TOML_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{DEEPEST}}}")


class _TooLarge(Exception):
    """The code may be valid, but is past what is read."""


def _parse_python(code: str) -> None:
    if code.lstrip().startswith(">>>"):
        code = "\n".join(line[4:] for line in code.splitlines() if line.startswith((">>>", "...")))
    ast.parse(code)


def _parse_yaml(code: str) -> None:
    """Its aliases are not expanded."""
    depth = 0
    for event in yaml.parse(code, yaml.SafeLoader):
        checkpoint()
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > DEEPEST:
            raise _TooLarge


def _parse_toml(code: str) -> None:
    if _DEEP_TOML_KEY.search(code):
        raise _TooLarge
    tomllib.loads(code)


_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("python", "python3", "py", "pycon"), _parse_python),
    **dict.fromkeys(("yaml", "yml"), _parse_yaml),
    "json": json.loads,
    "toml": _parse_toml,
}


def has_code(text: str) -> bool:
    return bool(_blocks(text) or _INLINE.search(text))


def check_code(case: Case) -> Opinion:
    blocks = _blocks(case.answer)
    known = [(n, language, code) for n, (language, code) in enumerate(blocks, 1) if language in _PARSERS]
    faults = []
    unread = []
    for n, language, code in known:
        checkpoint()
        try:
            if len(code) > LONGEST_BLOCK:
                raise _TooLarge
            _PARSERS[language](textwrap.dedent(code))
        except _TooLarge:
            unread.append(n)
        except (SyntaxError, ValueError, yaml.YAMLError, RecursionError, MemoryError) as error:
            detail = " ".join(str(error).replace("<unknown>, ", "").split())
            faults.append(f"Code block {n} is not valid {language}: {detail}.")
    if faults:
        return Opinion.reject(" ".join(faults), 1 - len(faults) / len(known)).as_exact()
    if unread:
        limit = f"{LONGEST_BLOCK:,} characters or {DEEPEST} levels"
        return Opinion.abstain(f"Code block {unread[0]} is over {limit}, and was not read.")
    if not known or len(known) < len(blocks):
        return Opinion.abstain("Without a language model it reads only blocks of Python, JSON, YAML and TOML.")
    return Opinion.approve("The code parses. It was not run.")


def _blocks(text: str) -> list[tuple[str, str]]:
    """Each block's language, if that can be told, and its code. An answer may be code with no fence."""
    written = FENCE.findall(text)
    if not written and _PYTHON_START.match(text.lstrip("\n")):
        written = [("", text)]
    blocks = []
    for language, code in written:
        is_unmarked_python = not language and _PYTHON_START.search(code)
        blocks.append(("python" if is_unmarked_python else language.lower(), code))
    return blocks
