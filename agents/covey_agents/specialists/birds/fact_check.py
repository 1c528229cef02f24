"""Statements about birds that the checklist can settle: names, genus, family, order, Red List category, counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, cached_property

from covey_agents.specialists.birds.checklist import Match, get_checklist
from covey_agents.specialists.birds.checklist.species import CATEGORIES
from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.cancellation import checkpoint
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.conflicts import Sentence, unknown_numbers
from covey_agents.specialists.judge.opinion import Opinion

# Every bird of a clause is set against every fact in it, so their length is bounded. What is longer is left unchecked.
LONGEST_CLAUSE = 1000
LONGEST_QUESTION = 20_000
MOST_SUBJECTS = 100

_CODE_OF = {words.lower(): code for code, words in CATEGORIES.items()}
_FACT = re.compile(
    r"\b(?:(?P<family>[a-z]+idae)|(?P<order>[a-z]+iformes)|(?<=genus )(?:is )?(?P<genus>(?-i:[A-Z][a-z]+))"
    rf"|(?P<status>{'|'.join(sorted(_CODE_OF, key=len, reverse=True))}|(?-i:{'|'.join(CATEGORIES)})))\b",
    re.I,
)
_COUNT = re.compile(r"\b\d[\d,]*(?= species\b)|^\d[\d,]*(?=\W*$)")
_NAMING = re.compile(
    r"\b(?:scientific|latin|english|common) name|\bbinomial\b|\b(?:which|what) (?:bird|species) is", re.I
)
_RANK_ASKED = re.compile(
    r"\b(?:what|which)\b(?:['’]s| is)? (?:the |its )?(?:(?:bird|taxonomic) )?(family|order|genus)\b", re.I
)
_MEMBERSHIP = re.compile(r"\b(?:belongs? to|(?<=is a )member of|is in) (?:the )?(?:\w+ ){0,2}\W?$", re.I)
_CLAUSE_END = re.compile(r";|,? \b(?:and|but|while|whereas|which)\b")
_NOT_NOW = re.compile(r"\b(?:was|were|once|formerly|if|or|may|might|than|only|most|all|same)\b", re.I)
_FRAME = (
    "belong member family order genus species bird scientific Latin English common name binomial IUCN Red List listed "
    "status category conservation classified placed called known contains currently rated assessed checklist AviList"
)


@dataclass
class _Findings:
    confirmed: int = 0
    unchecked: int = 0
    wrong: dict[str, str] = field(default_factory=dict)
    """Each false sentence, and what the checklist says."""
    kinds: set[str] = field(default_factory=set)
    """Those of the facts that are confirmed."""


class _Question:
    """What the clauses of an answer need to know of its question, worked out once."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._is_read = len(text) <= LONGEST_QUESTION
        self.birds = _birds(text) if self._is_read else []
        self.asks_genus = re.search(r"\bgenus\b", text, re.I) is not None
        is_only_a_name = len(self.birds) == 1 and self.birds[0].text == text.strip(" .?:*_")
        self.asks_name = is_only_a_name or _NAMING.search(text) is not None
        self.taxa = _taxa(text)
        rank = _RANK_ASKED.search(text)
        self.wanted = (
            rank[1].lower() if rank else "name" if re.search(r"\b(?:scientific|latin) name", text, re.I) else None
        )

    @cached_property
    def asks_more(self) -> bool:
        """Whether it asks something that the checklist cannot answer."""
        rest = self._text
        for match in self.birds:
            rest = rest.replace(match.text, " ")
        return not self._is_read or _says_more(rest)


def check_bird_facts(case: Case) -> Opinion:
    findings = _Findings()
    question = _Question(case.question)
    subject = question.birds if len(question.birds) <= MOST_SUBJECTS else []
    for sentence in prose.sentences(case.answer):
        for clause in _CLAUSE_END.split(sentence):
            checkpoint()
            if len(clause) <= LONGEST_CLAUSE:
                subject = _weigh(findings, sentence, clause, subject, question)
            else:
                findings.unchecked += 1
                subject = []
    if findings.wrong:
        feedback = " ".join(f'"{sentence}" is wrong: {truth}' for sentence, truth in findings.wrong.items())
        score = findings.confirmed / (findings.confirmed + len(findings.wrong))
        return Opinion.reject(feedback, score / 2, [*findings.wrong]).as_exact()
    if not findings.confirmed:
        return Opinion.abstain("Without a language model it knows only the bird checklist, which does not settle this.")
    if findings.unchecked:
        return Opinion.abstain("The checklist confirms part of it, and says nothing about the rest.")
    if question.wanted and question.wanted not in findings.kinds:
        feedback = f"It is true, but the question asks for the {question.wanted}."
        is_bare = len(case.answer.split()) == 1
        return Opinion.reject(feedback, 0, [case.answer]).as_exact() if is_bare else Opinion.abstain(feedback)
    return Opinion.approve("The bird checklist confirms every statement.").as_exact()


