"""Whether a model's answer gives what the question asked of the findings. Each check raises `UnsupportedAnswer`."""

import re
from collections.abc import Sequence

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.checklist.species import CATEGORIES
from covey_agents.specialists.birds.claims import check_claims, mentions, names_bird
from covey_agents.specialists.birds.taxonomy.answer import Record, is_certain
from covey_agents.specialists.birds.taxonomy.question import Question, parse_question
from covey_agents.specialists.judge import prose
from covey_core.errors import UnsupportedAnswer
from covey_core.storable import to_json
from covey_core.tasks import Result

_ASKS_FOR = {
    "family": r"\bfamil(?:y|ies)\b",
    "order": r"\border\b",
    "genus": r"\bgenus\b",
    "scientific name": r"\b(?:scientific|latin|binomial)\b",
    "English name": r"\b(?:english|common|current) name\b|\bcalled\b|\bwh(?:at|ich) (?:bird|species) is\b",
    "Red List category": r"\b(?:status|red list|iucn|conservation|category|at risk)\b",
}
_HOW_MANY = re.compile(r"\bhow many\b|\bnumber of\b|\bcount\b", re.IGNORECASE)
_YES_OR_NO = re.compile(r"\W*(yes|no)\b\s*(?:[,.!—–-]|$)", re.IGNORECASE)
_COUNTED = re.compile(
    r"([\w,-]+) (?:(?!of\b)[a-z-]+ ){0,3}?(species|subspecies|famil(?:y|ies)|genera|orders|kinds|types)\b", re.I
)
_ONE = re.compile(r"(?<![\w-])(?:one|single) \w+$", re.IGNORECASE)
_SHARING = re.compile(r"\b(same|different|separate|distinct) (famil|order|gen)", re.IGNORECASE)
_OWNS_UP = re.compile(r"\b(?:checklist|avilist|response)\b.{0,30}(?:\bnot|\bno|cannot|n't)\b", re.IGNORECASE)
_WORDED = ("ambiguous", "split")
"""The kinds of open name that a model may put into its own words."""
_RANK_OF = {"famil": "family", "order": "order", "gen": "genus"}


def check_answer(text: str, asked: str, lookups: Sequence[Record], direct: Result, media: str) -> None:
    """`lookups` are the tools' results that hold species, and `media` is what they said of photos and recordings."""
    question = parse_question(asked)
    birds = species_of(lookups)
    check_claims(text, asked, birds, f"{direct.text}\n{media}\n{to_json(lookups)}")
    certain = species_of([found for found in lookups if "match" in found and is_certain(found)])
    if any("match" in found and found["match"] not in _WORDED and not is_certain(found) for found in lookups):
        raise UnsupportedAnswer("The name is not that of one wild species, which the direct answer explains.")
    _check_counts(text, lookups)
    _check_yes_or_no(text, asked, direct.data.get("answer"))
    if "answer" in direct.data and not certain:
        if not _YES_OR_NO.match(text):
            raise UnsupportedAnswer("It answered neither yes nor no.")
        return
    if len(certain) > 1:
        _check_sharing(text, certain)
    for bird in certain:
        _require_facts(text, asked, question, bird, is_alone=len(certain) == 1)
    for found in lookups:
        if "match" not in found or found["total"] > 1:
            _require_the_list(text, asked, question, found)


def check_leaves_out(text: str, ignored: Sequence[str], additions: Sequence[str]) -> None:
    """What the checklist could not take into account, the model must not speak to either, unless to say so."""
    beyond = prose.terms(" ".join(ignored)).keys()
    is_spoken_to = any(
        beyond & prose.terms(each).keys() and not _OWNS_UP.search(each) for each in prose.sentences(text)
    )
    if ignored and (is_spoken_to or additions or prose.is_negated(" ".join(ignored))):
        raise UnsupportedAnswer(f"The checklist cannot confirm what it said of “{' '.join(ignored[:8])}”.")


def is_complete(text: str, asked: str, lookups: Sequence[Record]) -> bool:
    """Whether the text leaves out no species, taxon or subspecies that was asked for, so that no list need follow."""
    if _HOW_MANY.search(asked):
        return True
    for found in lookups:
        names = [taxon["name"] for taxon in found.get("taxa", ())]
        if parse_question(asked).asks("subspecies"):
            names += [name.split()[-1] for record in found["species"] for name in record.get("subspecies", ())]
        is_list = "taxa" not in found and ("match" not in found or found["total"] > 1)
        if is_list and (found["total"] > len(found["species"]) or not _names_all(text, found)):
            return False
        if not all(mentions(text, name) for name in names):
            return False
    return True


def species_of(lookups: Sequence[Record]) -> list[Species]:
    names = dict.fromkeys(record["scientific_name"] for found in lookups for record in found["species"])
    return [get_checklist().members(name)[0] for name in names]


def _names_all(text: str, found: Record) -> bool:
    return all(names_bird(text, bird) for bird in species_of([found]))


