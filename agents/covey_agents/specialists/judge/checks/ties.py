"""Whether the sources tie an answer's numbers, names, directions and denials to the same subjects as it does."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import takewhile

from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.checks.conflicts import disagree, implies_no
from covey_agents.specialists.judge.checks.opposites import is_of_amount
from covey_agents.specialists.judge.checks.rivals import Mismatch, Rivals
from covey_agents.specialists.judge.checks.statements import Statement, Word, read_statements
from covey_toolkit.text.stemming import stem

RESTATED = 0.6
"""The share of a source's clause that a near copy of it holds."""
_MOST_ORIGINS = 6
_SAME_SPELLING = 0.9
_DIRECTED = frozenset(["doer", "done", "from", "to", "than"])
_MUTUAL_VERBS = "marry meet border play equal resemble merge draw face call tie link relate connect associate correlate"
_MUTUAL = frozenset(map(stem, _MUTUAL_VERBS.split()))


class SourceStatements:
    """The sources' statements by their words. `spend` is charged for the work of each comparison."""

    def __init__(self, sources: list[list[str]], spend: Callable[[int], None]) -> None:
        self._spend = spend
        self._statements: list[Statement] = []
        self._places: dict[str, list[int]] = defaultdict(list)
        self._neighbours: dict[str, set[str]] = defaultdict(set)
        self._topics: set[str] = set()
        for sentences in sources:
            first = self._statements[-1].sentence + 1 if self._statements else 0
            statements = [replace(each, sentence=first + each.sentence) for each in read_statements(sentences)]
            self._topics |= {word.key for each in statements[:1] for word in each.subject}
            self._statements += statements
        for place, statement in enumerate(self._statements):
            for key in statement.by_key:
                self._places[key].append(place)
            for one, two in zip(statement.words, statement.words[1:], strict=False):
                if one.phrase == two.phrase and not (one.is_verb or two.is_verb):
                    self._neighbours[one.key].add(two.key)
                    self._neighbours[two.key].add(one.key)

    def mismatch(self, claim: Statement, synonyms: Mapping[str, str]) -> Mismatch | None:
        """How a claim of a brief answer departs from the sources. `synonyms` has a source's key for a claim's."""
        reworded = {key for key in claim.by_key if key not in self._places}
        words = [replace(word, key=synonyms.get(word.key, word.key)) for word in claim.words]
        subject = tuple(replace(word, key=synonyms.get(word.key, word.key)) for word in claim.subject)
        claim = replace(claim, words=tuple(words), subject=subject)
        ranked = self._ranked(claim, 4 * _MOST_ORIGINS)
        if not ranked or len(claim.by_key) < 2 or any(self._is_sequel(claim, place) for place, _ in ranked):
            return None
        likeness = {place: _likeness(claim, self._statements[place]) for place, _ in ranked}
        best = max(likeness.values())
        origins = [place for place in sorted(likeness, key=lambda at: -likeness[at]) if likeness[place] > best - 0.5]
        found = []
        for place in origins[:_MOST_ORIGINS]:
            self._charge(claim, self._statements[place], times=10)
            mismatch = self._against(_with_amounts(claim, self._statements[place]), place, bool(reworded))
            if mismatch is None:
                return None
            found.append(mismatch)
        is_crowded = len(origins) > _MOST_ORIGINS  # One of the rest may agree.
        return replace(found[0], is_plain=all(each.is_plain for each in found) and not is_crowded)

    def _against(self, claim: Statement, place: int, is_reworded: bool) -> Mismatch | None:
        origin = self._statements[place]
        shared = sum(key in origin.by_key for key in claim.by_key)
        is_close = shared >= max(2, len(claim.by_key) / 2)
        lost = Rivals(self._statements, lambda key: self._places.get(key, ())).mismatch(claim, place)
        if why := _contradiction(claim, origin, is_wary=False):
            # With another verb the parts may change rightly, and a word that others lend may be the right one.
            is_sure = not (is_reworded and why.endswith("round")) and shared + 1 >= len(claim.by_key)
            return Mismatch(why, is_plain=is_close and (is_sure or bool(lost and lost.is_plain)))
        if lost:
            return lost
        if strays := self._strays(claim, place):
            return Mismatch(f'the sources do not tie {", ".join(strays[:4])} to "{origin.text}"', False)
        why = _doubt(claim, origin, is_reworded=is_reworded)
        return Mismatch(f'{why} "{origin.text}"', False) if why else None

    def rival_of_reply(self, question: Statement, reply: Statement) -> Mismatch | None:
        """Another figure or name that the statements most like the question offer in the place of a bare reply's.

        It is plain if those statements lack the reply's own.
        """
        ranked = self._ranked(question, _MOST_ORIGINS)
        answering = [self._statements[place] for place, count in ranked if count == ranked[0][1]]
        words = [word for statement in answering for word in statement.words]
        # A name that opens a sentence, or stands alone, is told from other words only by its capital.
        kinds = {word.key: "name" if word.text.istitle() and word.kind == "term" else word.kind for word in words}
        for own in reply.words:
            kind = "name" if own.text.istitle() and own.kind == "term" else own.kind
            if kind in ("term", "direction") or own.key in question.by_key:
                continue
            markers = {word.marker for word in words if word.key == own.key}
            for word in words:
                is_new = word.phrase >= 0 and word.key not in question.by_key and word.key not in reply.by_key
                if is_new and kinds[word.key] == kind and (not markers or word.marker in markers):
                    return Mismatch(f"the sources may answer {word.text}", is_plain=not markers)
        return None

    def mismatch_of_copy(self, claim: Statement) -> Mismatch | None:
        """How a claim of a long answer departs from a statement that it nearly copies. Only the surest signs count."""
        ranked = self._ranked(claim, _MOST_ORIGINS)
        if not ranked or len(claim.by_key) < 2:
            return None
        most = ranked[0][1]
        if not _is_near_copy(claim, self._statements[ranked[0][0]], most):
            return None
        if any(self._is_sequel(claim, place) for place, _ in ranked):
            return None
        # With more equally near statements than are compared, one of the rest may agree.
        is_crowded = len(ranked) == _MOST_ORIGINS and ranked[-1][1] == most
        found = []
        for place, count in ranked:
            if count < most and (count < most - 1 or count < 2):
                break
            origin = self._statements[place]
            self._charge(claim, origin)
            if why := _contradiction(claim, origin, is_wary=True):
                is_same_subject = all(word.key in origin.by_key for word in claim.subject)
                is_close = count >= max(2, len(claim.by_key) / 2) and (count == most or is_same_subject)
                found.append(Mismatch(why, is_close and _is_near_copy(claim, origin, count) and not is_crowded))
            elif strays := self._strays_of_copy(claim, origin, is_best=count == most):
                found.append(Mismatch(f'the sources do not tie {", ".join(strays[:4])} to "{origin.text}"', False))
            else:
                return None
        return max(found, key=lambda each: each.is_plain)

    def _ranked(self, claim: Statement, most: int) -> list[tuple[int, int]]:
        """The places of the statements that share most with the claim, and how many keys each shares."""
        places = [self._places.get(key, ()) for key in claim.by_key]
        self._spend(len(places) + sum(map(len, places)))
        return Counter(place for each in places for place in each).most_common(most)

    def _charge(self, claim: Statement, origin: Statement, times: int = 1) -> None:
        work = 1000 + 20 * len(claim.words) * (len(claim.words) + len(origin.words)) + 10 * len(origin.text)
        self._spend(times * work)

    def _is_sequel(self, claim: Statement, place: int) -> bool:
        """Whether the claim is the dated statement at `place`, with the fuller subject of the one before it."""
        origin, earlier = self._statements[place], self._statements[max(place - 1, 0)]
        if not origin.by_key.keys() < claim.by_key.keys() or not any(word.kind == "year" for word in origin.words):
            return False
        self._spend(1000 + 20 * len(claim.words) * (len(claim.words) + len(origin.words)) + len(earlier.words))
        opening = {word.key for word in takewhile(lambda word: word.kind != "number", earlier.words)}
        added = [word for key, word in claim.by_key.items() if key not in origin.by_key]
        return (
            any(word.key in opening for word in origin.subject)
            and all(word.key in opening and word.kind in ("term", "name") and not word.is_verb for word in added)
            and not _contradiction(claim, origin, is_wary=False)
        )

    def _strays(self, claim: Statement, place: int) -> list[str]:
        """The claim's words that the sources use only of something else."""
        origin = self._statements[place]
        strays = []
        for key, word in claim.by_key.items():
            if key in origin.by_key:
                strays += [word.text] if _is_opposite_denied(word, claim, origin) else []
            elif key in self._places and not any(
                self._may_lend(at, word, claim, place) for at in self._places[key][:50]
            ):
                strays.append(word.text)
        return strays

    def _may_lend(self, at: int, word: Word, claim: Statement, place: int) -> bool:
        """Whether what the statement at `at` says with this word may hold of the origin at `place` too."""
        lender, origin = self._statements[at], self._statements[place]
        self._spend(len(claim.words) * (len(origin.words) + len(lender.words)))
        if word.side not in _sides(lender, word.key) or prose.is_negated(lender.text) > prose.is_negated(claim.text):
            return False
        own = {each.key for each in lender.words if each.phrase >= 0}
        subject = {each.key for each in origin.subject}
        matches_predicate = any(key in claim.by_key for key in origin.by_key.keys() - subject)
        is_linked = lender.sentence == origin.sentence or not lender.by_key.keys().isdisjoint(origin.by_key)
        if is_linked and len(own & claim.by_key.keys()) > len(own) * RESTATED and word.kind != "name":
            return True  # The claim joins two statements about one thing.
        if word.is_verb and _has_other_verb(origin, claim):
            return False
        if word.kind == "name" and word.marker and _has_other_verb(lender, claim) and word.key not in self._topics:
            return False
        is_own_subject = any(each.key == word.key and each.phrase >= 0 for each in lender.subject)
        if not matches_predicate or implies_no(lender.text) or (at > place and is_own_subject and not is_linked):
            return False
        if word.kind == "name" and word.key not in self._topics:
            others = [each for each in origin.words if each.key not in claim.by_key and each.phrase >= 0]
            if any(each.marker == word.marker and (each.marker or each.kind == "name") for each in others):
                return False
        if word.kind == "direction" or (at > place and not is_linked and word.kind != "term"):
            return is_linked and not any(
                each.kind == "direction" and each.key not in claim.by_key for each in origin.words
            )
        is_subject = any(each.key == word.key for each in claim.subject)
        return (
            not is_subject
            or any(each.key in claim.by_key for each in origin.subject)
            or not _is_displaced(word, claim, origin)
        )

    def _strays_of_copy(self, claim: Statement, origin: Statement, *, is_best: bool) -> list[str]:
        strays = []
        for key, word in claim.by_key.items():
            if key in origin.by_key or key not in self._places:
                continue
            if is_best and (word.phrase < 0 or not (_is_figure(word) or _is_proper(word, claim))):
                continue
            self._spend(len(claim.words) * len(origin.words))
            is_attached = any(each in origin.by_key and each in self._neighbours[key] for each in claim.by_key)
            is_background = word.kind == "term" or (word.kind != "direction" and key in self._topics) or is_attached
            if not is_best or not is_background or word.kind == "year" or _is_displaced(word, claim, origin):
                strays.append(word.text)
        return strays


