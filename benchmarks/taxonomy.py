"""Finding birds by name, with the checklist behind `get_bird_info`.

    python benchmarks/taxonomy.py

A typo is one seeded slip in each English name: a letter dropped, doubled, replaced, or swapped with the next.
"""

import random
import statistics
import string
import time

from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.checklist.tables import read_entries
from covey_agents.specialists.birds.taxonomy.question import parse_question


def mistyped(name, chance):
    at = chance.choice([at for at, letter in enumerate(name[:-1]) if letter.isalpha()])
    other = chance.choice([letter for letter in string.ascii_lowercase if letter != name[at].lower()])
    slips = ["", name[at] * 2, other]
    swapped = name[:at] + name[at + 1] + name[at] + name[at + 2 :]
    return chance.choice([swapped, *(name[:at] + slip + name[at + 1 :] for slip in slips)])


def share(label, cases, find):
    right, taken = 0, []
    for text, is_right in cases:
        started = time.perf_counter()
        found = find(text)
        taken.append(1000 * (time.perf_counter() - started))
        right += bool(found and is_right(found))
    times = f"{statistics.median(taken):.2f} ms at p50, {statistics.quantiles(taken, n=100)[-1]:.2f} at p99"
    print(f"{label}: {right:,} of {len(taken):,} ({right / len(taken):.2%}); {times}")


def in_a_sentence(name):
    return next(iter(parse_question(f"What is the status of the {name}?").names), None)


if __name__ == "__main__":
    checklist, chance = get_checklist(), random.Random(0)

    def cases(spell):
        return [(spell(each), lambda found, each=each: found.species == (each,)) for each in checklist.species]

    older = [entry.common_name for entry in read_entries("ebird_2021")]
    typos = cases(lambda each: mistyped(each.common_name, chance))
    for where, find in (("alone", checklist.resolve), ("in a sentence", in_a_sentence)):
        share(f"English names, {where}", cases(lambda each: each.common_name), find)
        share(f"scientific names, {where}", cases(lambda each: each.scientific_name), find)
        share(f"eBird 2021's names, {where}", [(name, lambda found: found.species) for name in older], find)
        share(f"one typo, {where}", typos, find)