def _check_counts(text: str, lookups: Sequence[Record]) -> None:
    """A number of species, subspecies or taxa must be that count, and not just some number of the findings."""
    records = [record for found in lookups for record in found["species"]]
    subspecies = {len(record["subspecies"]) for record in records if "subspecies" in record}
    taxa = {found["taxa_total"] for found in lookups if "taxa_total" in found}
    species = {len(records), *(found["total"] for found in lookups)}
    for found in lookups:
        species.update(count for code, count in found.get("by_status", {}).items() if mentions(text, CATEGORIES[code]))
        species.update(taxon[key] for taxon in found.get("taxa", ()) for key in ("species", "of"))
    for said in _COUNTED.finditer(text):
        unit = said[2].lower()
        counts = {"subspecies": subspecies, "families": taxa, "genera": taxa, "orders": taxa}.get(unit, species)
        numbers = {1} if _ONE.search(said[0]) else prose.numbers(said[0])
        if wrong := numbers - counts:
            raise UnsupportedAnswer(f"It counted {min(wrong):,} {unit}, which is not what the checklist has.")


def _check_yes_or_no(text: str, asked: str, truth: bool | None) -> None:
    said = _YES_OR_NO.match(text)
    if said is None:
        return
    if truth is None or prose.is_negated(asked):
        raise UnsupportedAnswer("It answered yes or no to something that the checklist does not settle.")
    if truth != (said[1].lower() == "yes"):
        raise UnsupportedAnswer(f"It answered {said[1].lower()}, and the checklist says otherwise.")


def _check_sharing(text: str, birds: Sequence[Species]) -> None:
    for sentence in prose.sentences(text):
        for said in _SHARING.finditer(sentence):
            rank = _RANK_OF[said[2].lower()]
            before = re.split(r"[,;]|\bbut\b", sentence[: said.start()])[-1]
            says_shared = (said[1].lower() == "same") != prose.is_negated(before)
            if says_shared != (len({getattr(bird, rank) for bird in birds}) == 1):
                raise UnsupportedAnswer(f"It was wrong about whether the birds share their {rank}.")


def _require_facts(text: str, asked: str, question: Question, bird: Species, *, is_alone: bool) -> None:
    """What was asked about a bird must be there. Where nothing particular was, any one of its facts will do."""
    given = {
        "family": mentions(text, bird.family),
        "order": mentions(text, bird.order),
        "genus": mentions(text, bird.genus),
        "scientific name": mentions(text, bird.scientific_name),
        "English name": mentions(text, bird.common_name),
        "Red List category": mentions(text, bird.status.partition(",")[0])
        or bool(re.search(rf"\b{bird.category}\b", text)),
    }
    wanted = [fact for fact, pattern in _ASKS_FOR.items() if re.search(pattern, asked, re.IGNORECASE)]
    if question.statuses:
        wanted.append("Red List category")
    if question.asks("code") and bird.common_name in asked and not any(mentions(text, code) for code in _codes(bird)):
        raise UnsupportedAnswer(f"It did not give the code of the {bird.common_name}.")
    if not is_alone and _SHARING.search(text):
        return
    if missing := [fact for fact in wanted if not given[fact]]:
        raise UnsupportedAnswer(f"It did not give the {missing[0]} of the {bird.common_name}.")
    if question.asks("subspecies"):
        count = len(bird.subspecies)
        is_listed = count > 0 and all(mentions(text, name.split()[-1]) for name in bird.subspecies)
        if not (is_listed or count in prose.numbers(text) or (count == 0 and prose.is_negated(text))):
            raise UnsupportedAnswer(f"It did not give the subspecies of the {bird.common_name}.")
    elif not wanted and not question.asks("photos", "recordings", "range"):
        given["English name"] = given["English name"] and not mentions(asked, bird.common_name)
        if not any(given.values()) and not _YES_OR_NO.match(text):
            raise UnsupportedAnswer(f"It gave nothing that was found about the {bird.common_name}.")


def _codes(bird: Species) -> list[str]:
    return list(get_checklist().index_names().current_codes.get(bird, {}).values())


def _require_the_list(text: str, asked: str, question: Question, found: Record) -> None:
    """A list must be counted rightly or named whole. Picking some of it, as if they were all, is no answer."""
    numbers = prose.numbers(text)
    if found["total"] == 0:
        is_given = 0 in numbers or prose.is_negated(text)
    elif "taxa" in found and question.asks("most"):
        is_given = bool(found["taxa"]) and mentions(text, found["taxa"][0]["name"])
    elif "taxa" in found:
        is_given = found["taxa_total"] in numbers or (
            found["taxa_total"] == 1 and mentions(text, found["taxa"][0]["name"])
        )
    else:
        is_whole = found["total"] == len(found["species"]) and _names_all(text, found)
        is_given = found["total"] in numbers or (is_whole and (found["total"] == 1 or not _HOW_MANY.search(asked)))
    if not is_given:
        raise UnsupportedAnswer(f"It neither counted nor named the {found['total']:,} species that were found.")
