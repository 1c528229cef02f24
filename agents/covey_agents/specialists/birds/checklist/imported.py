"""What an operator adds to the packaged checklist: where each species lives, and its names in other languages."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from covey_agents.specialists.birds.checklist.checklist import Checklist, get_checklist
from covey_agents.specialists.birds.checklist.species import Meaning, Species
from covey_agents.specialists.birds.checklist.synonyms import join
from covey_core.context import RunContext
from covey_core.errors import BadRequest, ToolError
from covey_toolkit.tabular import ReadOptions, read_rows

RANGES = "avilist"
TRANSLATIONS = "bird-names"
"""The names of the two datasets."""

LANGUAGES = frozenset(
    """afrikaans arabic basque belarusian bulgarian catalan chinese croatian czech danish dutch estonian finnish french
    gaelic galician german greek hebrew hindi hungarian icelandic indonesian irish italian japanese korean latvian
    lithuanian macedonian malay maori norwegian persian polish portuguese romanian russian serbian slovak slovenian
    spanish swahili swedish thai turkish ukrainian vietnamese welsh""".split()  # noqa: SIM905
)
_SAMPLED = 200
_EMPTY = ("", "NA")

Translations = dict[str, dict[str, str]]
"""By language in lower case, and then by the scientific name as the imported file has it."""


@dataclass(frozen=True)
class Imported:
    ranges: dict[str, str]
    """By scientific name."""
    translations: Translations


def read_import(path: Path, sheet: str | None = None, languages: Sequence[str] = ()) -> Imported:
    """The ranges and the names in a table with a column of scientific names. `languages` are the headings to take."""
    with read_rows(path, ReadOptions(column="1", header=True, sheet=sheet)) as rows:
        table = [{name.lower(): " ".join(str(cell).split()) for name, cell in row.columns.items()} for row in rows]
    scientific = _scientific_column(table, path)
    headings = [heading for heading in table[0] if heading != scientific]
    if missing := [language for language in languages if language.lower() not in headings]:
        raise BadRequest(f"{path} has no column {missing[0]}. It has: {', '.join(headings)}.")
    chosen = [language.lower() for language in languages] or [each for each in headings if language_of(each)]
    if not chosen and len(headings) == 1 and headings != ["range"]:
        chosen = headings
    translations = {
        heading: {row[scientific]: row[heading] for row in table if row[heading] not in _EMPTY} for heading in chosen
    }
    imported = Imported(_ranges(table, scientific), {name: found for name, found in translations.items() if found})
    if not (imported.ranges or imported.translations):
        message = f"{path} has no column Range, and none named after a language. Name one with --language HEADING."
        raise BadRequest(message)
    return imported


def language_of(heading: str) -> str | None:
    """The language in a heading such as "German name" or "portuguese (lusophone)"."""
    return next((word for word in heading.replace("_", " ").split() if word in LANGUAGES), None)


def _scientific_column(table: list[dict[str, str]], path: Path) -> str:
    members = get_checklist().members
    counts = Counter(
        heading for row in table[:_SAMPLED] for heading, cell in row.items() if " " in cell and members(cell)
    )
    if not counts:
        raise BadRequest(f"{path} has no column of scientific names under a heading.")
    return counts.most_common(1)[0][0]


def _ranges(table: list[dict[str, str]], scientific: str) -> dict[str, str]:
    """A species with subspecies has its range on their rows, so those are joined."""
    own: dict[str, str] = {}
    parts: dict[str, list[str]] = defaultdict(list)
    for row in table:
        words, where = row[scientific].split(), row.get("range", "")
        if where in _EMPTY:
            continue
        if len(words) == 2:
            own[" ".join(words)] = where
        elif len(words) == 3:
            parts[" ".join(words[:2])].append(where)
    return {name: "; ".join(dict.fromkeys(found)) for name, found in parts.items()} | own


def range_of(ctx: RunContext, species: Species) -> str | None:
    return _parsed_ranges(_dataset(ctx, RANGES)).get(species.scientific_name)


def translated_checklist(ctx: RunContext) -> Checklist:
    """The checklist with the imported names."""
    return translated(_dataset(ctx, TRANSLATIONS))[0]


def translations_of(ctx: RunContext, species: Species) -> dict[str, str]:
    """The species' imported names, by the heading of their column."""
    return translated(_dataset(ctx, TRANSLATIONS))[1].get(species, {})


def _dataset(ctx: RunContext, name: str) -> bytes:
    with suppress(ToolError):
        return ctx.attachment(f"dataset:{name}").data
    return b"{}"


@lru_cache(maxsize=1)
def _parsed_ranges(data: bytes) -> dict[str, str]:
    return dict(json.loads(data))


@lru_cache(maxsize=1)
def translated(data: bytes) -> tuple[Checklist, dict[Species, dict[str, str]]]:
    """The checklist with the names of a dataset of `Translations`, and those names by species."""
    checklist = get_checklist()
    translations: Translations = json.loads(data)
    resolve = lru_cache(maxsize=None)(checklist.resolve)
    meanings: dict[str, Meaning] = {}
    by_species: dict[Species, dict[str, str]] = defaultdict(dict)
    for language, names in translations.items():
        for scientific_name, name in names.items():
            match = resolve(scientific_name)
            if match is None or match.kind == "near":
                continue
            kind = "translated" if match.is_certain else match.kind
            meanings[name] = join(meanings.get(name), Meaning(kind, match.species))
            if match.kind == "scientific":
                by_species[match.species[0]][language] = name
            elif match.kind in ("synonym", "inferred"):
                by_species[match.species[0]].setdefault(language, name)
    return checklist.with_translations(meanings) if meanings else checklist, dict(by_species)
