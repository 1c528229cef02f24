"""Follow-ups, such as "is it endangered?" and "the second one". They go by the last answer's data, not its prose."""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.checklist.species import OPEN_KINDS
from covey_agents.specialists.birds.checklist.spelling import words_of
from covey_agents.specialists.birds.taxonomy.phrases import ORDINALS
from covey_agents.specialists.birds.taxonomy.question import Question, parse_question
from covey_agents.specialists.birds.taxonomy.selection import Selection, select
from covey_agents.specialists.birds.taxonomy.statuses import narrowed
from covey_agents.specialists.birds.taxonomy.subjects import Subject
from covey_core.context import RunContext
from covey_core.errors import ToolError
from covey_core.tasks import Result

_TURNS_READ = 6
_OF_ALL_BIRDS = re.compile(r"\b(?:birds?|species|families|genera|orders|world)\b", re.IGNORECASE)
_PLURAL = re.compile(r"\b(?:they|them|their|these|those|both)\b", re.IGNORECASE)
_OF_A_PHOTO = re.compile(r"\bphoto\b", re.IGNORECASE)
_INSTEAD = re.compile(r"\W*(?:and|(?:and )?(?:what|how) about)\b", re.IGNORECASE)
_BEFORE_AN_OBJECT = re.compile(r"\b(?:than|to|as|with)\s+$", re.IGNORECASE)


@dataclass(frozen=True)
class Earlier:
    """What an earlier answer was about: some birds, or else a list."""

    shown: list[str | None] = field(default_factory=list)
    """The scientific names of its species or taxa, in its order. None stands for a photo that was not named."""
    selection: Selection | None = None
    page: int = 1
    photos: tuple[str, ...] = ()
    """If it was about photos, each one's kind of match."""

    def caveats(self, question: Question) -> list[str]:
        """What an answer about its photos must own up to."""
        if "resembles" in self.photos:
            return ["The photo was not identified: this is of a bird that it only resembles."]
        unnamed = [str(number) for number, name in enumerate(self.shown, 1) if name is None]
        return (
            [f"Photo {', '.join(unnamed)} was not identified, and is left out."]
            if unnamed and not question.asks("pick")
            else []
        )


def is_follow_up(question: Question) -> bool:
    if not question.subjects:
        return question.asks("earlier", "pick", "next") or not _OF_ALL_BIRDS.search(question.text)
    pronouns = question.phrases.get("earlier", ())
    first = question.subjects[0].start
    return any(start < first or _BEFORE_AN_OBJECT.search(question.text, 0, start) for start, _ in pronouns)


def find_earlier(ctx: RunContext, question: Question) -> Earlier | None:
    """The latest answer of the thread that was about birds, or else what the caller's own history asked.

    "They" and "the second one" need several: the latest photos that came one a message, or else the latest list.
    """
    if any(message.role == "assistant" for message in ctx.request.messages):
        return _from_history(ctx)
    answers = list(filter(None, (_from_result(result) for _, result in ctx.answers())))
    if not answers or not (question.asks("pick") or _PLURAL.search(question.text)):
        return next(iter(answers), None)
    for at, earlier in enumerate(answers):
        singles = list(takewhile(lambda each: len(each.photos) == 1, answers[at:]))[::-1]
        if len(singles) > 1:
            return Earlier([each.shown[0] for each in singles], photos=tuple(each.photos[0] for each in singles))
        is_wanted = earlier.photos or not _OF_A_PHOTO.search(question.text)
        if (is_wanted and (len(earlier.shown) > 1 or earlier.selection)) or not question.asks("pick"):
            return earlier
    return answers[0]


def follow(question: Question, earlier: Earlier) -> None:
    """Give the question the subject, or the list to narrow, that it refers to."""
    is_instead = _INSTEAD.match(question.text) is not None
    pronouns = [span for span in question.phrases.get("earlier", ()) if span[0] or not is_instead]
    if question.subjects and not pronouns:  # "What about penguins?" asks the same of others.
        selection = earlier.selection or Selection()
        if question.taxa and not question.statuses:
            question.statuses = selection.status
        question.place = question.place or selection.place
        return
    at = pronouns[0][0] if pronouns else 0
    names = _picked(question, earlier)
    if names is None and earlier.selection:
        _narrow(question, earlier, earlier.selection, is_instead=is_instead)
        return
    for name in names or filter(None, earlier.shown):
        match = get_checklist().resolve(name) if " " in name else None
        question.subjects.append(Subject(match.species[0].common_name if match else name, at, at, match))
    question.subjects.sort(key=lambda each: each.start)


def _narrow(question: Question, earlier: Earlier, selection: Selection, *, is_instead: bool) -> None:
    if question.statuses and selection.status and not is_instead:
        question.statuses = narrowed(question.statuses, selection.status)
    question.statuses = question.statuses or selection.status
    question.place = question.place or selection.place
    question.earlier = selection
    if question.answer("next"):
        question.page = earlier.page + 1


