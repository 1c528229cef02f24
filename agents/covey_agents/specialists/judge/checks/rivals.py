"""Whether a claim gives a figure, a name, a direction or a subject what the sources say of its rival.

"46 at Holme Fen and 19 at Carr Lode" sets 46 against 19. The claim's other words then vote: each is said of the one, of
the other, or of both. A later clause leaves out what it shares with an earlier one, and never the other way round. So a
word that only an earlier rival has may be inherited, and one that only a later rival has is not.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from covey_agents.specialists.judge.checks.statements import Statement, Word, is_light

_REACH = 6
"""How many statements away a rival may stand."""
_MOST_HOMES = 8
_SUBJECT_WORDS = 3


@dataclass(frozen=True)
class Mismatch:
    why: str
    is_plain: bool
    """Whether the sources contradict the statement, and do not merely fail to make it."""


@dataclass(frozen=True)
class Rivals:
    statements: Sequence[Statement]
    places: Callable[[str], Sequence[int]]
    """The places of the statements that have a key."""

    def mismatch(self, claim: Statement, origin: int) -> Mismatch | None:
        """The worst outcome of the contests of the claim's words. `origin` is the statement that is most like it."""
        found = []
        for word in claim.by_key.values():
            homes = [at for at in self.places(word.key) if self._role(at, word)]
            if origin in homes:
                homes = [origin]
            elif word.kind == "term" and word not in claim.subject:
                continue
            homes = sorted(homes, key=lambda at: abs(at - origin))[:_MOST_HOMES]
            outcomes = [self._contest(claim, word, home) for home in homes]
            if outcomes and all(outcomes):
                found.append(min(filter(None, outcomes), key=lambda each: each.is_plain))
        return max(found, key=lambda each: each.is_plain, default=None)

    def _role(self, at: int, word: Word) -> str | None:
        """What the word is in a statement, if it is there as something that may have a rival."""
        statement = self.statements[at]
        if not any(each.key == word.key and each.side == word.side for each in statement.words):
            return None
        own = statement.by_key[word.key]
        if own.kind == "direction":
            return own.key
        if own.kind in ("number", "year", "date"):
            return own.kind
        if any(each.key == word.key for each in statement.subject):
            return "subject"
        return "name" if own.kind == "name" else None

    def _others(self, claim: Statement, word: Word, home: int, role: str) -> Iterator[tuple[int, Word]]:
        """The statements near `home` that have, in the word's role, another that the claim lacks."""
        for at in range(max(home - _REACH, 0), min(home + _REACH + 1, len(self.statements))):
            statement = self.statements[at]
            if at == home or any(each.key == word.key and each.side == word.side for each in statement.words):
                continue
            if role == "subject":
                rivals = [each for each in statement.subject if each.key not in self.statements[home].by_key]
                rivals = [] if statement.is_carried or any(each.key in claim.by_key for each in rivals) else rivals
            else:
                rivals = [each for each in statement.words if role in (each.kind, each.key)]
                rivals = [each for each in rivals if each.phrase >= 0 and not _says(claim, each)]
            if rivals:
                yield at, rivals[0]

    def _contest(self, claim: Statement, word: Word, home: int) -> Mismatch | None:
        role = self._role(home, word) or ""
        others = list(self._others(claim, word, home, role))
        contested = {home, *(at for at, _ in others)}
        ours = self._said_of(home, contested) - _with_its_name(
            self.statements[home].by_key[word.key], self.statements[home]
        )
        voters = {key for key, each in claim.by_key.items() if key != word.key and not is_light(each.text)}
        voters |= {key for key in claim.by_key if any(key in self._identity(at) for at in contested)} - {word.key}
        found = []
        for at, rival in others:
            theirs = self._said_of(at, contested) - _with_its_name(rival, self.statements[at])
            for_them, for_us = (theirs - ours - self.statements[home].by_key.keys()) & voters, (ours - theirs) & voters
            if not for_them:
                continue
            their_share, our_share = len(for_them) / len(theirs - ours), len(for_us) / max(len(ours - theirs), 1)
            is_theirs, is_ours = bool(for_them & self._identity(at)), bool(for_us & self._identity(home))
            is_renamed = self._is_renamed(claim, home, at, for_them)
            is_inherited = at < home and (our_share > their_share or (is_ours and not is_theirs))
            is_chance = is_ours and not is_theirs and len(for_them) == 1 and our_share >= 2 * their_share
            if (is_inherited or is_chance) and not is_renamed:
                continue
            why = f"the source has {rival.text} where this has {word.text}"
            is_parallel = bool(ours & theirs) or self.statements[at].sentence == self.statements[home].sentence
            is_clear = is_renamed or (not is_ours and (is_theirs or not for_us) and their_share >= 0.5)
            found.append(Mismatch(why, is_plain=is_parallel and is_clear and role != "subject"))
        return max(found, key=lambda each: each.is_plain, default=None)

    def _identity(self, at: int) -> set[str]:
        """What tells a statement from its rivals more surely than its other words: its subject, names and figures."""
        statement = self.statements[at]
        marks = [word for word in statement.words if word.kind not in ("term", "direction")]
        return {word.key for word in (*statement.subject[:_SUBJECT_WORDS], *marks)}

    def _said_of(self, at: int, contested: Collection[int]) -> set[str]:
        """A statement's words, with those of the clauses around it that are in no contest themselves."""
        own = self.statements[at]
        keys = {word.key for word in own.words}
        for step in (-1, 1):
            other = at + step
            while 0 <= other < len(self.statements) and other not in contested:
                if self.statements[other].sentence != own.sentence:
                    break
                keys |= self.statements[other].by_key.keys()
                other += step
        return keys

    def _is_renamed(self, claim: Statement, home: int, rival: int, votes: Collection[str]) -> bool:
        """Whether the claim has the rival's name or side in the place of its home's."""
        for key in votes:
            theirs = self.statements[rival].by_key.get(key)
            if theirs is None or theirs.kind != "name":
                continue
            names = [each for each in self.statements[home].words if each.kind == "name" and each.phrase >= 0]
            like = [each for each in names if each.marker == theirs.marker]
            if like and not any(each.key in claim.by_key for each in like):
                return True
        return False


def _says(claim: Statement, word: Word) -> bool:
    return any(each.key == word.key and each.side == word.side for each in claim.words)


def _with_its_name(word: Word, statement: Statement) -> set[str]:
    """The word's key, with those of the other words of the name that it is part of."""
    names = [each for each in statement.words if each.kind == word.kind == "name" and each.phrase == word.phrase]
    return {word.key, *(each.key for each in names)}