def _weigh(findings: _Findings, sentence: str, clause: str, earlier: list[Match], question: _Question) -> list[Match]:
    """Add one clause to `findings`, and return the birds that the next clause may be about."""
    named = _birds(clause)
    masked = clause
    for match in named:
        masked = masked[: match.start] + " " * len(match.text) + masked[match.end :]
    # A question that the checklist cannot answer ("What hunts the Kea?") gives a bare reply another meaning.
    is_reply = not named and not set(prose.terms(masked)) & _frame_terms() and clause == sentence
    is_plain = not _says_more(masked) and not (is_reply and question.asks_more)
    facts = list(_facts(masked, named or earlier, question)) + list(_naming(clause, named, earlier, question))
    is_negated = prose.is_negated(re.sub(r"not evaluated|^no,", "", masked, flags=re.I))
    if not is_plain:
        # "Is preyed on by Accipitridae" and "is endangered in Ohio" say nothing that the checklist could deny.
        stated = len(named) == 1 and not _NOT_NOW.search(masked)
        facts = [fact for fact in facts if stated and _MEMBERSHIP.search(masked[: fact.at])]
    if is_negated and (len(facts) > 1 or not is_plain):
        facts = []
    findings.unchecked += not is_plain or (not facts and bool(prose.terms(masked)))
    for fact in facts:
        if fact.holds is None:
            findings.unchecked += 1
        elif fact.holds != is_negated:
            findings.confirmed += 1
            findings.kinds.add(fact.kind)
        else:
            findings.wrong[sentence] = fact.truth
    # After a clause about something else, "it" may no longer be the bird.
    return named or (earlier if is_plain or re.match(r"\W*(?:it|its|they)\b|\s", clause, re.I) else [])


@dataclass(frozen=True)
class _Fact:
    holds: bool | None
    """None if the name covers species that differ in this."""
    truth: str
    at: int = 0
    kind: str = ""


def _facts(masked: str, birds: list[Match], question: _Question) -> Iterator[_Fact]:
    if not birds:
        yield from _about_a_taxon(masked, question)
        return
    if question.asks_genus and re.fullmatch(r"[A-Z][a-z]+\W*", masked):
        masked = f"genus {masked}"
    for said in _FACT.finditer(masked):
        rank = str(said.lastgroup)
        for bird in birds:
            values = {getattr(each, rank) for each in bird.species}
            if len(values) > 1:
                yield _Fact(None, "")
                continue
            name = bird.species[0].common_name if len(bird.species) == 1 else bird.text
            (value,) = values
            if rank == "status":
                code, actual = _CODE_OF.get(said[rank].lower(), said[rank]), bird.species[0].category
                # In ordinary speech a Critically Endangered bird is "endangered".
                holds = actual == code or (said[rank] == "endangered" and actual == "CR")
                yield _Fact(holds, f"the Red List category of the {name} is {value}.")
            else:
                truth = f"the {name} is in the {rank} {value}."
                yield _Fact(value.lower() == said[rank].lower(), truth, said.start(), rank)


def _about_a_taxon(masked: str, question: _Question) -> Iterator[_Fact]:
    taxa = question.taxa | _taxa(masked)
    if "status" in taxa:
        return
    smallest = taxa.get("genus") or taxa.get("family") or taxa.get("order") or ""
    members = get_checklist().members(smallest)
    if not members:
        return
    if count := _COUNT.search(masked):
        holds = not unknown_numbers(Sentence(masked), [Decimal(len(members))])
        yield _Fact(holds, f"the checklist has {len(members)} species in {smallest}.", count.start())
    for rank in ("family", "order"):
        if taxa.get(rank, smallest) != smallest:
            actual = getattr(members[0], rank)
            yield _Fact(actual.lower() == taxa[rank].lower(), f"{smallest} is in the {rank} {actual}.", kind=rank)


def _naming(clause: str, named: list[Match], earlier: list[Match], question: _Question) -> Iterator[_Fact]:
    """An English and a scientific name that are said to be of one bird."""
    is_asked = question.asks_name and not question.asks_more
    pair = earlier + named if len(named) == 1 and (is_asked or _NAMING.search(clause)) else named
    english = {bird for each in pair if not _is_latin(each) for bird in each.species}
    latin = {each.species[0] for each in pair if _is_latin(each)}
    if len(english) != 1:
        return
    (bird,) = english
    if len(latin) == 1:
        yield _Fact(latin == english, f"the {bird.common_name} is {bird.scientific_name}.", kind="name")


def _birds(text: str) -> list[Match]:
    """The species named; failing those, loose names such as "ostrich". A guess at a typo is no ground for a veto."""
    found = get_checklist().find_in(text)
    sure = [each for each in found if each.kind in ("english", "scientific", "synonym") and len(each.species) == 1]
    loose = (each for each in found if each.kind in ("ambiguous", "partial", "split"))
    return sure or [each for each in loose if not text.startswith(" family", each.end)]


def _is_latin(match: Match) -> bool:
    """A synonym may be in either language. An older scientific name keeps its epithet, save for the ending."""
    epithet = match.species[0].scientific_name.split()[-1]
    return match.kind == "scientific" or (match.kind == "synonym" and match.text.split()[-1].startswith(epithet[:-2]))


def _says_more(masked: str) -> bool:
    rest = re.sub(r"\b[a-z]+(?= family\b)", " ", _COUNT.sub(" ", _FACT.sub(" ", masked)))
    is_genus = bool(get_checklist().members(rest.strip(" .")))
    extra = prose.terms(rest).keys() - _frame_terms()
    return bool((extra and not is_genus) or prose.numbers(rest) or _NOT_NOW.search(rest))


def _taxa(text: str) -> dict[str, str]:
    """The first genus, family, order and status that `text` names."""
    said = list(_FACT.finditer(text))
    return {str(each.lastgroup): each[str(each.lastgroup)] for each in reversed(said)}


@cache
def _frame_terms() -> frozenset[str]:
    return frozenset(prose.terms(_FRAME))