def _likeness(claim: Statement, origin: Statement) -> float:
    """Figures and names count double, and a short statement that is all in the claim beats a long one."""
    shared = [word for key, word in origin.by_key.items() if _sides(claim, key) & _sides(origin, key)]
    opposed = sum(key in claim.by_key for key in origin.by_key) - len(shared)
    weight = sum(1 if word.kind in ("term", "direction") or word.phrase < 0 else 2 for word in shared)
    return weight + opposed / 2 + 3 * len(shared) / len(origin.by_key)


def _with_amounts(claim: Statement, origin: Statement) -> Statement:
    """The claim with the origin's word for more or less in the place of its own, as "rose" for "higher"."""
    theirs = [each for each in origin.words if is_of_amount(each.text) and each.key not in claim.by_key]
    ours = [each for each in claim.words if is_of_amount(each.text) and each.key not in origin.by_key]
    if len(ours) != 1 or len(theirs) != 1:
        return claim
    return replace(
        claim, words=tuple(replace(each, key=theirs[0].key) if each is ours[0] else each for each in claim.words)
    )


def _doubt(claim: Statement, origin: Statement, *, is_reworded: bool) -> str | None:
    """Why a claim that shows no fault may still turn its origin round, in words that the origin follows."""
    is_denied, is_denying = prose.is_negated(claim.text), prose.is_negated(origin.text)
    if is_denied != is_denying and not implies_no(origin.text if is_denied else claim.text):
        return "it denies otherwise than"
    left_out = [each for each in origin.words if each.key not in claim.by_key]
    is_restated = is_reworded or any(key not in origin.by_key for key in claim.by_key)
    if is_denied == is_denying and is_restated and implies_no(" ".join(each.text for each in left_out)):
        return "it may deny otherwise than"
    unmatched = [each for each in claim.words if each.kind == "direction" and each.key not in origin.by_key]
    has_direction = any(each.kind == "direction" and each.key in origin.by_key for each in claim.words)
    if is_reworded and not has_direction and any(each.kind == "direction" and each.is_verb for each in left_out):
        return "it may go another way than"
    if any(is_of_amount(each.text) and each.text.lower() not in ("long", "falls") for each in unmatched):
        return "nothing says more or less in"
    if left_out and _has_changed_parts(claim, origin):
        return "it may give the parts otherwise than"
    return None


