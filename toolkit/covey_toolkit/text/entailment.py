"""Whether one text follows from another, by a natural language inference model that is loaded on first use."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from covey_toolkit.pretrained import has_torch, load_pretrained

log = logging.getLogger(__name__)

_MAX_TOKENS = 512

# torch keeps a team of threads and scratch memory for each thread that calls it, so only this one does.
_inference = ThreadPoolExecutor(1, thread_name_prefix="entailment")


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
        self._model: Any = load_pretrained(AutoModelForSequenceClassification, name, dtype="float32")
        labels = {label.lower(): index for index, label in self._model.config.id2label.items()}
        self._columns = [labels["entailment"], labels["contradiction"]]

    def infer(self, premise: str, claims: Sequence[str]) -> list[Inference]:
        return _inference.submit(self._run, premise, list(claims)).result()

    def _run(self, premise: str, claims: list[str]) -> list[Inference]:
        import torch

        options = {"padding": True, "truncation": True, "max_length": _MAX_TOKENS, "return_tensors": "pt"}
        with torch.inference_mode():
            logits = self._model(**self._tokenizer([premise] * len(claims), claims, **options)).logits
        return [Inference(*row) for row in logits.softmax(-1)[:, self._columns].tolist()]


_loading = threading.Lock()
_models: dict[str, Entailment | None] = {}


def get_entailment(name: str) -> Entailment | None:
    """The model, or None if the name is "none", or torch is missing, or it cannot be loaded."""
    if name in ("", "none") or not has_torch():
        return None
    with _loading:
        if name not in _models:
            try:
                _models[name] = Entailment(name)
            except Exception as error:  # The hub, the file system and each architecture have errors of their own.
                log.warning("The entailment model %s cannot be loaded (%r). Going on with words alone.", name, error)
                _models[name] = None
        return _models[name]
