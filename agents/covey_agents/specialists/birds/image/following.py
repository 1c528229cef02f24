"""What a message with no photo of its own wants of the photos before it."""

import re

from covey_agents.specialists.birds.image.teaching import Lesson
from covey_agents.specialists.birds.taxonomy.following import place_picked
from covey_agents.specialists.birds.taxonomy.question import parse_question
from covey_core.errors import TaskFailure

_CORRECTS = re.compile(
    r"^\W*(?:no|nope|wrong|incorrect|correction)\b|\bactually\b|\b(?:is|was|s) wrong\b", re.IGNORECASE
)
_UNSURE = re.compile(r"\?|\b(?:maybe|perhaps|might|could|think|guess|or|like|if|whether)\b|^\W*(?:\w+\W+)?is\b", re.I)
_OF_THE_PHOTO = {"earlier", "photos", "all", "some", "past", "same species", "valid", "beyond", "denials"}


def correction_in(text: str, photos: list[str]) -> tuple[Lesson, list[str]] | None:
    """The lesson of "No, that is a Marsh Tit", and the photo that it is about."""
    question = parse_question(text)
    stated = [each for each in question.subjects if not each.is_denied]
    is_correction = _CORRECTS.search(text) or len(stated) < len(question.subjects)
    if (
        not is_correction
        or _UNSURE.search(text)
        or len(stated) != 1
        or question.phrases.keys() - {*_OF_THE_PHOTO, "pick"}
    ):
        return None
    if stated[0].match is None or not stated[0].match.is_certain:
        raise TaskFailure(f"“{stated[0].text}” is not one species. Give its whole name.", code="ambiguous")
    place = place_picked(question, len(photos)) if question.asks("pick") else 1 if len(photos) == 1 else 0
    if not 0 < place <= len(photos):
        raise TaskFailure('Say which photo, as in "No, the second one is a Marsh Tit".', code="nothing_to_pick")
    return Lesson(learn=stated[0].text, correction=True), [photos[place - 1]]


def is_for_the_checklist(text: str) -> bool:
    """Whether it asks about the birds that were named, as "are they endangered?" does, and not for another look."""
    return bool(parse_question(text).phrases.keys() - _OF_THE_PHOTO)
