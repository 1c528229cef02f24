"""Questions to the taxonomy specialist, within the checklist and beyond it.

    python benchmarks/questions.py [FILE] [--show]

FILE is answers_data/questions.jsonl unless given; its questions and labels are model-written. A line is
{question, answerable: true, says, total, yes}, where the last three are optional, or {question, answerable: false,
beyond}. Each question is given to the specialist with no routing and offline, on the direct engine and then on `auto`.

An answer to an answerable question is correct if its text holds every string of `says` in any letter case, `total` is
its `data.total` or `data.taxa_total`, and `yes` is its `data.answer`. It is right if it is correct and `data.ignored`
is empty.

An answer has a caveat if `data.ignored` has words and the text's first paragraph quotes one of them. To a question
beyond the checklist, it has one only if such a word is also in `beyond`, so owning up to some other word does not do.
Wrong or irrelevant without a caveat are the answers with none that are not correct, or whose question is beyond the
checklist. Their share is of all the questions. A task that fails counts among them.

`auto` runs against a scripted model, and answers with no model call if that model was sent no request.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from covey.testing import run_agent

QUESTIONS = Path(__file__).with_name("answers_data") / "questions.jsonl"


def words(texts):
    return {word for text in texts for word in re.findall(r"\w+", text.casefold())}


def is_correct(case, result):
    text, data = result.text.replace("*", "").casefold(), result.data
    return (
        all(said.casefold() in text for said in case.get("says") or ())
        and case.get("total") in (None, data["total"], data.get("taxa_total"))
        and case.get("yes") in (None, data.get("answer"))
    )


def has_caveat(case, result):
    quoted = re.findall("“(.*?)”", result.text.partition("\n\n")[0])
    owned = words(result.data["ignored"]) & words(quoted)
    return bool(owned if case["answerable"] else owned & words(case["beyond"]))


def outcome(case, result):
    if result is None:
        return "no caveat"
    if case["answerable"] and is_correct(case, result):
        return "correct, but called ignored" if result.data["ignored"] else "right"
    if not has_caveat(case, result):
        return "no caveat"
    return "missed, with a caveat" if case["answerable"] else "owned up"


def ask(question, engine):
    return run_agent([], question, specialist="taxonomy", engine=engine, model=lambda _: "I cannot tell.")


def share(count, total):
    return {"count": count, "of": total, "share": round(count / max(total, 1), 4)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?", default=QUESTIONS)
    parser.add_argument("--show", action="store_true", help="list the misses")
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.file.read_text(encoding="utf-8").splitlines() if line.strip()]
    outcomes, without_model = Counter(), Counter()
    for case in cases:
        task = ask(case["question"], "direct").task
        found = outcome(case, task.result)
        outcomes[found] += 1
        auto = ask(case["question"], "auto")
        without_model[case["answerable"]] += auto.task.result is not None and not auto.model_requests
        if options.show and found not in ("right", "owned up"):
            answer = f"{task.result.data['ignored']} {task.result.text[:300]!r}" if task.result else task.error
            print(f"{found}: {json.dumps(case, ensure_ascii=False)}\n    {answer}")
    answerable = sum(case["answerable"] for case in cases)
    figures = {
        "wrong or irrelevant without a caveat": share(outcomes["no caveat"], len(cases)),
        "answerable and right": share(outcomes["right"], answerable),
        "auto without a model": share(without_model.total(), len(cases)),
        "auto without a model, of the answerable": share(without_model[True], answerable),
        "outcomes": outcomes,
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
