"""The direct engine's answers about birds and lists. Each notes on the question what it has given."""

from dataclasses import dataclass, field, replace
from typing import Any

from covey_agents.agent import ToolUse
from covey_agents.specialists.birds.checklist import get_checklist, imported
from covey_agents.specialists.birds.checklist.species import RANKS
from covey_agents.specialists.birds.taxonomy import answer
from covey_agents.specialists.birds.taxonomy.answer import Record
from covey_agents.specialists.birds.taxonomy.following import selection_of
from covey_agents.specialists.birds.taxonomy.phrases import Ask
from covey_agents.specialists.birds.taxonomy.question import Question
from covey_agents.specialists.birds.taxonomy.selection import Selection, select
from covey_agents.specialists.birds.taxonomy.statuses import is_rated
from covey_agents.specialists.birds.taxonomy.subjects import Subject
from covey_core.context import RunContext

MOST_NAMES = 20
PLURAL_RANKS: dict[Ask, str] = {"families": "family", "genera": "genus", "orders": "order"}
RANK_ASKS: tuple[Ask, ...] = ("genus", "family", "order")
_IN_EVERY_RECORD = ("scientific name", "English name", "status", "family", "genus", "order", "classification")
_NO_WILD_BIRD = ("none", "hybrid", "domestic", "denied")
_FORMER_KINDS = ("synonym", "split", "lumped", "inferred", "subspecies")


@dataclass
class Reply:
    """An answer as it is put together."""

    ctx: RunContext
    question: Question
    uses: list[ToolUse] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    birds: list[Record] = field(default_factory=list)
    """Those whose photos or recordings may be sought."""
    verdict: bool | None = None
    """The answer to a question of yes or no."""
    selection: Selection | None = None

    def call(self, tool: str, **arguments: Any) -> Record:
        result = self.ctx.tool(tool, **arguments)
        self.uses.append(ToolUse(tool, arguments, result))
        return dict(result)

    def look_up(self, subjects: list[Subject], also: list[str] | None = None) -> list[Record]:
        """Look the names up, and add a paragraph for each."""
        question = self.question
        # "Kea (Nestor notabilis)" is one bird.
        distinct = list({each.match.species: each for each in reversed(subjects) if each.match}.values())[::-1]
        distinct = [each for each in subjects if each in distinct or (each.match and each.match.kind != "english")]
        extras = {key: value for key, value in (("also", also), ("place", question.place)) if value}
        lookups = [self.call("get_bird_info", name=each.text, **extras) for each in distinct[:MOST_NAMES]]
        if len(distinct) > MOST_NAMES:
            question.drop(distinct[MOST_NAMES:])
            self.paragraphs.append(f"Only the first {MOST_NAMES} of {len(distinct)} birds fit. For more, use a batch.")
        described: set[str] = set()
        for found in lookups:
            bird = found["species"][0] if answer.is_certain(found) else None
            if bird and bird["scientific_name"] in described:
                self.paragraphs += answer.caveats([found])
                continue
            if bird:
                described.add(bird["scientific_name"])
                self.birds.append(bird)
            self.paragraphs.append(answer.describe_lookup(found, question.phrases))
        self._note_facts(lookups)
        return lookups

    def _note_facts(self, lookups: list[Record]) -> None:
        question, kinds = self.question, {found["match"] for found in lookups}
        question.answer("place", "earlier", "all", *(["presence"] if question.place else []))
        if kinds.isdisjoint(("none", "denied")):
            question.answer(*_IN_EVERY_RECORD)
        if len(lookups) > 1:
            question.answer(*PLURAL_RANKS)
        if "code" in kinds or any(found["name"].isupper() for found in lookups):
            question.answer("code", "meaning")
        if not kinds.isdisjoint(_FORMER_KINDS) or any(bird["split_from_it"] for bird in self.birds):
            question.answer("history", *(["past"] if not question.statuses else []))
        if "translated" in kinds:
            question.answer("language", "meaning")
        if "split" in kinds or "ambiguous" in kinds:
            question.answer(*(["count"] if question.asks("history") else []))
        if not self.birds or not all(map(answer.is_certain, lookups)):
            return
        question.answer("code")
        if question.answer("subspecies"):
            question.answer("count", "some")
        if all(bird["range"] for bird in self.birds) and question.answer("range"):
            question.answer("presence")
        if question.asks("language") and "translated" not in kinds:
            self._translate()

    def _translate(self) -> None:
        language = self.question.said("language")
        species = [get_checklist().members(bird["scientific_name"])[0] for bird in self.birds]
        known = self.ctx.step("translations", lambda: [imported.translations_of(self.ctx, each) for each in species])
        names = [next((name for column, name in each.items() if language in column), None) for each in known]
        if not all(names):
            self.paragraphs.append(f"No {language.title()} name is loaded: `covey checklist import FILE` adds names.")
            return
        self.question.answer("language")
        for each, name in zip(species, names, strict=True):
            self.paragraphs.insert(0, f"In {language.title()}, the {each.common_name} is {name}.")


