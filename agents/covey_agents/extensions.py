"""What a specialist can offer to general code: a vocabulary and an export.

The implementations are listed in `covey_agents.specialists.registry`. Each is imported when it is first asked for.
"""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Protocol

from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from covey_agents.specialists import registry


class Vocabulary(Protocol):
    """The names of one kind of thing. An agent file claims them with `rules.vocabulary`."""

    noun: ClassVar[str]
    """What one of the names is called in a route's reason, such as "a city's name"."""
    headings: ClassVar[tuple[str, ...]]
    """The headings of a sheet's column that holds such names."""
    context_key: ClassVar[str]
    """Where a request's context lists the cells of such columns. It goes to the agent that claims the vocabulary."""

    def is_name(self, text: str) -> bool:
        """Whether the text is one of the names and nothing else."""

    def generalise(self, text: str) -> str:
        """The text with the same placeholder for every name, as the routing classifier should read it."""


@dataclass(frozen=True)
class ExportedFile:
    name: str
    media_type: str
    content: bytes


class Exporter(Protocol):
    def __call__(self, data: dict[str, Any], file_format: str) -> ExportedFile:
        """Make a file from a task's `result.data`. Raises `NotFound` if the data hold nothing for it to export."""


def load_vocabulary(name: str) -> Vocabulary:
    """Build the vocabulary, which may load its data."""
    return _vocabulary_class(name)()


def subject_headings() -> list[str]:
    """The column headings of every vocabulary, whether or not an agent of the roster claims it. Loads no data."""
    return [heading for _, headings in vocabulary_columns().values() for heading in headings]


@cache
def vocabulary_columns() -> dict[str, tuple[str, tuple[str, ...]]]:
    """Each vocabulary's context key and headings, by its name. Loads no data."""
    kinds = {name: _vocabulary_class(name) for name in registry.VOCABULARIES}
    return {name: (kind.context_key, kind.headings) for name, kind in kinds.items()}


def load_exporter(name: str) -> Exporter:
    exporter: Exporter = pkgutil.resolve_name(registry.EXPORTS[name].exporter)
    return exporter


def one_of(names: Iterable[str]) -> GetPydanticSchema:
    """An annotation that validates and documents a string as a `Literal` of these names would."""
    choices = list(names)
    return GetPydanticSchema(lambda _type, _handler: core_schema.literal_schema(choices))


def _vocabulary_class(name: str) -> type[Vocabulary]:
    found: type[Vocabulary] = pkgutil.resolve_name(registry.VOCABULARIES[name])
    return found
