"""What a question is about: the birds, taxa and everyday groups that it names."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, replace

from covey_agents.specialists.birds.checklist import Checklist, Match, Species, get_checklist
from covey_agents.specialists.birds.checklist.groups import group_named
from covey_agents.specialists.birds.checklist.spelling import WORD, fold, key_of, words_of
from covey_agents.specialists.birds.taxonomy.selection import called_so, members

_HIGHER_TAXON = re.compile(r"[a-z]{3,}(id+(ae|ea)|iform(e?s|e))")
_ENGLISH_GENERA = frozenset({"bias", "dives", "alle", "passer", "indicator", "pastor", "nestor", "sylvia", "pica"})
_COUNTED_BEFORE = re.compile(r"\b(?:species|kinds?|types?|sorts?|many|which|every|each|any|all)(?: of)?\s+$")
_COUNTED_AFTER = re.compile(r"\s+(?:species|famil(?:y|ies)|gen(?:us|era)|order)\b")
_RANK_BEFORE = re.compile(r"(?<!what )(?<!which )(?<!same )\b(?:family|order|genus)\s+$")
_PLACE_BEFORE = re.compile(r"\b(?:in|from|at|around|across|near|birds? of|(?:native|endemic) to)\s+$", re.IGNORECASE)
_RANK_AFTER = re.compile(r"\s+(family|order|genus)\b")
_MOST_OF_A_FAMILY = 0.8


@dataclass(frozen=True)
class Subject:
    """A bird's name with its `match`, or else a taxon or a group."""

    text: str
    """As the tools take it."""
    start: int
    end: int
    match: Match | None = None
    is_denied: bool = False

    @property
    def species(self) -> frozenset[Species]:
        """Raises `ToolError` for a taxon that is not on the checklist."""
        return frozenset(self.match.species if self.match else members(self.text))


def find_subjects(checklist: Checklist, text: str, ordinary: Container[str]) -> list[Subject]:
    """In the text's order."""
    mentions = [each for each in _mentions(checklist, text, ordinary) if not _is_a_place(text, each)]
    # A sure name comes first, so that the "Owls" of "Snowy Owls" is not read as a group.
    sure = [each for each in mentions if not _may_be_a_kind(each)]
    taxa = _taxa(checklist, text, sure, ordinary)
    found = list(taxa)
    for match in mentions:
        if any(each.start < match.end and match.start < each.end for each in taxa):
            continue
        if match not in sure and called_so(match.text) and _is_general(text, match.start, match.end):
            found.append(Subject(match.text.lower(), match.start, match.end))
        else:
            found.append(Subject(match.text, match.start, match.end, match))
    subjects: list[Subject] = []
    for each in sorted(found, key=lambda each: each.start):
        if subjects and _is_its_noun(text, subjects[-1], each):
            subjects[-1] = replace(subjects[-1], end=each.end)
        else:
            subjects.append(each)
    return [_with_rank(text, each) for each in subjects]


def _is_a_place(text: str, match: Match) -> bool:
    """A kind of bird takes an article or a plural, so the Turkey of "birds in Turkey" is none."""
    is_bare = match.kind == "ambiguous" and " " not in match.text and not match.text.endswith("s")
    return (
        is_bare and _PLACE_BEFORE.search(text, 0, match.start) is not None and not _COUNTED_AFTER.match(text, match.end)
    )


def _is_its_noun(text: str, first: Subject, second: Subject) -> bool:
    """In "Phylloscopus warblers" the noun only says what they are, and some of them are called otherwise."""
    if first.match or second.match or text[first.end : second.start] != " " or not first.text.istitle():
        return False
    own = get_checklist().members(first.text)
    return not second.text.istitle() and 2 * len(second.species.intersection(own)) > len(own)


def _mentions(checklist: Checklist, text: str, ordinary: Container[str]) -> list[Match]:
    """The text as one name, or else the names within it, or else the text as one mistyped name."""
    name = text.rstrip("?!. ")
    name += "." if text.startswith(f"{name}.") and name.endswith((" sp", " spp", " L")) else ""
    meaning = checklist.forms.read(name)
    if meaning and meaning.kind == "code" and name.lower() in ordinary and not name.isupper():
        meaning = None
    whole = [Match(name, *meaning)] if meaning else []
    if meaning and meaning.kind != "typo":
        return whole
    if not meaning and re.search(r"\d{4}", name) and (taxon := checklist.forms.taxon(name)):
        return [Match(name, "sp", taxon)]
    found = checklist.mentions_in(text, ordinary)
    is_one_name = len(found) == 1 and not found[0].is_certain and not any(word in ordinary for word in words_of(name))
    return whole if whole and (is_one_name or not found) else found


