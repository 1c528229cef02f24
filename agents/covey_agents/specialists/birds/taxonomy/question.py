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
    """The keys of `_WANTS` whose words it has."""
    rank: str | None = None
    """Set when it asks for families, genera or orders in place of species."""
    page: int = 1
    any_species: int = 0
    """How many species it asks to have chosen at random."""

    @property
    def has_subject(self) -> bool:
        return bool(self.names or self.taxa)


def parse_question(text: str) -> Question:
    """Read names and taxa first, and the rest from the words that are left."""
    text = text[:LONGEST_READ].strip()
    found = _find_names(text)
    # A sure name is blanked out first, so that the "Owls" of "Snowy Owls" is not read as a group.
    sure = [match for match in found if match.kind not in ("ambiguous", "partial") or " " in match.text.strip()]
    rest = _blanked(text, [(match.start, match.end) for match in sure if not group_named([key_of(match.text)])])
    taxa, taxon_spans = _find_taxa(rest)
    names = [match for match in found if not _overlaps(match, taxon_spans)]
    rest = _blanked(rest, taxon_spans + [(match.start, match.end) for match in names])

    statuses = _find_statuses(rest)
    if statuses and len(names) == 1 and _is_plural_ending(names[0]):
        taxa.append(names[0].text.lower())  # "Which eagles are endangered?"
        names = []

    rest = rest.lower()
    wants = {want for want, words in _WANTS.items() if re.search(rf"(?<!\w)(?:{words})\b", rest)}
    rank = _find_rank(rest, wants)
    is_only_statuses = not _STATUS.sub("", text).strip(" ?!.")
    if rank or is_only_statuses:
        wants.add("list")
    return Question(names, taxa, statuses, wants, rank, page=_find_page(rest), any_species=_find_any_species(rest))


def _find_names(text: str) -> list[Match]:
    """The text as one name, or else the names within it, or else the text as one mistyped name."""
    checklist = get_checklist()
    whole = checklist.resolve(text.rstrip("?!. "))
    if whole is None:
        return checklist.find_in(text)
    if whole.kind == "typo":
        return checklist.find_in(text) or [whole]
    return [whole]


def _overlaps(match: Match, spans: list[tuple[int, int]]) -> bool:
    return any(start < match.end and match.start < end for start, end in spans)


def _find_statuses(text: str) -> list[str]:
    found = _STATUS.findall(_NOT.sub(" not ", text))
    return list(dict.fromkeys(re.sub(r"[\s-]+", " ", status) for status in found))


def _find_rank(text: str, wants: set[str]) -> str | None:
    rank_of = dict(_RANKS)
    if "most" in wants:  # "The biggest family" has its rank in the singular.
        rank_of |= {rank: rank for rank in _RANKS.values()}
    return next((rank for word, rank in rank_of.items() if re.search(rf"\b{word}\b", text)), None)


def _find_page(text: str) -> int:
    found = re.search(r"\bpage\s+(\d{1,4})\b", text)
    return max(1, int(found[1])) if found else 1


def _find_any_species(text: str) -> int:
    found = _ANY.search(text)
    if found is None:
        return 0
    written = found[1] or "two"
    count = int(written) if written.isdecimal() else _NUMBERS.index(written) + 1
    return min(10, count)


def _find_taxa(text: str) -> tuple[list[str], list[tuple[int, int]]]:
    """The text's higher taxa and groups, and where each starts and ends."""
    tokens = list(WORD.finditer(text))
    words = [fold(token[0]) for token in tokens]
    taxa: list[str] = []
    spans: list[tuple[int, int]] = []
    for at, token in enumerate(tokens):
        if spans and token.start() < spans[-1][1]:
            continue
        last = _last_word_of_group(words, at)
        if last is not None:
            taxa.append(text[token.start() : tokens[last].end()].lower())
            spans.append((token.start(), tokens[last].end()))
            continue
        # Some genera are English words (Bias, Dives), so one needs a capital, the word "genus", or to stand alone.
        is_marked = (at > 0 and token[0].istitle()) or "genus" in words or len(words) == 1
        if _HIGHER_TAXON.fullmatch(words[at]) or (is_marked and _is_genus(words[at])):
            taxa.append(words[at].title())
            spans.append(token.span())
    return taxa, spans


def _last_word_of_group(words: list[str], first: int) -> int | None:
    """Where the longest group name that starts at `first` ends. One has at most three words."""
    before = words[max(first - 2, 0) : first]
    for last in reversed(range(first, min(first + 3, len(words)))):
        if _is_group(before, words[first : last + 1], words[last + 1 : last + 2]):
            return last
    return None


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
