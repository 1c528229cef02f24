"""A name together with the words beside it, which may make it another bird's, or no one bird's."""

import re
from collections.abc import Container

from covey_agents.specialists.birds.checklist.forms import LONGEST_FORM, Forms
from covey_agents.specialists.birds.checklist.groups import GROUPS, group_named
from covey_agents.specialists.birds.checklist.sentences import find_names
from covey_agents.specialists.birds.checklist.species import Match, in_order
from covey_agents.specialists.birds.checklist.spelling import FUNCTION_WORDS, WORD, fold, words_of

NOTES = frozenset(
    words_of(
        """male males female females adult adults ad juvenile juveniles juv immature imm subadult young baby chick
        chicks fledgling nestling duckling gosling cygnet drake hen cock pair pairs flock breeding nesting singing
        calling wintering migrating flying dead injured leucistic albino ringed banded eclipse heard seen wild
        one two three four five six seven eight nine ten several lone single favourite 1st 2nd 3rd winter summer
        plumage morph phase"""
    )
)
"""Words that tell a bird's age, sex, number or state, and so leave its species as it is."""
DOUBTS = frozenset(words_of("possible possibly poss probable probably prob maybe presumed putative likely cf aff"))
_MARKS_BEFORE = frozenset(words_of("domestic domesticated farmyard hybrid unidentified"))
_DETERMINERS = frozenset(words_of("the a an my our this that"))
_MOST_WORDS_BEFORE = 3

_JOINT = r"(?:\s*[/×]\s*|\s+[xX]\s+)"
_NAME_WORD = r"[^\W\d_][\w'’-]*"
_JOINED_BEFORE = re.compile(rf"(?:(?:{_NAME_WORD} ){{0,2}}{_NAME_WORD}{_JOINT})+$")
_JOINED_AFTER = re.compile(rf"(?:(?: {_NAME_WORD})?{_JOINT}{_NAME_WORD}(?: {_NAME_WORD}){{0,2}})+")
_MARK_AFTER = re.compile(
    r"\s+(?:spp?|spec)\b\.?|\s+(?:hybrids?|cross|(?:(?:f|forma|var)\.?\s+)?domestic\w*)\b|\s*\([^()]{1,60}\)"
    r"|\s*\[[^\[\]]{1,60}\]|\s+(?:subsp|ssp)\.?\s+\w+|,?\s+[A-Z][^\W\d]+,\s*\d{4}\b",
)
_WORD_BEFORE = re.compile(rf"({_NAME_WORD})\.?\s+$")
_WORD_AFTER = re.compile(rf"[ -]({_NAME_WORD})")
_LATIN_ENDING = re.compile(r"[a-z]{3,}(?:us|a|um|is|i|ae|ens|ans|oides)")
_QUERIED = re.compile(r"([^?]{1,200}?) ?\(?\?+\)?")
_UNIDENTIFIED = re.compile(rf"({_NAME_WORD})\s+spp?\b\.?")


def read_cell(forms: Forms, cell: str) -> Match | None:
    """A cell as one name, or else the one mention in it."""
    cell = cell.strip()
    if (queried := _QUERIED.fullmatch(cell)) and (meaning := forms.read(queried[1])) and meaning.is_certain:
        return Match(cell, "near", meaning.species, unread=("?",))
    if meaning := forms.read(cell):
        return Match(cell, *meaning)
    if taxon := forms.taxon(cell):
        return Match(cell, "sp", taxon)
    mentions = find_mentions(forms, cell[:LONGEST_FORM], NOTES)
    if not mentions:
        return _with_unknown_genus(forms, cell)
    if len({match.species for match in mentions}) > 1:
        return Match(cell, "slash", in_order(each for match in mentions for each in match.species))
    rest = cell
    for match in mentions:
        rest = rest.replace(match.text, " ")
    return Match(cell, mentions[0].kind, mentions[0].species, unread=(*mentions[0].unread, *WORD.findall(rest)))


def _with_unknown_genus(forms: Forms, cell: str) -> Match | None:
    """Plants and beetles have the same epithets as birds, so an epithet alone only gives candidates."""
    binomial = re.match(r"[A-Z][a-z]+ ([a-z]{4,})\b", cell)
    namesakes = forms.names.latin.namesakes(binomial[1]) if binomial else ()
    return Match(cell, "near", namesakes) if namesakes else None


def find_mentions(forms: Forms, text: str, ordinary: Container[str]) -> list[Match]:
    """Each name in the text, grown over the words that belong to it."""
    names = find_names(forms.names, text, ordinary)
    for marked in _UNIDENTIFIED.finditer(text):
        is_new = not any(each.start < marked.end() and marked.start() < each.end for each in names)
        if is_new and (meaning := forms.read(marked[0])):
            names.append(Match(marked[0], *meaning, marked.start()))
    names.sort(key=lambda each: each.start)
    mentions: list[Match] = []
    for name in names:
        earliest = mentions[-1].end if mentions else 0
        if name.start < earliest:
            continue
        mention = _with_marks(forms, text, name, earliest, ordinary)
        latest = next((each.start for each in names if each.start >= mention.end), len(text))
        mention = _with_word_after(forms, text[:latest], mention, ordinary)
        mention = _with_words_before(forms, text, mention, earliest, ordinary)
        if mentions and (longer := _as_one_name(forms, text, mentions[-1], mention)):
            mentions[-1] = longer
        else:
            mentions.append(mention)
    return mentions


