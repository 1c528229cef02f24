"""Holding a model's words about birds to the records that its tools gave. Each `check` raises `UnsupportedAnswer`."""

import re
from collections.abc import Collection, Sequence

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.checklist.groups import GROUPS, group_named
from covey_agents.specialists.birds.checklist.species import CATEGORIES
from covey_agents.specialists.birds.checklist.spelling import key_of, words_of
from covey_agents.specialists.birds.fact_check import check_bird_facts
from covey_agents.specialists.birds.taxonomy.statuses import STATUSES
from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.case import Case
from covey_core.errors import UnsupportedAnswer

_EDITION = "AviList 2025"
_TAXON = re.compile(r"\b[a-z]{2,}(?:idae|iformes)\b|(?<=\bgenus )(?:is )?\W?((?-i:[A-Z][a-z]+))", re.IGNORECASE)
_BINOMIAL = re.compile(
    r"(?:[*_(]|\b(?:scientific|[Ll]atin) name\b[^.]{0,60}?\bis\W+)([A-Z][a-z]+ [a-z]{3,})\b(?=[*_).,\"”]|$)"
)
_CATEGORY_WORDS = [words for words in STATUSES if words not in ("not threatened", "not endangered")]
_STATUS_WORDS = "|".join(words.replace(" ", r"[\s-]+") for words in _CATEGORY_WORDS)
_STATUS = re.compile(rf"\b(?:(?i:{_STATUS_WORDS})|{'|'.join(CATEGORIES)})\b")
_CLAUSE_END = re.compile(r"[;:]|, (?=it\b|they\b)|\b(?:and|but|while|whereas|although|though|so|because|as it)\b")
_KIND = re.compile(
    r"\b(?:is|are) (?:not )?(?:an? )?(?:(?:species|kind|type|member)s? of (?:the )?)?([\w-]+)\b(?! [A-Z])"
    r"|\b([\w-]+) family\b"
)
_LINK = re.compile(r"https?://[^\s<>)\]]+")
_DENIAL = re.compile(
    r"\b(?:not|cannot|unable|n't)\b.{0,30}\b(?:find|found|place|determine|identif|provide|answer|contain|mention|specif)"
    r"|\bno (?:information|data|record)",
    re.IGNORECASE,
)
_HISTORY_OR_CAUSE = re.compile(
    r"\b(?:(?:was|were) once|formerly|previously|used to|no longer|(?:has|have) since|rediscover\w*|(?:up|down)listed"
    r"|(?:threatened|endangered) by|(?:due|owing) to|because of)\b",
    re.IGNORECASE,
)
_UNCHECKABLE = re.compile(
    r"\b(?:(?:more|less|fewer)(?: \w+){0,2}|rarer|safer) than\b|\b(?:over|under|at (?:least|most)) \d"
    r"|\d (?:hundred|thousand|million|dozen)\b|\brespectively\b",
    re.IGNORECASE,
)
_ALONE = re.compile(r"\b(?:(?:only|sole) (?:\w+ )?(?:member|representative)|of its own|monotypic)\b", re.IGNORECASE)
_OF_ALL = re.compile(r"\b(?:all|every|each|both|they|none|neither)\b", re.IGNORECASE)
_REPORTING = """
    according also answer assessed based belong bird called category checklist classification classified classifier
    common confidence conservation considered currently data english fall family found genus given good great identified
    image include indicate information iucn known latin list listed mean member name order part photo picture placed
    provided question rated recognized red response same scientific share species status subspecies threatened total
"""
"""Words that say how a fact is recorded, and add none."""
_MOST_NEW_WORDS = 2


