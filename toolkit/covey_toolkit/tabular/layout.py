"""Which column holds what: the same rules for a table's headings and a JSON object's keys."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from covey_core.api.batches import ReadOptions
from covey_toolkit.tabular.json_values import cut_deep_parts, size_problem
from covey_toolkit.tabular.row import TOO_DEEP, BadFile, Problem, Row

# Headings by rank: a later rank is looked at only when no heading of an earlier one is there.
ASKING = (("input",), ("question", "prompt", "query", "request"))
WORDING = (("text", "message", "content"),)
IDS = (("customid",), ("id",))
IMAGES = (("image",), ("photo", "picture", "imageurl", "imagepath", "imagefile", "photourl", "photopath", "photofile"))
SPECIALISTS = (("specialist",),)
CONTEXTS = (("context",),)
KNOWN = ASKING + WORDING + IDS + IMAGES + SPECIALISTS + CONTEXTS

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


class ReaderOptions(ReadOptions):
    """The user's options, and what the caller of `read_rows` adds to them."""

    subjects: tuple[str, ...] = ()
    """Folded headings of a column of names. It holds the requests if no column of questions or photos does."""
    as_released: bool = False
    """Read as release 0.1.0 did. A stored batch's results are found by their rows' order, so that must not change."""


def fold(heading: str) -> str:
    """A heading without what people vary: case, spacing and punctuation."""
    plain = unicodedata.normalize("NFKC", heading).casefold()
    return "".join(filter(str.isalnum, plain)) or plain.strip()


def matching(headings: Iterable[str], ranks: Sequence[Sequence[str]]) -> list[str]:
    """The headings that are in the first rank that has any of them, in the singular or the plural."""
    folded = [(heading, fold(heading)) for heading in headings]
    for names in ranks:
        found = [heading for heading, name in folded if name in names or name.removesuffix("s") in names]
        if found:
            return found
    return []


def named_columns(options: ReadOptions) -> list[str]:
    """The headings that `column` or `template` names."""
    if options.template is None:
        return [] if options.column is None else [options.column]
    if options.column is not None:
        raise BadFile("Give --column or --template, not both.")
    names = [name for name in PLACEHOLDER.findall(options.template) if name]
    if not names:
        raise BadFile('The template names no column. Put a heading in braces: --template "What is {Name}?"')
    return names