def place_picked(question: Question, count: int) -> int:
    """The 2 of "the second one". "The last one" is `count`."""
    said = question.said("pick")
    if number := re.search(r"\d+", said):
        return int(number[0])
    return next((at for at, word in enumerate(ORDINALS, 1) if word in said), count)


def _picked(question: Question, earlier: Earlier) -> list[str] | None:
    """What "the second one" or "the American one" picks. None if the question picks nothing."""
    if question.asks("pick"):
        said = question.said("pick")
        place = place_picked(question, len(earlier.shown))
        name = earlier.shown[place - 1] if 0 < place <= len(earlier.shown) else None
        if name is None:
            raise ToolError(f"The last answer names no bird as {said}.", code="nothing_to_pick")
        question.answer("pick")
        return [name]
    words = {word for start, end in question.unknown for word in words_of(question.text[start:end])}
    species = [each for name in earlier.shown if name and " " in name for each in get_checklist().members(name)]
    named = [each.scientific_name for each in species if words and words <= set(words_of(each.common_name))]
    if len(species) < 2 or not named or not re.search(r"\bthe\b.*\bones?\b", question.text, re.IGNORECASE):
        return None
    question.unknown = []
    return named


def _from_result(result: Result) -> Earlier | None:
    data: dict[str, Any] = result.data if isinstance(result.data, dict) else {}
    if {"species", "match"} <= data.keys() and not data.keys().isdisjoint({"ignored", "total"}):
        shown = [each["name"] for each in data["taxa"]] if "taxa" in data else []
        shown = shown or [each["scientific_name"] for each in data["species"]]
        if "selection" in data:
            return Earlier(shown, Selection(**data["selection"]), data.get("page", 1))
        is_list = data["match"] in OPEN_KINDS or data["match"] == "list"
        return Earlier(shown, _among(shown, data) if is_list else None) if shown else None
    if isinstance(data.get("photos"), list) and "match" in data:
        matches = tuple(photo.get("match", "") for photo in data["photos"])
        return Earlier([_bird_of_photo(photo) for photo in data["photos"]], photos=matches)
    return _from_subject(result.subject)


def _among(shown: list[str], data: dict[str, Any]) -> Selection:
    """An answer holds only the first page of a long list of candidates, so those are named by their noun."""
    return Selection([data["name"].lower()] if data["total"] > len(shown) and "name" in data else shown)


def _bird_of_photo(photo: dict[str, Any]) -> str | None:
    is_named = photo.get("match") in ("likely", "resembles") and photo["candidates"]
    return (photo["candidates"][0]["scientific_name"] or photo["candidates"][0]["family"]) if is_named else None


def _from_subject(subject: str | None) -> Earlier | None:
    return _from_question(parse_question(subject)) if subject else None


def _from_history(ctx: RunContext) -> Earlier | None:
    """A caller's own history has no data, so its questions are read again."""
    earlier, had_photo = None, False
    for message in ctx.history()[-2 * _TURNS_READ :]:
        if message.role == "user":
            question, had_photo = parse_question(message.content), bool(message.images)
            try:
                if earlier and is_follow_up(question):
                    follow(question, earlier)
                earlier = _from_question(question) or earlier
            except ToolError:
                continue
        elif message.role == "assistant" and (message.subject or had_photo):
            # Nothing but its answer names a photo's bird, and that leads with it.
            named = parse_question(message.subject or message.content.partition("\n")[0])
            earlier = _from_question(replace(named, subjects=named.subjects[:1], statuses=[]))
    return earlier


def _from_question(question: Question) -> Earlier | None:
    if question.names and all(match.is_certain for match in question.names):
        return Earlier([match.species[0].scientific_name for match in question.names])
    if question.names:
        shown = [each.scientific_name for each in question.names[0].species]
        return Earlier([*shown], Selection(shown))
    if not (question.taxa or question.statuses or question.earlier):
        return None
    selection = selection_of(question)
    species = select(selection.taxon, selection.status, selection.within, selection.without)
    return Earlier([] if selection.place else [each.scientific_name for each in species], selection, question.page)


def selection_of(question: Question) -> Selection:
    """The list that the question asks for. Taxa with "and" or "or" between them add up, and any others narrow."""
    base = question.earlier or Selection()
    groups = [each for each in (base.taxon, *base.within) if each]
    without = list(base.without)
    before = None
    for subject in question.subjects:
        taxa = [each.scientific_name for each in subject.match.species] if subject.match else [subject.text]
        if subject.is_denied:
            without += taxa
        elif before and not before.is_denied and question.are_listed(before, subject):
            groups[-1] = groups[-1] + taxa
        else:
            groups.append(taxa)
        before = subject
    return Selection(groups[0] if groups else [], question.statuses, groups[1:], without, question.place)
