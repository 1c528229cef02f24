"""Taxonomy, research, image and the panel on a real language model, beside the direct engine.

    COVEY_MODEL=ollama:NAME python benchmarks/real_model.py --photos FOLDER [--only taxonomy] [--minutes 40]

The 60 requests and the panel's 20 answers are in real_model_data, and are model-labelled. They run one at a time on a
temporary offline fleet, with the scoring of `covey eval agent`. FOLDER holds, at any depth, the photos of
github.com/EliSchwartz/imagenet-sample-images. The classifier is ResNet-50, which must be in the Hugging Face cache.

A success contradicts the checklist if it has words that its case forbids, or states a family, an order, a Red List
category or a number of species other than its case's. This uses none of Covey's own checks. It compares words, so
each such answer is printed whole, to be read. A case that the time limit cuts off counts as wrong.
"""

import argparse
import json
import os
import re
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import yaml

from covey.evaluation.cases import read_cases
from covey.evaluation.running import Outcome, RunOptions, run_cases
from tests.fleets import Fleet

DATA = Path(__file__).with_name("real_model_data")
PARTS = ("taxonomy", "research", "image", "panel")
MODEL_VARIABLES = ("COVEY_MODEL", "OPENAI_", "ANTHROPIC_", "OLLAMA_")
STATEMENTS = {
    "family": r"\b[a-z]+idae\b",
    "order": r"\b[a-z]+iformes\b",
    "category": r"\b(?:least concern|near threatened|vulnerable|(?:critically )?endangered|extinct|data deficient)\b",
    "count": r"\b\d+(?= (?:\w+ ){0,2}species)",
}


def load(rows, folder, photos):
    """The rows as cases. They are written to the folder, since a case's photo is looked for beside its file."""
    for name in (row["image"] for row in rows if "image" in row):
        found = next(photos.rglob(name), None) or sys.exit(f"{photos} has no {name}.")
        shutil.copy(found, folder / name)
    path = folder / "cases.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return read_cases(path)[0]


def contradictions(outcome, facts):
    """What an answer states against its case's facts."""
    case, result = outcome.case, outcome.task.result
    found = [each.value for each in case.expectations if each.kind == "not_contains" and each.fault(result)]
    for kind, values in facts.items():
        true = {str(value).lower() for value in (values if isinstance(values, list) else [values])}
        stated = set(re.findall(STATEMENTS[kind], result.text.lower()))
        asked = set(re.findall(STATEMENTS[kind], case.text.lower()))
        # Beside the true value, a photo's runners-up and a count's parts have values of their own.
        if stated & true and (case.images or kind == "count"):
            continue
        # A value of the request may be repeated in order to deny it, but then the true one must be given.
        found += sorted(stated - true - (asked if stated & true else set()))
    return found


def run(client, cases, options, deadline):
    outcomes = []
    for case in cases:
        left = deadline - time.monotonic()
        if left > 0:
            outcomes += run_cases(client, [case], replace(options, timeout=min(options.timeout, left)))
        else:
            outcomes.append(Outcome(case, None, ["It was not run: --minutes had passed."]))
        print(f"{options.engine} {case.id}: {'wrong' if outcomes[-1].faults else 'right'}", file=sys.stderr)
    return outcomes


def print_requests(outcomes, facts):
    answered = [each for each in outcomes if each.task and each.task.result]
    for part in dict.fromkeys(each.case.specialist for each in outcomes):
        own = [each for each in outcomes if each.case.specialist == part]
        print(f"  {part}: {sum(not each.faults for each in own)} of {len(own)} right")
    print(f"  right: {sum(not each.faults for each in outcomes)} of {len(outcomes)}")
    own_words = sum(each.task.result.engine == "model" for each in answered)
    print(f"  in the model's own words: {own_words} of {len(outcomes)} ({own_words / len(outcomes):.0%})")
    if tokens := [each.task.usage.input_tokens for each in outcomes if each.task]:
        print(f"  input tokens a request: {sum(tokens) / len(tokens):.0f} on average, {max(tokens)} at most")
    checked = [(each, contradictions(each, facts[each.case.id])) for each in answered if each.case.id in facts]
    contradicting = [(each, words) for each, words in checked if words]
    print(f"  successes that contradict the checklist: {len(contradicting)} of {len(checked)}")
    for each, words in contradicting:
        print(f"    {each.case.id} says {', '.join(words)}: {each.task.result.text!r}")


def print_panel(outcomes):
    for truth in ("true", "false"):
        tasks = [each.task for each in outcomes if each.case.id.startswith(truth)]
        verdicts = [task.result.data["verdict"] for task in tasks if task and task.result]
        unjudged = len(tasks) - len(verdicts)
        print(f"  panel: approved {verdicts.count('approved')} of {len(tasks)} {truth} answers, {unjudged} not judged")


def print_failures(outcomes):
    for each in outcomes:
        if each.faults:
            result = each.task.result if each.task else None
            print(f"  FAILED {each.case.id}: {each.case.text}\n    {' '.join(each.faults)}")
            if result:
                print(f"    {result.engine} said: {result.text!r}")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--photos", type=Path, help="the folder of photos, for the image part")
    parser.add_argument("--minutes", type=float, default=40, help="the time for all the requests together")
    parser.add_argument("--timeout", type=float, default=180, help="the seconds for one request")
    parser.add_argument("--data", type=Path, default=DATA, help="another folder like real_model_data")
    parser.add_argument("--save", type=Path, help="write every answer to this JSON file")
    options = parser.parse_args()
    options.only = options.only or PARTS
    if not os.environ.get("COVEY_MODEL"):
        parser.error("Set COVEY_MODEL to the model to measure.")
    if "image" in options.only and not options.photos:
        parser.error("The image part needs --photos. Choose the other parts with --only.")
    return options


def main():
    options = parse_options()
    rows = yaml.safe_load((options.data / "requests.yaml").read_bytes())
    rows = [row for row in rows if row["specialist"] in options.only]
    if "panel" in options.only:
        rows += yaml.safe_load((options.data / "panel.yaml").read_bytes())
    facts = {row["id"]: row["checklist"] for row in rows if "checklist" in row}
    variables = {name: value for name, value in os.environ.items() if name.startswith(MODEL_VARIABLES)}
    saved = {}
    with Fleet(**variables, COVEY_IMAGE_CLASSIFIER="microsoft/resnet-50") as fleet:
        cases = load(rows, fleet.folder, options.photos)
        if "research" in options.only:
            fleet.run("docs", "add", options.data.resolve() / "documents")
        deadline = time.monotonic() + 60 * options.minutes
        for engine, name in (("direct", "direct"), ("model", variables["COVEY_MODEL"])):
            started = time.monotonic()
            outcomes = run(fleet.client, cases, RunOptions(engine=engine, timeout=options.timeout), deadline)
            print(f"{name}, in {time.monotonic() - started:.0f} s")
            if requests := [each for each in outcomes if each.case.specialist != "judge"]:
                print_requests(requests, facts)
            if "panel" in options.only:
                print_panel([each for each in outcomes if each.case.specialist == "judge"])
            print_failures(outcomes)
            sys.stdout.flush()
            if options.save:
                saved[name] = [each.task.model_dump(mode="json") for each in outcomes if each.task]
                options.save.write_text(json.dumps(saved, indent=1))


if __name__ == "__main__":
    main()
