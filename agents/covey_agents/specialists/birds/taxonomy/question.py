"""What a sentence asks of the checklist."""

import re
from dataclasses import dataclass, field

from covey_agents.specialists.birds.checklist import Match, get_checklist
from covey_agents.specialists.birds.checklist.groups import group_named
from covey_agents.specialists.birds.checklist.species import CATEGORIES
from covey_agents.specialists.birds.checklist.spelling import WORD, fold, key_of
from covey_agents.specialists.birds.taxonomy.selection import STATUSES

LONGEST_READ = 5000
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_STATUS_WORDS = "|".join(name.replace(" ", r"[\s-]+") for name in STATUSES)
_STATUS = re.compile(rf"\b(?:(?i:not)\s+)?(?:(?i:{_STATUS_WORDS})|{'|'.join(CATEGORIES)})\b")
_NOT = re.compile(r"n['’]t\b|\bnon\b-?|\b(?:other than|except|excluding|no longer)\b", re.IGNORECASE)
_HIGHER_TAXON = re.compile(r"[a-z]{3,}(id+(ae|ea)|iform(e?s|e))")
_WANTS = {
    "photos": r"images?|photos?|photographs?|pictures?|pics?|looks? like",
    "recordings": r"audio|recordings?|songs?|sounds?|(?<!you )calls?|sings?|vocali[sz]ations?|hear",
    "subspecies": r"sub-?species|races",
    "comparison": r"compare|comparison|differ\w*|versus|vs|related|same",
    "range": r"range|where|lives?|found|distribution",
    "natural history": r"eats?|diet|feeds?|nests?|eggs|wingspan|weighs?|how (?:big|large|tall)|lifespan|migrat\w+",
    "most": r"most|biggest|largest",
    "list": r"species|birds|families|genera|orders|list|which|how many|count|show|all",
    "earlier": r"it|its|it's|they|them|their|that|those|these|this|ones|next|more|^and|^what about|page",
}
_KINDS_OF = ("species of", "kinds of", "types of")
_RANKS = {"families": "family", "genera": "genus", "orders": "order"}
_ANY = re.compile(
    rf"\b(?:any|random|some|for)\s+(\d{{1,2}}|{'|'.join(_NUMBERS)})?\s*(?:random\s+)?(?:species|birds?)\b"
)


@dataclass
class Question:
    names: list[Match] = field(default_factory=list)
    taxa: list[str] = field(default_factory=list)
    """Orders, families, genera and everyday groups."""
    statuses: list[str] = field(default_factory=list)
    wants: set[str] = field(default_factory=set)
    rank: str | None = None
    """Set when it asks for families, genera or orders in place of species."""
    page: int = 1
    any_species: int = 0

    @property
    def has_subject(self) -> bool:
        return bool(self.names or self.taxa)


def parse_question(text: str) -> Question:
    text, checklist = text[:LONGEST_READ].strip(), get_checklist()
    whole = checklist.resolve(text.rstrip("?!. "))
    found = [whole] if whole and whole.kind != "typo" else checklist.find_in(text) or ([whole] if whole else [])
    question = Question()
    sure = [match for match in found if match.kind not in ("ambiguous", "partial") or " " in match.text.strip()]
    rest = _blanked(text, [(match.start, match.end) for match in sure if not group_named([key_of(match.text)])])
    spans = _find_taxa(rest, question.taxa)
    question.names = [
        match for match in found if not any(start < match.end and match.start < end for start, end in spans)
    ]
    rest = _blanked(rest, spans + [(match.start, match.end) for match in question.names])

    statuses = _STATUS.findall(_NOT.sub(" not ", rest))
    question.statuses = list(dict.fromkeys(re.sub(r"[\s-]+", " ", said) for said in statuses))
    rest = rest.lower()
    if question.statuses and len(question.names) == 1 and _is_plural_ending(question.names[0]):
        question.taxa.append(question.names.pop().text.lower())  # "Which eagles are endangered?"
    question.wants = {want for want, words in _WANTS.items() if re.search(rf"(?<!\w)(?:{words})\b", rest)}
    if not _STATUS.sub("", text).strip(" ?!."):
        question.wants.add("list")
    ranks = _RANKS | {rank: rank for rank in _RANKS.values() if "most" in question.wants}  # "The biggest family".
    question.rank = next((rank for word, rank in ranks.items() if re.search(rf"\b{word}\b", rest)), None)
    if question.rank:
        question.wants.add("list")
    if page := re.search(r"\bpage\s+(\d{1,4})\b", rest):
        question.page = max(1, int(page[1]))
    if asked := _ANY.search(rest):
        count = asked[1] or "two"
        question.any_species = min(10, int(count) if count.isdecimal() else _NUMBERS.index(count) + 1)
    return question


def _find_taxa(text: str, taxa: list[str]) -> list[tuple[int, int]]:
    """Add the text's higher taxa and groups to `taxa`, and return where they stand."""
    tokens = list(WORD.finditer(text))
    words = [fold(token[0]) for token in tokens]
    spans: list[tuple[int, int]] = []
    for at, token in enumerate(tokens):
        if spans and token.start() < spans[-1][1]:
            continue
        for last in range(min(at + 2, len(words) - 1), at - 1, -1):
            if _is_group(words[max(at - 2, 0) : at], words[at : last + 1], words[last + 1 : last + 2]):
                taxa.append(text[token.start() : tokens[last].end()].lower())
                spans.append((token.start(), tokens[last].end()))
                break
        else:
            # Some genera are English words (Bias, Dives), so one needs a capital, the word "genus", or to stand alone.
            marked = (at > 0 and token[0].istitle()) or "genus" in words or len(words) == 1
            if _HIGHER_TAXON.fullmatch(words[at]) or (marked and _is_genus(words[at])):
                taxa.append(words[at].title())
                spans.append(token.span())
    return spans


def _is_plural_ending(match: Match) -> bool:
    return match.kind == "ambiguous" and match.text.lower().endswith(("s", "geese"))


def _is_genus(word: str) -> bool:
    checklist = get_checklist()
    return bool(checklist.members(word)) and checklist.resolve(word) is None


def _is_group(before: list[str], words: list[str], after: list[str]) -> bool:
    """ "Owls", "owl species" and "kinds of owl" are the group. "Rainbow Owl" is one bird's name, if it is anything."""
    group = group_named(words)
    if group is None:
        return False
    plural = "".join(words) != key_of(group)
    counted = after in (["species"], ["family"], ["families"]) or " ".join(before) in _KINDS_OF
    return plural or counted or get_checklist().resolve(group) is None


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    for start, end in spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return text