def check_claims(text: str, question: str, birds: Sequence[Species], evidence: str) -> None:
    """Check the names, taxa, categories, numbers and links in `text`.

    `birds` are the species that the tools gave, and `evidence` is all that they said, as text.
    """
    shown = f"{evidence}\n{question}"
    if _DENIAL.search(text) and not _DENIAL.search(evidence):
        raise UnsupportedAnswer("It said that the findings do not answer the question, and they do.")
    if (said := _HISTORY_OR_CAUSE.search(text)) and not mentions(shown, said[0]):
        raise UnsupportedAnswer("It spoke of a bird's history or of what threatens it, which no tool gave.")
    if (said := _UNCHECKABLE.search(text)) and not mentions(evidence, said[0]):
        raise UnsupportedAnswer(f'What it said with "{said[0]}" cannot be checked against the findings.')
    _check_names(text, question, birds, shown)
    for clause, subjects in _clauses(text, birds):
        is_of_all = bool(_OF_ALL.search(clause)) or prose.numbers(clause) == {len(birds)}
        _check_categories(clause, subjects or (birds if is_of_all else ()), shown)
        _check_taxa(clause, subjects)
        _check_is_alone(clause, subjects)
    known_numbers = prose.numbers(f"{shown} {_EDITION}")
    for sentence in prose.sentences(_LINK.sub("", text)):
        if unknown := prose.numbers(sentence) - known_numbers - {len(birds)}:
            raise UnsupportedAnswer(f"It gave the number {min(unknown):,}, which no tool gave.")
    for link in _LINK.findall(text):
        if link.rstrip(".,") not in shown:
            raise UnsupportedAnswer("It gave a link that no tool gave.")
    opinion = check_bird_facts(Case(question=question, answer=text))
    if opinion.vote == "reject":
        raise UnsupportedAnswer(f"It contradicted the checklist: {opinion.feedback.partition(' is wrong: ')[2]}")


def check_identity(text: str, question: str, labels: Collection[str]) -> None:
    """Check that `text` agrees to no bird of the question's but the `labels`, which the classifier gave."""
    if re.match(r"\W*yes\b", text, re.IGNORECASE) and not any(mentions(question, label) for label in labels):
        raise UnsupportedAnswer("It answered yes to something that the classifier did not say.")
    for match in get_checklist().find_in(question):
        if any(mentions(label, match.text) for label in labels):
            continue
        if any(mentions(each, match.text) and not prose.is_negated(each) for each in prose.sentences(text)):
            raise UnsupportedAnswer(f"It took the bird for the request's {match.text}, and the classifier did not.")


def warn_of_additions(text: str, shown: str) -> list[str]:
    """A warning if the text has a name, or a few other words, that are not in `shown`: the question and findings."""
    known = prose.terms(f"{shown} {_EDITION} {_REPORTING}")
    new = [word for root, word in prose.terms(text).items() if root not in known]
    has_new_name = any(re.search(rf"[\w,] {re.escape(word)}\b", text) for word in new if word.istitle())
    if len(new) <= _MOST_NEW_WORDS and not has_new_name:
        return []
    return [f"The model added words that the checklist does not vouch for: {', '.join(new[:12])}."]


def mentions(text: str, words: str) -> bool:
    """Whether the text has these words, whatever their case, accents and hyphens."""
    return f" {' '.join(words_of(words))} " in f" {' '.join(words_of(text))} "


def names_bird(text: str, bird: Species) -> bool:
    return key_of(bird.common_name) in key_of(text) or mentions(text, bird.scientific_name)


def is_in_group(bird: Species, group: str) -> bool:
    return not {bird.genus, bird.family, bird.order, bird.scientific_name}.isdisjoint(GROUPS[group])


def _check_names(text: str, question: str, birds: Collection[Species], shown: str) -> None:
    checklist = get_checklist()
    asked = {bird for match in checklist.find_in(question) if len(match.species) == 1 for bird in match.species}
    for match in checklist.find_in(text):
        is_one_bird = match.kind in ("english", "scientific", "synonym") and not group_named(words_of(match.text))
        if is_one_bird and not {*birds, *asked} & set(match.species) and not mentions(shown, match.text):
            raise UnsupportedAnswer(f"It named the {match.species[0].common_name}, which the tools did not give.")
    taxa = [said[1] or said[0] for said in _TAXON.finditer(text)]
    for name in [*taxa, *_BINOMIAL.findall(text)]:
        if not mentions(shown, name):
            raise UnsupportedAnswer(f"It gave the name {name}, which the tools did not give.")


