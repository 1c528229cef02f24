"""Whether one text follows from another, by a natural language inference model."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from covey_toolkit.pretrained import load_pretrained, optional_model, run_model

_MAX_TOKENS = 512


class Inference(NamedTuple):
    """Two probabilities. The rest is that the premise leaves the claim open."""

    follows: float
    contradicts: float


class Entailment:
    """`name` is a hub repository or a folder, with the labels `entailment` and `contradiction`."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        self.name = name
        self._tokenizer: Any = load_pretrained(AutoTokenizer, name)
        self._tokenizing = threading.Lock()
        self._model: Any = load_pretrained(AutoModelForSequenceClassification, name, dtype="float32")
        labels = {label.lower(): index for index, label in self._model.config.id2label.items()}
        self._columns = [labels["entailment"], labels["contradiction"]]

    def infer(self, premise: str, claims: Sequence[str]) -> list[Inference]:
        options = {"padding": True, "truncation": True, "max_length": _MAX_TOKENS, "return_tensors": "pt"}
        with self._tokenizing:
            inputs = self._tokenizer([premise] * len(claims), list(claims), **options)
        probabilities = run_model(self._model, inputs).logits.softmax(-1)
        return [Inference(*row) for row in probabilities[:, self._columns].tolist()]


def get_entailment(name: str) -> Entailment | None:
    return optional_model(Entailment, name)