def _with_marks(forms: Forms, text: str, name: Match, earliest: int, ordinary: Container[str]) -> Match:
    """Take in what a slash or a cross joins to the name, and then a mark or a bracket after it."""

    def is_plain(word: re.Match[str]) -> bool:
        return fold(word[0]) in FUNCTION_WORDS or (fold(word[0]) in ordinary and not word[0].istitle())

    start, end = name.start, name.end
    if joined := _JOINED_BEFORE.search(text, max(earliest, start - LONGEST_FORM), start):
        words = list(WORD.finditer(text, joined.start(), start))
        start = max([joined.start(), *(word.end() + 1 for word in words[:-1] if is_plain(word))])
    if joined := _JOINED_AFTER.match(text, end, end + LONGEST_FORM):
        words = list(WORD.finditer(text, end, joined.end()))
        end = min([joined.end(), *(word.start() - 1 for word in words[1:] if is_plain(word))])
    if (start, end) != (name.start, name.end):
        name = _reread(forms, text, start, end) or name
    mark = _MARK_AFTER.match(text, name.end)
    return (_reread(forms, text, name.start, mark.end()) if mark else None) or name


def _reread(forms: Forms, text: str, start: int, end: int) -> Match | None:
    meaning = forms.read(text[start:end])
    return Match(text[start:end], *meaning, start) if meaning else None


def _with_word_after(forms: Forms, text: str, name: Match, ordinary: Container[str]) -> Match:
    """A third name that no list has, a further word with a capital, or "-like" leaves the bird in doubt."""
    after = _WORD_AFTER.match(text, name.end)
    if after is None:
        return name
    word = fold(after[1])
    is_latin = name.kind in ("scientific", "inferred") or (name.kind == "synonym" and name.text.split()[-1].islower())
    is_third = is_latin and word not in ordinary and _LATIN_ENDING.fullmatch(after[1])
    is_likeness = word in ("like", "type") and after[0].startswith("-")
    is_longer_name = after[1].istitle() and name.text[0].isupper() and not is_latin and name.kind != "code"
    is_longer_name = is_longer_name and not (word in NOTES or _is_ordinary(word, ordinary))
    if is_third or is_likeness or is_longer_name:
        return Match(text[name.start : after.end()], "near", name.species, name.start, (after[1],))
    return name


def _with_words_before(forms: Forms, text: str, name: Match, earliest: int, ordinary: Container[str]) -> Match:
    """The Australian Wood Duck is not the Wood Duck. Notes such as "male" are passed over."""
    start = name.start
    for _ in range(_MOST_WORDS_BEFORE):
        before = _WORD_BEFORE.search(text, max(earliest, start - LONGEST_FORM), start)
        if before is None:
            break
        word = "".join(words_of(before[1]))
        is_cut_off = before[0].rstrip().endswith(".") and word not in DOUBTS
        if is_cut_off or word in FUNCTION_WORDS or word in NOTES:
            break
        if word in _MARKS_BEFORE:
            return _reread(forms, text, before.start(), name.end) or name
        if word not in DOUBTS and (_is_ordinary(before[1], ordinary) or not _is_modifier(forms, text, before)):
            break
        start = before.start()
    # "Yellow warblers" and "small owls" pick among many birds, and name none.
    if start == name.start or (name.kind == "ambiguous" and _is_plural(name)):
        return name
    added = tuple(text[start : name.start].split())
    # Neither does "the heaviest swan", whose first word is in no bird's name.
    if name.kind == "ambiguous" and all(word.islower() and not forms.names.knows(fold(word)) for word in added):
        return name
    return Match(text[start : name.end], "near", name.species, start, added + name.unread)


def _is_ordinary(word: str, ordinary: Container[str]) -> bool:
    return all(part in ordinary or part in FUNCTION_WORDS for part in words_of(word))


def _is_modifier(forms: Forms, text: str, before: re.Match[str]) -> bool:
    """Whether the word describes the bird after it, and is no verb of which that is the object."""
    words = words_of(before[1])
    if all(map(forms.names.knows, words)):
        return True
    earlier = words_of(text[max(0, before.start() - 20) : before.start()])
    if earlier:
        return before[1][0].isupper() or earlier[-1] in _DETERMINERS
    return not words[-1].endswith("ing")


def _is_plural(name: Match) -> bool:
    return words_of(name.text)[-1] != words_of(name.species[0].common_name)[-1] and name.text.lower()[-1] in "se"


def _as_one_name(forms: Forms, text: str, first: Match, second: Match) -> Match | None:
    """Two names with only a space between them: "Mallard duck" is the Mallard, and a "Blue Jay Thrush" is not."""
    if text[first.end : second.start] not in (" ", "-") or second.kind not in ("ambiguous", "partial"):
        return None
    families = {each.family for each in second.species}
    if group := group_named(words_of(second.text)):
        families |= {each.family for taxon in GROUPS[group] for each in forms.members(taxon)}
    is_its_kind = all(each.family in families for each in first.species)
    is_statement = _is_plural(second) and (_is_plural(first) or "are" in words_of(text[: first.start]))
    if is_statement or not first.is_certain:
        return None  # "Are keas parrots?"
    whole = text[first.start : second.end]
    if is_its_kind:
        return Match(whole, first.kind, first.species, first.start)
    return Match(whole, "near", first.species, first.start, (second.text,))
