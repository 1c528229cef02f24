"""What a message with no photo of its own wants of the photos before it."""

import re

from covey_agents.specialists.birds.checklist.mentions import NOTES
from covey_agents.specialists.birds.checklist.spelling import words_of
from covey_agents.specialists.birds.image.teaching import Lesson
from covey_agents.specialists.birds.taxonomy.following import place_picked
from covey_agents.specialists.birds.taxonomy.question import Question
from covey_core.errors import TaskFailure

NOT_LEARNED = (
    'Nothing was learned. To correct a photo, name one species and nothing else, as in "No, that is a Marsh Tit", '
    "or use `covey photos correct PHOTO NAME`."
)

_CORRECTS = re.compile(
    r"^\W*(?:no|nope|wrong|incorrect|correction)\b|\bactually\b|\b(?:is|was|s) wrong\b", re.IGNORECASE
)
_UNSURE = re.compile(r"\?|\b(?:maybe|perhaps|might|could|think|guess|or|like|if|whether)\b|^\W*(?:\w+\W+)?is\b", re.I)
_OF_THE_PHOTO = {"earlier", "photos", "all", "some", "past", "same species", "valid", "beyond", "denials"}
_OF_A_CORRECTION = NOTES | frozenset(
    words_of("no nope wrong incorrect correction not that's it's definitely clearly certainly fact picture image")
)
_POSSESSIVE = re.compile(r"['’]s\b")


def seems_to_correct(question: Question) -> bool:
    return bool(_CORRECTS.search(question.text)) or any(each.is_denied for each in question.subjects)


def correction_in(question: Question, photos: list[str]) -> tuple[Lesson, list[str]] | None:
    """The lesson of "No, that is a Marsh Tit", and the photo that it is about."""
    stated = [each for each in question.subjects if not each.is_denied]
    if not seems_to_correct(question) or len(stated) != 1 or _says_more(question):
        return None
    if stated[0].match is None or not stated[0].match.is_certain:
        raise TaskFailure(f"“{stated[0].text}” is not one species. Give its whole name.", code="ambiguous")
    place = place_picked(question, len(photos)) if question.asks("pick") else 1 if len(photos) == 1 else 0
    if not 0 < place <= len(photos):
        raise TaskFailure('Say which photo, as in "No, the second one is a Marsh Tit".', code="nothing_to_pick")
    return Lesson(learn=stated[0].text, correction=True), [photos[place - 1]]


def _says_more(question: Question) -> bool:
    """Whether any word may change what the name says of the photo, as in "a Rook's nest" or "just kidding"."""
    text = question.text
    unknown = [word for start, end in question.unknown for word in words_of(text[start:end])]
    unread = [word for match in question.names for word in words_of(" ".join(match.unread))]
    return bool(
        _UNSURE.search(text)
        or question.phrases.keys() - {*_OF_THE_PHOTO, "pick"}
        or not _OF_A_CORRECTION.issuperset(unknown + unread)
        or any(_POSSESSIVE.match(text, each.end) for each in question.subjects)
    )


def is_for_the_checklist(question: Question) -> bool:
    """Whether it asks about the birds that were named, as "are they endangered?" does, and not for another look."""
    asked = question.phrases.keys() - _OF_THE_PHOTO
    if seems_to_correct(question):
        return bool(asked - {"pick"})
    return bool(asked or (question.is_yes_or_no and question.taxa and not question.asks("photos")))
