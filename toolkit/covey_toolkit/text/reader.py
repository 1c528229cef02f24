"""Whether a passage holds the answer to a question, by an extractive model that was taught to find none."""

import threading
from typing import Any

from covey_toolkit.pretrained import load_pretrained, optional_model, run_model

_MAX_TOKENS = 384
_LONGEST_ANSWER = 40


class Reader:
    """`name` is a hub repository or a folder, with a model that was trained as for SQuAD 2.0."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForQuestionAnswering, AutoTokenizer

        self._tokenizer: Any = load_pretrained(AutoTokenizer, name)
        self._tokenizing = threading.Lock()
        self._model: Any = load_pretrained(AutoModelForQuestionAnswering, name, dtype="float32")

    def margin(self, question: str, passage: str) -> float:
        """How far the best answer's score is above that of no answer, in logits."""
        with self._tokenizing:
            inputs = self._tokenizer(question, passage, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        inside = [at for at, part in enumerate(inputs.sequence_ids(0)) if part == 1]
        output = run_model(self._model, inputs)
        starts, ends = output.start_logits[0], output.end_logits[0]
        spans = starts[inside, None] + ends[None, inside]
        is_span = spans.new_ones(spans.shape).triu().tril(_LONGEST_ANSWER).bool()
        return float(spans[is_span].max() - starts[0] - ends[0])


def get_reader(name: str) -> Reader | None:
    return optional_model(Reader, name)