def _has_changed_parts(claim: Statement, origin: Statement) -> bool:
    """Whether two parties of the origin stand otherwise to each other. With another verb, that may mean anything."""
    ours, theirs = _doer(claim), _doer(origin)
    shared = [key for key, word in claim.by_key.items() if key in origin.by_key and not _is_figure(word)]
    was_done = [key for key in shared if key in ours and key not in theirs and origin.by_key[key].marker != "in"]
    is_done = [key for key in shared if key in theirs and key not in ours]
    are_names = {claim.by_key[key].text[0].isupper() for key in (*was_done, *is_done)} == {True}
    has_own_verb = any(each.is_verb and each.key not in origin.by_key for each in claim.words)
    is_active = any(claim.by_key[key].marker == "" for key in is_done) or any(each.is_passive for each in claim.words)
    is_same_verb = any(each.is_verb and each.key in origin.by_key for each in claim.words)
    if was_done and is_done and not is_same_verb and (are_names or (has_own_verb and is_active)):
        return True
    parties = [origin.by_key[key] for key in shared if origin.by_key[key].kind == "name" and key not in theirs]
    moves = {(each.marker, claim.by_key[each.key].marker) for each in parties if each.key not in ours}
    return not is_same_verb and any(was != now and was in ("to", "from", "under") for was, now in moves)


