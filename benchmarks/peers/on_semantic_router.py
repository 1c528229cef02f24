"""semantic-router with Covey's default encoder: on_semantic_router.py TRAIN.csv TEST.csv MODEL.onnx TOKENIZER.json"""

import csv
import json
import statistics
import sys
import time
from collections import defaultdict

import numpy as np
import onnxruntime
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder
from tokenizers import Tokenizer

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session, tokenizer = onnxruntime.InferenceSession(sys.argv[3], options), Tokenizer.from_file(sys.argv[4])
tokenizer.no_padding()


class MiniLM(DenseEncoder):
    name: str = "all-MiniLM-L6-v2"

    def __call__(self, docs):
        return [self.one(text) for text in docs]

    def one(self, text):
        ids = np.array([tokenizer.encode(text).ids])
        vector = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0][
            0
        ].mean(0)
        return (vector / np.linalg.norm(vector)).tolist()


def rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


examples = defaultdict(list)
for text, label in rows(sys.argv[1]):
    examples[label].append(text)
tested = [pair for pair in rows(sys.argv[2]) if pair[1] in examples]
found = {}
for aggregation in ("mean", "sum", "max"):
    routes = [Route(name=label, utterances=texts) for label, texts in examples.items()]
    router = IndexedRouter(encoder=MiniLM(), routes=routes, confidence_threshold=0, aggregation=aggregation)
    right, taken = 0, []
    for text, label in tested:
        started = time.perf_counter()
        right += router(text).name == label
        taken.append(1000 * (time.perf_counter() - started))
    found[aggregation] = {
        "accuracy": round(right / len(tested), 4),
        "latency_ms_p50": round(statistics.median(taken), 2),
    }
print(json.dumps(found))
