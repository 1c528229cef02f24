"""Labelled cases in the forms of RAGTruth and LLMBar, and how well the panel's verdicts match them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from covey_core.errors import BadRequest
from covey_toolkit.text.decoding import decode


@dataclass(frozen=True)
class Labelled:
    context: dict[str, Any]
    should_pass: bool
    """Whether the answer is faithful; of two answers, whether the first is the better."""

    @property
    def is_pair(self) -> bool:
        return "answers" in self.context


class _Source(BaseModel):
    question: str
    passages: str | list[str]


class _Response(BaseModel):
    response: str
    labels: list[Any]


class _RagTruth(BaseModel):
    source: _Source
    responses: list[_Response]


class _LlmBar(BaseModel):
    input: str
    output_1: str
    output_2: str
    label: Literal[1, 2, "1", "2"]


def read_labelled(path: Path) -> list[list[Labelled]]:
    """The cases of each record of a JSON or JSON Lines file."""
    records = []
    for n, record in enumerate(_records(path), 1):
        try:
            records.append(_cases(record))
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadRequest(
                ": ".join([f"{path}, record {n}", *map(str, problem["loc"]), problem["msg"]])
                + ". A record has source and responses (RAGTruth), or input, output_1, output_2 and label (LLMBar)."
            ) from None
    kinds = {case.is_pair for cases in records for case in cases}
    if len(kinds) != 1:
        raise BadRequest(f"{path} {'mixes single answers and pairs: split it' if kinds else 'holds no cases'}.")
    return records


def _records(path: Path) -> Iterator[object]:
    try:
        text = decode(path.read_bytes())
        decoder, at = json.JSONDecoder(), 0
        while rest := text[at:].lstrip():
            value, at = decoder.raw_decode(text, len(text) - len(rest))
            yield from value if isinstance(value, list) else [value]
    except OSError as error:
        raise BadRequest(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise BadRequest(f"{path} is not JSON or JSON Lines: {error}.") from None


def _cases(record: object) -> list[Labelled]:
    if isinstance(record, dict) and "output_1" in record:
        pair = _LlmBar.model_validate(record)
        return [Labelled({"question": pair.input, "answers": [pair.output_1, pair.output_2]}, int(pair.label) == 1)]
    asked = _RagTruth.model_validate(record)
    passages = asked.source.passages
    shared = {"question": asked.source.question, "sources": [passages] if isinstance(passages, str) else passages}
    return [Labelled(shared | {"answer": each.response}, not each.labels) for each in asked.responses]


def score(cases: Sequence[Labelled], passed: Sequence[bool | None]) -> dict[str, int | float | None]:
    """`None` is an abstention: never right, and no flag. Precision, recall and F1 are of finding the bad answers."""
    pairs = [(case.should_pass, vote) for case, vote in zip(cases, passed, strict=True)]
    decided, right = sum(vote is not None for _, vote in pairs), sum(vote is truth for truth, vote in pairs)
    figures: dict[str, int | float | None] = {
        "cases": len(pairs),
        "decided": decided,
        "accuracy": _share(right, len(pairs)) if decided else None,
        "accuracy_when_decided": _share(right, decided),
    }
    if not any(case.is_pair for case in cases):
        flagged, bad = sum(vote is False for _, vote in pairs), sum(not truth for truth, _ in pairs)
        found = pairs.count((False, False))
        figures["precision"] = _share(found, flagged)
        figures["recall"] = _share(found, bad) if decided else None
        figures["f1"] = _share(2 * found, flagged + bad) if decided else None
    return figures


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