def _doer(statement: Statement) -> set[str]:
    """The keys of who acts: the words after a passive's "by", or else the subject."""
    if any(each.is_passive for each in statement.words):
        return {each.key for each in statement.words if each.marker == "by"}
    return {each.key for each in statement.subject}


def _is_opposite_denied(word: Word, claim: Statement, origin: Statement) -> bool:
    """What did not fall need not have risen."""
    return word.side not in _sides(origin, word.key) and prose.is_negated(origin.text)


def _has_other_verb(statement: Statement, claim: Statement) -> bool:
    """Whether it tells of another deed than the claim does."""
    verbs = [word for word in statement.words if word.is_verb]
    return bool(verbs) and not any(word.key in claim.by_key for word in verbs)


def _is_near_copy(claim: Statement, origin: Statement, shared: int) -> bool:
    return shared >= max(3, len(claim.by_key) - 1, RESTATED * len(origin.by_key))


def _is_displaced(word: Word, claim: Statement, origin: Statement) -> bool:
    """Whether the origin has another word where the claim has this one."""
    if word.key in {each.key for each in claim.subject}:
        return not any(each.key in claim.by_key for each in origin.subject) or bool(_rivals(word, claim, origin))
    if claim.by_key.keys() & origin.by_key.keys() <= {each.key for each in claim.subject}:
        return True
    others = [key for key, each in origin.by_key.items() if key not in claim.by_key and not _is_figure(each)]
    for verb in (key for key, each in claim.by_key.items() if each.is_verb and key in origin.by_key):
        if any(origin.role(key, verb) == claim.role(word.key, verb) for key in others):
            return True
    ours, theirs = list(claim.by_key), list(origin.by_key.values())
    for step in (-1, 1):
        beside = ours[claim.places[word.key] + step :: step] if claim.places[word.key] + step >= 0 else []
        anchor = next((key for key in beside if key in origin.by_key), None)
        at = -1 if anchor is None else origin.places[anchor] - step
        if 0 <= at < len(theirs) and theirs[at].key not in claim.by_key and theirs[at].marker == word.marker:
            return True
    return False


