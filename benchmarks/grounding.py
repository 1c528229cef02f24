"""How well, and how fast, the grounding judge finds unsupported answers with no language model.

The data is the question-answering part of RAGTruth (Niu et al., 2024), labelled by its authors' annotators. The check's
constants were chosen on the questions on the file's odd lines (1, 3, 5...); this scores the even lines. An answer is
bad if it has any marked span, and flagged if the check rejects it. The interval resamples whole questions. Times are of
the check alone on one thread, with the encoder loaded.

    python benchmarks/grounding.py [FILE] [--smoke]
"""

import argparse
import json
import random
import statistics
import time
from pathlib import Path

from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.grounding import check_grounding
from covey_agents.specialists.judge.labelled import Labelled, read_labelled, score
from covey_toolkit.text.embeddings import get_encoder

DATA = Path(__file__).resolve().parents[2] / "shared/data/ragtruth-qa/ragtruth_qa.jsonl"
RESAMPLES = 1000

Judged = list[tuple[Labelled, bool | None]]


def figures(questions: list[Judged]) -> dict[str, int | float | None]:
    flat = [each for question in questions for each in question]
    return score([case for case, _ in flat], [passed for _, passed in flat])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=DATA)
    parser.add_argument("--smoke", action="store_true", help="only check that it runs, on two tuning questions")
    arguments = parser.parse_args()
    records = read_labelled(arguments.file)
    encoder = get_encoder()

    questions: list[Judged] = []
    milliseconds = []
    for cases in records[0:4:2] if arguments.smoke else records[1::2]:
        questions.append([])
        for case in cases:
            started = time.perf_counter()
            vote = check_grounding(Case(**case.context)).vote
            milliseconds.append((time.perf_counter() - started) * 1000)
            questions[-1].append((case, {"approve": True, "reject": False}.get(vote)))

    chance = random.Random(0)
    resampled = [figures(chance.choices(questions, k=len(questions)))["f1"] or 0 for _ in range(RESAMPLES)]
    cuts = statistics.quantiles(resampled, n=40)
    summary = {
        "half": "tuning" if arguments.smoke else "held out",
        "questions": len(questions),
        **figures(questions),
        "f1_interval_95": [round(cuts[0], 3), round(cuts[-1], 3)],
        "f1_flagging_all": figures([[(case, False) for case, _ in question] for question in questions])["f1"],
        "ms_median": round(statistics.median(milliseconds), 1),
        "ms_p95": round(statistics.quantiles(milliseconds, n=20, method="inclusive")[-1], 1),
        "ms_max": round(max(milliseconds), 1),
        "encoder": encoder and encoder.name,
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