def _clauses(text: str, birds: Sequence[Species]) -> list[tuple[str, list[Species]]]:
    """Each clause, with the birds that it is about: those that it names, or else those of the clause before."""
    subjects = list(birds) if len(birds) == 1 else []
    clauses = []
    for sentence in prose.sentences(text):
        named: list[Species] = []
        for clause in _CLAUSE_END.split(re.sub(r"^\W*(?:yes|no)\b[,.!]", "", sentence, flags=re.IGNORECASE)):
            found = [
                bird for match in get_checklist().find_in(clause) if len(match.species) == 1 for bird in match.species
            ]
            named = [*named, *(bird for bird in dict.fromkeys(found) if bird in birds and bird not in named)]
            subjects = named or subjects
            clauses.append((clause, subjects))
            # In "the Kea and the Kaka are parrots" the first clause only adds a subject.
            if _STATUS.search(clause) or _TAXON.search(clause) or re.search(r"\b(?:is|are|has|have)\b", clause):
                named = []
        if len(birds) > 1 and len(subjects) != 1:
            subjects = []
    return clauses


def _check_categories(clause: str, subjects: Sequence[Species], shown: str) -> None:
    clause = re.sub(r"(?i)\bred list of threatened species", "", clause)
    clause = re.sub(r"(?i)\b(?:at risk|in danger)\b", "threatened", clause)
    for said in _STATUS.finditer(clause):
        words = re.sub(r"[\s-]+", " ", said[0].lower())
        codes = set(STATUSES.get(words, [said[0]]))
        is_denied = prose.is_negated(clause[: said.start()])
        if not subjects and not mentions(shown, words) and not codes & set(_STATUS.findall(shown)):
            raise UnsupportedAnswer(f"It gave the category {said[0]}, which the tools did not give.")
        for bird in subjects:
            # In ordinary speech a Critically Endangered bird is "endangered".
            holds = bool({bird.category, bird.iucn} & codes) or (words == "endangered" and bird.category == "CR")
            if holds == is_denied:
                raise UnsupportedAnswer(f"It contradicted the checklist: the {bird.common_name} is {bird.status}.")


def _check_is_alone(clause: str, subjects: Sequence[Species]) -> None:
    """That a bird is the only one of its family, or of its genus or order if the clause says so."""
    if not _ALONE.search(clause):
        return
    for bird in subjects:
        rank = next((rank for rank in ("genus", "order") if mentions(clause, rank)), "family")
        count = len(get_checklist().members(getattr(bird, rank)))
        if (count == 1) == prose.is_negated(clause):
            raise UnsupportedAnswer(f"It contradicted the checklist: {getattr(bird, rank)} has {count} species.")


def _check_taxa(clause: str, subjects: Sequence[Species]) -> None:
    """A family, an order, a genus or an everyday group that the clause puts its birds in, or keeps them out of."""
    for bird in subjects:
        claims = [
            (said.start(), (said[1] or said[0]).title() in (bird.family, bird.order, bird.genus))
            for said in _TAXON.finditer(clause)
        ]
        for said in _KIND.finditer(clause):
            word = said[1] or said[2]
            if (group := group_named(words_of(word))) and not mentions(bird.common_name, word):
                claims.append((said.end(), is_in_group(bird, group)))
        if any(holds == prose.is_negated(clause[:at]) for at, holds in claims):
            truth = f"the {bird.common_name} is in the family {bird.family}, of the order {bird.order}"
            raise UnsupportedAnswer(f"It contradicted the checklist: {truth}.")
