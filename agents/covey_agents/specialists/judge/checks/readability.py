"""Faults of style that counting can find. The limits are lenient, since long words are no fault in a technical text."""

from collections import Counter

from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.opinion import Opinion

EASY_WORDS = 25
MOST_WORDS = 70
MOST_REPEATS = 2


def check_readability(case: Case) -> Opinion:
    text = prose.FENCE.sub("", case.answer)
    lengths = [(each, len(each.split())) for each in prose.sentences(text)]
    if not lengths:
        return Opinion.abstain("There is no prose to read.")
    faults = {each: f"Split this sentence of {count} words" for each, count in lengths if count > MOST_WORDS}
    for (each, count), times in Counter(lengths).items():
        if times > MOST_REPEATS and count > 4:
            faults[each] = f"Say this once, not {times} times"
    if faults:
        feedback = " ".join(f'{fix}: "{each[:80]}…"' for each, fix in faults.items())
        return Opinion.reject(feedback, 0.5 * sum(each not in faults for each, _ in lengths) / len(lengths), [*faults])
    mean = sum(count for _, count in lengths) / len(lengths)
    return Opinion.approve("No sentence is overlong or repeated.", max(0.5, min(1, EASY_WORDS / mean)))
