"""Sentence embeddings from an ONNX encoder, loaded once in each process."""

import logging
import os
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covey_core.settings import get_settings

log = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

_WEIGHT_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 256
_MANY_TEXTS = 64
_MOST_CORES = 4
_TOKENS_A_BATCH = 256
_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH_ENDING = re.compile(r"(?:s|ed|ing|ly|ers?)$")
# An English encoder has some 30,000 tokens, nearly all in Latin letters, and a multilingual one several times as many.
_ENGLISH_TOKENS = 20_000
_MULTILINGUAL_TOKENS = 100_000
_TOKENS_OF_A_SCRIPT = 100
_KNOWN_SHARE = 0.5


class Encoder:
    """Mean-pooled, unit-length vectors. `name` is a hub repository or a folder, with ONNX weights."""

    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.name = name
        self._tokenizer = Tokenizer.from_file(_model_file(name, ["tokenizer.json"]))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Callers bring their own threads, and an idle pool spins.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(_model_file(name, _WEIGHT_FILES), options)
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.dimensions = int(self._encode_batch([self._tokenizer.encode("word").ids]).shape[1])

    def encode(self, texts: Sequence[str]) -> Vectors:
        vectors = np.empty((len(texts), self.dimensions), dtype=np.float32)
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))]
        by_length: dict[int, list[int]] = defaultdict(list)  # Texts of one length need no padding.
        for index, ids in enumerate(tokens):
            by_length[len(ids)].append(index)
        groups = []
        for length, indexes in by_length.items():
            size = max(1, _TOKENS_A_BATCH // length)
            groups += [indexes[start : start + size] for start in range(0, len(indexes), size)]
        batches = [[tokens[index] for index in group] for group in groups]
        if len(texts) < _MANY_TEXTS:
            encoded = list(map(self._encode_batch, batches))
        else:
            with ThreadPoolExecutor(min(_MOST_CORES, os.cpu_count() or 1)) as cores:
                encoded = list(cores.map(self._encode_batch, batches))
        for group, found in zip(groups, encoded, strict=True):
            vectors[group] = found
        return vectors

    def knows(self, word: str) -> bool:
        """Whether the word is common enough to have a token of its own."""
        return any(self._tokenizer.token_to_id(form) is not None for form in (word, f"▁{word}", f"Ġ{word}"))

    def can_read(self, text: str) -> bool:
        """Whether the text, in lower case, is in a language that the encoder has learned.

        It gives any other text a vector too, which is near to whatever else it cannot read.
        """
        words = _WORD.findall(text)
        if not words:
            return any(map(str.isdecimal, text))
        if self._tokenizer.get_vocab_size() > _MULTILINGUAL_TOKENS or self._tokens_by_script["LATIN"] < _ENGLISH_TOKENS:
            return 2 * sum(self._tokens_by_script[_script(word)] >= _TOKENS_OF_A_SCRIPT for word in words) >= len(words)
        known = [word for word in words if word.isascii() and self._is_english(word)]
        return sum(map(len, known)) >= _KNOWN_SHARE * sum(map(len, words))

    def _is_english(self, word: str) -> bool:
        """Whether it is a token, or a token with an English ending."""
        return self.knows(word) or self.knows(_ENGLISH_ENDING.sub("", word))

    @cached_property
    def _tokens_by_script(self) -> Counter[str]:
        words = (_WORD.search(token.lstrip("Ġ")) for token in self._tokenizer.get_vocab())
        return Counter(_script(word[0]) for word in words if word)

    def _encode_batch(self, tokens: list[list[int]]) -> Vectors:
        ids = np.array(tokens, dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = self._session.run(None, {name: feed[name] for name in self._inputs})[0].sum(axis=1)
        return np.asarray(pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-9), dtype=np.float32)


def _script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]


def _model_file(name: str, choices: Sequence[str]) -> str:
    """The first of `choices` that the model has. The cache is asked first, so that a start needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    is_folder = Path(name).is_dir()
    for choice in choices:
        found = str(Path(name, choice)) if is_folder else try_to_load_from_cache(name, choice)
        if isinstance(found, str) and Path(found).exists():
            return found
    if not is_folder:
        for choice in choices:
            try:
                return hf_hub_download(name, choice)
            except EntryNotFoundError:
                continue
    raise FileNotFoundError(f"found none of {', '.join(choices)}")


_loading = threading.Lock()
_encoders: dict[str, Encoder | None] = {}


def get_encoder(name: str | None = None) -> Encoder | None:
    """The configured encoder, or None if it cannot be had: routing and search then go on with words alone."""
    name = name or get_settings().encoder
    with _loading:
        if name not in _encoders:
            try:
                _encoders[name] = Encoder(name)
            except Exception as error:
                log.warning("The encoder %s cannot be loaded (%s). Going on with text features alone.", name, error)
                _encoders[name] = None
        return _encoders[name]