def _may_be_a_kind(match: Match) -> bool:
    """Whether its words may also stand for all the birds of a kind, as "robin", "chaffinch" and "wood warbler" may."""
    words = words_of(match.text)
    if group := group_named(words):
        return match.kind != "english" or key_of(group) != "".join(words)
    if match.kind == "near":
        return any(group_named(words[start:]) for start in range(len(words) - 2))
    return match.kind in ("ambiguous", "synonym") and bool(called_so(match.text))


def _is_general(text: str, start: int, end: int) -> bool:
    """ "Eagles", "eagle species" and "kinds of eagle" are all of them. "The eagle" is one bird, whichever it is."""
    word = words_of(text[start:end])[-1]
    is_plural = word.endswith(("geese", "mice")) or (word.endswith("s") and not word.endswith(("ss", "is", "us")))
    is_plural = is_plural and not re.search(r"['’]s$", text[start:end])
    lower = text.lower()
    return bool(is_plural or _COUNTED_BEFORE.search(lower, 0, start) or _COUNTED_AFTER.match(lower, end))


def _taxa(checklist: Checklist, text: str, names: list[Match], ordinary: Container[str]) -> list[Subject]:
    """The orders, families, genera and groups among the words that are no part of these names."""
    tokens = [token for token in WORD.finditer(text) if not any(m.start <= token.start() < m.end for m in names)]
    words = [fold(token[0]) for token in tokens]
    found: list[Subject] = []
    for at, token in enumerate(tokens):
        if found and token.start() < found[-1].end:
            continue
        is_named_genus = "genus" in words[max(at - 1, 0) : at + 2] and words[at] != "genus"
        ends = [tokens[last].end() for last in reversed(range(at, min(at + 3, len(tokens))))]
        end = next((end for end in ends if _is_group(checklist, text, token.start(), end)), None)
        if end and not (is_named_genus and checklist.members(words[at])):
            found.append(Subject(text[token.start() : end].lower(), token.start(), end))
        elif _HIGHER_TAXON.fullmatch(words[at]):
            found.append(Subject(words[at].title(), *token.span()))
        elif checklist.members(words[at]) and words[at] not in ordinary:
            is_marked = len(words) == 1 or (at > 0 and token[0].istitle()) or words[at] not in _ENGLISH_GENERA
            if is_named_genus or (is_marked and checklist.resolve(words[at]) is None):
                found.append(Subject(words[at].title(), *token.span()))
    return found


def _is_group(checklist: Checklist, text: str, start: int, end: int) -> bool:
    group = group_named(words_of(text[start:end]))
    if group is None:
        return False
    is_plural = key_of(text[start:end]) != key_of(group)
    return is_plural or _is_general(text, start, end) or checklist.resolve(group) is None


def as_kind(subject: Subject) -> Subject:
    """The subject as all the birds of its kind, as in "is it a thrush?"."""
    match = subject.match
    if match and match.kind != "english" and (group_named(words_of(match.text)) or called_so(match.text)):
        return replace(subject, text=match.text.lower(), match=None)
    return subject


def _with_rank(text: str, subject: Subject) -> Subject:
    """Take in the rank that labels a taxon. "The crow family" is the family that nearly all crows are in."""
    if subject.match:
        return subject
    lower = text.lower()
    is_taxon = subject.text.istitle()
    if is_taxon and (before := _RANK_BEFORE.search(lower, 0, subject.start)):
        return replace(subject, start=before.start())
    after = _RANK_AFTER.match(lower, subject.end)
    if after is None or re.search(r"\b(?:which|what|biggest|largest|smallest)\s+$", lower[: subject.start]):
        return subject
    if is_taxon:
        is_its_rank = after[1] == {"ae": "family", "es": "order"}.get(subject.text[-2:], "genus")
        return replace(subject, end=after.end()) if is_its_rank else subject
    species = subject.species
    [(name, count)] = Counter(getattr(each, after[1]) for each in species).most_common(1)
    is_group = group_named(words_of(subject.text)) is not None
    if count >= (1 if is_group else _MOST_OF_A_FAMILY) * len(species):
        return replace(subject, text=name, end=after.end())
    return replace(subject, end=after.end()) if is_group else subject
