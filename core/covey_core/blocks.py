"""Blocks: the parts of a result that the console draws. They are data, never markup.

Each has a text form, which stands in the result's `text`. So a client that knows nothing of blocks misses nothing, and
one that does draws each block in the place of its text.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictInt, model_validator

MAX_BLOCKS = 50
MAX_ROWS = 1000
MAX_COLUMNS = 50
MAX_ITEMS = 200
MAX_SERIES = 8

Number = StrictInt | FiniteFloat
Cell = str | bool | int | float | None
_MARKUP = re.compile(r"([\\`*\[\]|<]|(?<!\w)_|_(?!\w))")


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)


class _Block(_Data):
    title: str = ""
    text: str | None = None
    """Its text form, in Markdown. It is made from the data unless given, and empty if the answer says it all."""

    def as_text(self) -> str:
        if self.text is not None:
            return self.text
        heading = f"**{_escaped(self.title)}**\n\n" if self.title else ""
        return heading + self._data_as_text()

    def _data_as_text(self) -> str:
        raise NotImplementedError


class Table(_Block):
    """Rows of values under headings."""

    type: Literal["table"] = "table"
    columns: list[str] = Field(min_length=1, max_length=MAX_COLUMNS)
    rows: list[list[Cell]] = Field(max_length=MAX_ROWS)

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        for number, row in enumerate(self.rows, 1):
            if len(row) != len(self.columns):
                raise ValueError(f"row {number} has {len(row)} cells, and there are {len(self.columns)} columns")
        return self

    def _data_as_text(self) -> str:
        return _markdown_table(self.columns, self.rows)


class Figure(_Data):
    label: str
    value: str | Number
    note: str = ""


class Figures(_Block):
    """A few values, each with a label."""

    type: Literal["figures"] = "figures"
    items: list[Figure] = Field(min_length=1, max_length=MAX_ITEMS)

    def _data_as_text(self) -> str:
        return _bullets(f"{_escaped(each.label)}: {_escaped(each.value)}{_aside(each.note)}" for each in self.items)


class Series(_Data):
    name: str = ""
    values: list[Number | None]


class Chart(_Block):
    """Bars or lines. Each series has one value for each label, or None for a gap."""

    type: Literal["chart"] = "chart"
    kind: Literal["bar", "line"] = "bar"
    labels: list[str] = Field(min_length=1, max_length=MAX_ROWS)
    series: list[Series] = Field(min_length=1, max_length=MAX_SERIES)
    unit: str = ""

    @model_validator(mode="after")
    def _series_fit(self) -> Self:
        for number, series in enumerate(self.series, 1):
            if len(series.values) != len(self.labels):
                raise ValueError(f"series {number} has {len(series.values)} values for {len(self.labels)} labels")
        return self

    def _data_as_text(self) -> str:
        headings = [(each.name or "Value") + (f" ({self.unit})" if self.unit else "") for each in self.series]
        rows = zip(self.labels, *(each.values for each in self.series), strict=True)
        return _markdown_table(["", *headings], rows)


class Medium(_Data):
    url: str = Field(pattern=r"^(?i:https?://\S+)$|^att_[0-9a-f]{64}$", max_length=8000)
    """An http(s) address, or the id of one of the owner's attachments."""
    caption: str = ""
    credit: str = ""
    link: str = ""
    """The page that it comes from."""


class _Media(_Block):
    items: list[Medium] = Field(min_length=1, max_length=MAX_ITEMS)

    def _data_as_text(self) -> str:
        return _bullets(f"{_escaped(each.caption)} {each.url}{_aside(each.credit)}".lstrip() for each in self.items)


class Images(_Media):
    """Pictures, each with its caption and credit."""

    type: Literal["images"] = "images"


class Audio(_Media):
    """Recordings, each with its caption and credit."""

    type: Literal["audio"] = "audio"


class Card(_Data):
    front: str
    back: str
    notes: list[str] = []


class Cards(_Block):
    """Cards that show their back when they are opened."""

    type: Literal["cards"] = "cards"
    items: list[Card] = Field(min_length=1, max_length=MAX_ROWS)

    def _data_as_text(self) -> str:
        return _bullets(f"**{_escaped(each.front)}** {_escaped(each.back)}" for each in self.items)


class Download(_Data):
    name: str
    path: str = Field(pattern=r"^/v1/tasks/\w+/\w+\?format=\w+$")


class Downloads(_Block):
    """The files that a task's result can be exported as."""

    type: Literal["downloads"] = "downloads"
    items: list[Download] = Field(min_length=1, max_length=MAX_ITEMS)

    def _data_as_text(self) -> str:
        return _bullets(f"{_escaped(each.name)}: {each.path}" for each in self.items)


AnyBlock = Table | Figures | Chart | Images | Audio | Cards | Downloads
Block = Annotated[AnyBlock, Field(discriminator="type")]


def list_in(text: str, first_item: str, count: int) -> str:
    """The `count` lines of a text from the one that starts as `first_item`, for a block that stands for them.

    It is empty if there are no such lines, as where a model has worded the answer.
    """
    lines = text.split("\n")
    for start, line in enumerate(lines):
        items = lines[start : start + count]
        if line.startswith(first_item) and sum(each.startswith("- ") for each in items) == count:
            return "\n".join(items)
    return ""


def _escaped(value: Cell) -> str:
    """The value on one line, with nothing in it that Markdown would read as markup."""
    return "" if value is None else _MARKUP.sub(r"\\\1", " ".join(str(value).split()))


def _aside(text: str) -> str:
    return f" ({_escaped(text)})" if text else ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _markdown_table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    lines = [f"| {' | '.join(map(_escaped, row))} |" for row in [headings, *rows]]
    lines.insert(1, "|---" * len(headings) + "|")
    return "\n".join(lines)