def _rivals(word: Word, claim: Statement, origin: Statement) -> list[Word]:
    """The origin's words of the same kind and in the same part, which the claim lacks."""
    is_subject = word.key in {each.key for each in claim.subject}
    subject = {each.key for each in origin.subject}
    return [
        each
        for each in origin.by_key.values()
        if each.kind == word.kind
        and each.key not in claim.by_key
        and (each.marker == word.marker or (word.kind == "year" and not origin.by_key.get(word.key)))
        and (_is_figure(word) or (each.key in subject) == is_subject)
    ]


def _contradiction(claim: Statement, origin: Statement, *, is_wary: bool) -> str | None:
    """`is_wary` is for a claim among many, where chance likeness is likelier: only the surest signs count."""
    shared = [key for key in claim.by_key if key in origin.by_key]
    opposed = [key for key in shared if not _sides(claim, key) & _sides(origin, key)]
    is_denial_alike = prose.is_negated(claim.text) == prose.is_negated(origin.text)
    is_all_shared = len(shared) == len(claim.by_key)
    is_turned = _is_turned(claim, origin, shared)
    if is_turned and not opposed and is_denial_alike:
        return "the source has the comparison the other way round"
    for key in opposed if is_all_shared or not is_wary else ():
        # "A is older than B" is "B is younger than A".
        if is_denial_alike and not is_turned and not _exchanged(claim, origin, shared, key):
            return f"the source says {origin.by_key[key].text}, not {claim.by_key[key].text}"
    for pivot in () if opposed else shared:
        is_relation = claim.by_key[pivot].is_verb or claim.by_key[pivot].kind == "direction"
        if (is_relation or (is_all_shared and not is_wary)) and (pair := _exchanged(claim, origin, shared, pivot)):
            return f"the source has {pair[0]} and {pair[1]} the other way round"
    for word in claim.by_key.values():
        is_sure = _is_figure(word) or _is_proper(word, claim)
        is_only_change = all(each.key in origin.by_key or each.phrase == word.phrase for each in claim.words)
        if (is_sure or (is_only_change and not is_wary)) and (rival := _replaced(word, claim, origin)):
            return f"the source has {_in_full(rival, origin)} where this has {_in_full(word, claim)}"
    is_same_subject = any(word.key in origin.by_key for word in claim.subject)
    if not opposed and is_same_subject and not is_wary and disagree(claim.text, origin.text):
        return "the source says the opposite"
    return None