def as_text(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.replace("\xa0", " ").replace("\0", "").strip()


@dataclass(frozen=True)
class Layout:
    """The headings of the columns that make a request."""

    template: str | None
    inputs: dict[str, str]
    """The headings that a request's text is made from, by the name that the template gives them."""
    id: str | None
    image: str | None
    specialist: str | None
    context: str | None
    notes: Sequence[str] = ()
    has_names: bool = False
    """Whether the inputs are columns of names, all of which name the same thing."""

    @classmethod
    def of(cls, headings: Sequence[str], options: ReaderOptions) -> "Layout":
        """Choose the columns. Raises `BadFile` unless the headings and options settle which holds the requests."""
        id_ = _first_matching(headings, IDS)
        image = _first_matching(headings, IMAGES)
        specialist = _first_matching(headings, SPECIALISTS)
        context = _first_matching(headings, CONTEXTS)
        inputs = {name: _find(name, headings) for name in named_columns(options)}
        notes = []
        if inputs and not options.as_released:
            for heading, flag in ((image, "photo"), (specialist, "specialist")):
                if heading and heading not in inputs.values() and not getattr(options, f"{flag}_column"):
                    notes.append(f"'{heading}' was left as it is. To use it, add --{flag}-column \"{heading}\".")
            image = specialist = None
        if options.photo_column:
            image = _find(options.photo_column, headings)
        if options.specialist_column:
            specialist = _find(options.specialist_column, headings)
        if not inputs:
            # Beside a photo, a name is the user's own label for it and no question.
            subjects = () if image else options.subjects
            found = matching(headings, (*ASKING, *WORDING, subjects))
            are_names = found == matching(found, [subjects])
            if (len(found) > 1 and not are_names) or not (found or image):
                others = [heading for heading in headings if heading not in (id_, specialist, context)]
                raise _ambiguous(found, others or headings)
            inputs = {heading: heading for heading in found}
        has_names = options.template is None and bool(matching(inputs.values(), [options.subjects]))
        return cls(options.template, inputs, id_, image, specialist, context, notes, has_names)

    def row(self, line: int, cells: dict[str, Any]) -> Row:
        """Make a row from its cells, which are keyed by heading."""
        row = Row(line, columns=cells)
        row.id = as_text(_cell(cells, self.id)) or None
        row.specialist = as_text(_cell(cells, self.specialist)) or None
        row.images = _as_texts(_cell(cells, self.image))
        row.context, context_problem = _as_object(_cell(cells, self.context))
        values = {name: as_text(cells[heading]) for name, heading in self.inputs.items()}
        empty = [self.inputs[name] for name, value in values.items() if not value]
        nested = [heading for heading in self.inputs.values() if isinstance(cells[heading], dict | list | bool)]
        if self.template is not None:
            row.text = _fill(self.template, values)
        elif nested:
            row.problem = Problem("invalid_row", f"'{nested[0]}' must be text.")
        else:
            row.text = next(filter(None, values.values()), "")
            row.names = list(dict.fromkeys(filter(None, values.values()))) if self.has_names else []
        template_has_gap = self.template is not None and bool(empty)
        if template_has_gap or not (row.text or row.images or row.problem):
            row.problem = Problem("empty_row", f"'{empty[0] if empty else self.image}' is empty.")
        row.problem = context_problem or row.problem
        return row


def _first_matching(headings: Sequence[str], ranks: Sequence[Sequence[str]]) -> str | None:
    found = matching(headings, ranks)
    return found[0] if found else None


def _cell(cells: dict[str, Any], heading: str | None) -> Any:
    return None if heading is None else cells[heading]


def _fill(template: str, values: dict[str, str]) -> str:
    """Put the values in for the template's placeholders, and one brace for each doubled brace."""
    return PLACEHOLDER.sub(lambda found: values[found[1]] if found[1] else found[0][0], template)


def _as_texts(cell: Any) -> list[str]:
    """The texts in a cell that holds one value or a list, without the empty ones."""
    values = cell if isinstance(cell, list) else [cell]
    texts = [as_text(value) for value in values]
    return [text for text in texts if text]


def _as_object(value: Any) -> tuple[dict[str, Any], Problem | None]:
    """Read a `context` cell as a JSON object. Any other content, such as prose, gives an empty context."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        if problem := size_problem(value):
            return {}, problem
        text, cuts = cut_deep_parts(value)
        if cuts:
            return {}, TOO_DEEP
        with suppress(ValueError):
            value = json.loads(text)
    return (value if isinstance(value, dict) else {}), None


def _find(name: str, headings: Sequence[str]) -> str:
    if name in headings:
        return name
    found = [heading for heading in headings if fold(heading) == fold(name)]
    if len(found) != 1:
        raise BadFile(f"No column is called '{name}'. The columns are {listed(headings)}.", code="unknown_column")
    return found[0]


def _ambiguous(rivals: Sequence[str], headings: Sequence[str]) -> BadFile:
    cause = (
        f"More than one column could hold the requests: {listed(rivals)}."
        if rivals
        else f"No column is called input, question or prompt; there are {listed(headings) or 'none'}."
    )
    example = next(iter(rivals or headings), "Name")
    return BadFile(
        f'{cause} Name one with --column "{example}", '
        f'or make the requests with --template "What is the status of {{{example}}}?"',
        code="ambiguous_file",
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name[:60]}'" for name in names[:20]) + (", ..." if len(names) > 20 else "")
