"""Whether the panel, with no language model, tells a claim from its twin with one fact swapped.

Each line of the file has a source, a claim that it supports, and the same claim with one number, name, direction,
denial, subject or date changed. The pairs are model-labelled, and nothing was tuned on them.

    python benchmarks/claims.py [FILE] [--show] [--smoke]
"""

import argparse
import json
import statistics
import time
from collections import Counter
from pathlib import Path

from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.registry import CHECKS
from covey_agents.specialists.judge.consensus import Votes
from covey_agents.specialists.judge.opinion import Opinion
from covey_agents.specialists.judge.panel import choose_panel
from covey_agents.specialists.judge.settings import JudgeSettings
from covey_toolkit.text.entailment import get_entailment

DATA = Path(__file__).with_name("answers_data") / "claims.jsonl"


def verdict_on(case: Case) -> str:
    panel = choose_panel(case)
    opinions = [CHECKS[judge.check](case) if judge.check else Opinion.abstain("No check.") for judge in panel.judges]
    return Votes(panel, opinions, "direct").decide().verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=DATA)
    parser.add_argument("--show", action="store_true", help="list false claims approved and true ones rejected")
    parser.add_argument("--smoke", action="store_true", help="only check that it runs, on two pairs")
    arguments = parser.parse_args()
    pairs = [json.loads(line) for line in arguments.file.read_text().splitlines()][: 2 if arguments.smoke else None]
    model = get_entailment(JudgeSettings.load().entailment_model)

    verdicts: dict[str, Counter[str]] = {"true": Counter(), "false": Counter()}
    seconds = []
    for pair in pairs:
        for truth, counts in verdicts.items():
            started = time.perf_counter()
            verdict = verdict_on(Case(answer=pair[truth], sources=[pair["source"]]))
            seconds.append(time.perf_counter() - started)
            counts[verdict] += 1
            if arguments.show and (truth, verdict) in (("true", "rejected"), ("false", "approved")):
                print(f"{truth}, {verdict}: {pair[truth]} | {pair['source']}")
    timing = {"seconds_median": round(statistics.median(seconds), 3)}
    print(json.dumps({"pairs": len(pairs), **verdicts, **timing, "entailment_model": model and model.name}))


if __name__ == "__main__":
    main()