def _is_turned(claim: Statement, origin: Statement, shared: list[str]) -> bool:
    """Whether both compare two opposites, such as north and south, but in different orders."""
    if " than " not in claim.text or " than " not in origin.text:
        return False
    both = [key for key in shared if len(_sides(claim, key) & _sides(origin, key)) > 1]
    return any(claim.by_key[key].side != origin.by_key[key].side for key in both)


def _in_full(word: Word, statement: Statement) -> str:
    """The whole of the name that `word` is part of."""
    if word.kind != "name":
        return word.text
    return " ".join(each.text for each in statement.words if each.kind == "name" and each.phrase == word.phrase)


def _sides(statement: Statement, key: str) -> set[int]:
    return {word.side for word in statement.words if word.key == key}


def _replaced(word: Word, claim: Statement, origin: Statement) -> Word | None:
    """The name or number that the origin has in this one's place."""
    if word.kind in ("term", "direction") or (word.phrase < 0 and origin.is_carried):
        return None
    if (same := origin.by_key.get(word.key)) and (
        same.marker == word.marker or word.marker not in ("from", "to", "by")
    ):
        return None
    rivals = _rivals(word, claim, origin)
    if word.kind == "name":
        # Part of a longer name is no other name, and the subject of a pronoun is only a guess.
        rivals = [each for each in rivals if not _is_same_name(each, word)]
        known = {each.phrase for each in origin.words if each.kind == "name" and each.key in claim.by_key}
        ours = {each.phrase for each in claim.words if each.kind == "name" and each.key in origin.by_key}
        rivals = [each for each in rivals if each.phrase >= 0 and (each.phrase in known) == (word.phrase in ours)]
    elif word.kind == "number" and prose.APPROXIMATE.search(claim.text):
        rivals = [each for each in rivals if abs(float(each.key) - float(word.key)) > 0.05 * float(each.key)]
    return next(iter(rivals), None)


def _exchanged(claim: Statement, origin: Statement, shared: list[str], pivot: str) -> tuple[str, str] | None:
    """Two words that have changed parts around `pivot`."""
    centre = claim.by_key[pivot]
    if pivot in _MUTUAL or _is_figure(centre):
        return None
    moves: dict[tuple[str, str], Word] = {}
    for key in shared:
        word = claim.by_key[key]
        if key == pivot or word.is_verb or word.kind == "direction":
            continue
        ours, theirs = claim.role(key, pivot), origin.role(key, pivot)
        other = moves.get((theirs, ours))
        is_relation = centre.kind != "name" or {ours, theirs} == {"from", "to"}
        # "The benefits of sleep" are "sleep benefits", but the father of Tom is not Tom.
        is_directed = {ours, theirs} <= _DIRECTED or (other is not None and word.kind == other.kind != "term")
        if ours != theirs and other and is_relation and is_directed and _is_figure(other) == _is_figure(word):
            return other.text, word.text
        moves[ours, theirs] = word
    return None


def _is_same_name(one: Word, other: Word) -> bool:
    """As "Ben" and "Benjamin" may be, or "Philip" and "Phillip"."""
    is_shortened = one.key.startswith(other.key) or other.key.startswith(one.key)
    return is_shortened or SequenceMatcher(None, one.key, other.key).ratio() >= _SAME_SPELLING


def _is_proper(word: Word, statement: Statement) -> bool:
    """Whether it is a name, and does not owe its capital to its place."""
    return word.kind == "name" and word.phrase >= 0 and f", {word.text}" not in f", {statement.text}"


def _is_figure(word: Word) -> bool:
    return word.kind in ("number", "year", "date")