def about_birds(reply: Reply, also: list[str] | None = None) -> None:
    """The facts of the birds that are named, with a yes or a no where one is asked for."""
    question = reply.question
    named = [each for each in question.subjects if each.match and not each.is_denied]
    lookups = reply.look_up(named, also)
    species = frozenset().union(*(each.species for each in named))
    # In "the kea, a parrot" the group adds nothing, and in "the kea, not the kaka" the other bird does not either.
    idle = [each for each in question.subjects if each.is_denied == species.isdisjoint(each.species)]
    question.drop([each for each in question.subjects if each not in named and each not in idle])
    question.answer("denials")
    records = [record for found in lookups for record in found["species"]]
    is_whole = bool(records) and all(found["total"] == len(found["species"]) for found in lookups)
    truths: list[bool | None] = []
    if question.statuses == ["extinct"]:
        question.answer("past")
    if question.statuses and all(found["match"] not in _NO_WILD_BIRD for found in lookups):
        question.answer("statuses")
        truths += [is_rated(record["iucn"], question.statuses) for record in records] if is_whole else [None]
        if _asks_which(question):
            truths.append(None)
    elif question.asks("subspecies") and not question.asks("valid"):
        truths += [bool(bird["subspecies"]) for bird in reply.birds]
    elif question.answer("valid") and question.asks("subspecies"):
        truths += [found["name"].capitalize() in found["species"][0]["subspecies"] for found in lookups if reply.birds]
    elif question.asks("valid"):
        truths += [found["match"] not in ("lumped", "subspecies", "split") for found in lookups if found["total"]]
    elif question.asks("history") and "split" in question.said("history"):
        truths += [found["match"] == "split" or None for found in lookups]
    if question.place and not truths:
        truths += [found.get("is_local") for found in lookups]
    if len(set(truths)) == 1 and not any(found["match"] in ("near", "conflict") for found in lookups):
        reply.verdict = truths[0]


def _asks_which(question: Question) -> bool:
    """Whether it asks which of two categories a bird has. Neither yes nor no answers that."""
    return len(question.phrases.get("statuses", ())) > 1 and " or " in question.text.lower()


def about_a_list(reply: Reply, selection: Selection | None = None) -> None:
    """List or count species, or the families, genera or orders that they are in."""
    question = reply.question
    rank = None if selection and not question.asks(*PLURAL_RANKS) else _rank(question)
    selection = selection or selection_of(question)
    question.answer("statuses", "place", "denials", "page", "count", "all", "some", "earlier", "contains")
    question.answer("status", "scientific name", *(["presence"] if selection.place else []))
    if selection.status == ["extinct"]:
        question.answer("past")
    if question.answer("English name") and len(selection.taxon) == 1 and selection.taxon[0].istitle():
        reply.paragraphs.append(answer.describe_nouns(selection.taxon[0]))
    if rank:
        found = _count(reply, selection, rank)
    elif question.answer("most threatened"):
        selection, found = _most_threatened(reply, selection)
    else:
        found = reply.call("list_species", **selection.as_arguments(), page=question.page)
        if (selection.status or not selection.place) and question.answer("share"):
            whole = found["of"] if selection.status else len(select(selection.taxon if selection.within else [], []))
            reply.paragraphs.append(answer.describe_share(found | {"of": whole}))
        elif question.asks("only") and question.is_yes_or_no and not selection.status:
            question.answer("only")
        elif found["taxa_shared"] and selection.taxon:
            question.answer("classification")
    reply.selection = selection
    reply.birds = found["species"]
    reply.paragraphs.append(answer.describe_selection(found, selection))
    if question.is_yes_or_no and not rank:
        _settle(reply, selection, found)


def _rank(question: Question) -> str | None:
    """The rank whose taxa are asked for in place of species: the first one named."""
    ranks = PLURAL_RANKS | {ask: ask for ask in RANK_ASKS}
    asked = sorted((ask for ask in ranks if question.asks(ask)), key=lambda ask: question.phrases[ask][0])
    if not asked:
        return None
    question.answer(*(ask for ask in asked if ranks[ask] == ranks[asked[0]]))
    return ranks[asked[0]]


def _count(reply: Reply, selection: Selection, rank: str) -> Record:
    question = reply.question
    if question.answer("most threatened") and not selection.status:
        selection = replace(selection, status=["threatened"])
    question.answer("most", "classification")
    keep = {}
    # A taxon with no such species at all is not counted, so it could not be named as the one with the fewest.
    if not selection.status and not selection.place:
        if question.answer("only"):
            keep = {"keep": "single"}
        elif question.answer("fewest"):
            keep = {"keep": "fewest"}
    if keep:
        size = "only one species" if keep["keep"] == "single" else "the fewest species"
        reply.paragraphs.append(f"This counts each {rank} that has {size}.")
    found = reply.call("count_species", by=rank, **selection.as_arguments(), page=question.page, **keep)
    if found["taxa_total"] == 1 and found["species"]:
        higher = RANKS[RANKS.index(rank) + 1 :]
        bird = found["species"][0]
        if question.answer(*higher):
            reply.paragraphs.append(f"They are in {' and '.join(f'the {each} {bird[each]}' for each in higher)}.")
    return found


def _most_threatened(reply: Reply, selection: Selection) -> tuple[Selection, Record]:
    """The species of the worst category that has any living ones."""
    for code in ("EW", "CR", "EN", "VU", "NT"):
        narrowed = replace(selection, status=["EW", "CR"] if code == "EW" else [code])
        reply.uses.clear()
        found = reply.call("list_species", **narrowed.as_arguments(), page=reply.question.page)
        if found["total"]:
            break
    reply.paragraphs.append("The Red List does not rank birds within a category. These are in the worst that any has.")
    return narrowed, found


def _settle(reply: Reply, selection: Selection, found: Record) -> None:
    """ "Are any owls extinct?", "Are all kiwis threatened?" and "Are penguins threatened?"."""
    question = reply.question
    if question.asks("only"):
        reply.verdict = found["total"] == 1
        return
    is_all = 0 < found["total"] == found["of"]
    if question.asks("some") or "there" in question.text.lower().split() or not selection.status:
        reply.verdict = found["total"] > 0
        return
    if is_all or not found["total"] or question.asks("all"):
        reply.verdict = is_all
    reply.paragraphs.insert(0, answer.describe_share(found))
