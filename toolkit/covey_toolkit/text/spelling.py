"""Guessing what a misspelt name was meant to be."""

import difflib
from collections.abc import Iterable


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence to add to a message, with its leading space; or nothing."""
    near = difflib.get_close_matches(wrong.lower(), list(choices), n=1)
    return f" Did you mean {near[0]}?" if near else ""
