"""Learning from a request: its own photos under a name, or a species' reference photos."""

import base64
from collections import Counter
from functools import partial
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.image.labels import Taxon, taught_taxon
from covey_agents.specialists.birds.image.network import get_photo_encoder
from covey_agents.specialists.birds.image.reading import is_link, read_photo
from covey_agents.specialists.birds.image.settings import ImageSettings
from covey_agents.specialists.birds.taxonomy import media
from covey_core.context import LearnedPhoto, RunContext
from covey_core.errors import BadRequest, SetupError, TaskFailure, ToolError
from covey_core.tasks import Request, Result

MOST_FETCHED = 50
_DOWNLOAD_SECONDS = 15


class Lesson(BaseModel):
    """The keys of a request's `context` that teach."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    learn: str = Field(min_length=1, max_length=200, description="What the photos show.")
    correction: bool = False
    fetch: int = Field(0, ge=0, le=MOST_FETCHED, description="How many reference photos to learn.")

    @classmethod
    def of(cls, request: Request) -> Self | None:
        if request.context.get("learn") is None:
            return None
        try:
            return cls.model_validate(request.context)
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadRequest(f"context.{problem['loc'][0]}: {problem['msg']}.") from None


def teach(ctx: RunContext, lesson: Lesson, photos: list[str]) -> Result:
    taxon = taught_taxon(lesson.learn)
    if lesson.correction and (match := get_checklist().read(lesson.learn)) and match.kind == "denied":
        raise TaskFailure("Nothing was learned. Say what the photo shows, not what it does not.", code="unknown_name")
    encoder = ctx.step("encoder", lambda: ImageSettings.load().encoder)
    outcomes: Counter[str] = Counter()
    problems: list[str] = []
    for photo in dict.fromkeys(photos):
        try:
            outcomes[_learn(ctx, encoder, LearnedPhoto(photo, taxon.label, b"", lesson.correction))] += 1
        except ToolError as error:
            if len(photos) == 1:
                raise TaskFailure(error.message, code=error.code) from None
            problems.append(error.message)
    if lesson.fetch:
        if taxon.rank != "species":
            raise TaskFailure(f"{lesson.learn} is not one species, so no photos can be fetched.", code="unknown_name")
        problems += _learn_references(ctx, encoder, taxon.members[0], lesson.fetch, outcomes)
    if problems and not outcomes:  # A failure, so that a batch's retry takes it up.
        raise TaskFailure(f"No photo of {taxon.label} was learned. {problems[0]}", code="no_photo")
    return _result(taxon, encoder, outcomes, list(dict.fromkeys(problems)))


def _learn_references(ctx: RunContext, encoder: str, species: Species, count: int, outcomes: Counter[str]) -> list[str]:
    """Learn up to `count` openly licensed photos, and return what went wrong."""
    problems: list[str] = []
    for medium in media.reference_photos(ctx, species, 2 * count, problems):
        credit = {key: str(value) for key, value in medium.items() if key not in ("species", "url")}
        try:
            outcomes[_learn(ctx, encoder, LearnedPhoto(medium["url"], species.common_name, b"", credit=credit))] += 1
        except ToolError as error:
            problems.append(f"A photo from {medium['source']} was passed over. {error.message}")
        if outcomes.total() == count:
            break
    return problems


def _learn(ctx: RunContext, encoder: str, photo: LearnedPhoto) -> str:
    """Embed and keep a photo, unless that has been done. Returns which of those it was."""
    found = ctx.step("embed", partial(_embed, ctx, encoder, photo), input=photo.photo)
    if "embedding" in found:
        embedding = base64.b64decode(found["embedding"])
        for copy in found["copies"] or [photo.photo]:
            ctx.learned.add(encoder, LearnedPhoto(copy, photo.label, embedding, photo.is_correction, photo.credit))
    return str(found["outcome"])


def _embed(ctx: RunContext, encoder: str, photo: LearnedPhoto) -> dict[str, Any]:
    known = ctx.learned.find(encoder, photo.photo)
    if known and not photo.is_correction and (known.label == photo.label or known.is_correction):
        return {"outcome": "known" if known.label == photo.label else "overruled"}
    if known:
        embedding = known.embedding
    else:
        is_trusted = photo.credit is not None and media.is_configured_host(photo.photo)
        if photo.credit and is_link(photo.photo) and not is_trusted:
            ctx.pace(media.download_rate(photo.photo), _DOWNLOAD_SECONDS)
        picture, _ = read_photo(ctx, photo.photo, trusted=is_trusted)
        try:
            embedding = get_photo_encoder(encoder).embed(picture).astype("<f4").tobytes()
        except SetupError as error:
            raise TaskFailure(f"{error.message} Check COVEY_IMAGE_ENCODER.", code=error.code) from None
    copies = [known] if known else []
    if photo.is_correction:
        from covey_agents.specialists.birds.image.learned import own_copies

        copies = own_copies(ctx, encoder, embedding)
    return {
        "outcome": "relabelled" if any(each.label != photo.label for each in copies) else "new",
        "embedding": base64.b64encode(embedding).decode(),
        "copies": [each.photo for each in copies],
    }


def _result(taxon: Taxon, encoder: str, outcomes: Counter[str], problems: list[str]) -> Result:
    count = outcomes.total() - outcomes["overruled"]
    text = f"Learned {count} photo{'' if count == 1 else 's'} as {taxon.label}."
    if not outcomes:
        text = f"iNaturalist and GBIF have no openly licensed photo of the {taxon.label}."
    warnings = list(problems)
    if taxon.rank != "species":
        warnings.append(f"“{taxon.label}” is not one species of the checklist, and is kept as a label of its own.")
    if outcomes["overruled"]:
        warnings.append("A photo that you have corrected keeps the name that you gave it then.")
    named = taxon.as_candidate(1, frozenset())
    data: dict[str, Any] = {
        "match": "learned",
        "named": named if count else None,
        "encoder": encoder,
        "learned_photos": dict(outcomes),
    }
    data["problems"] = problems
    unanswered = None if outcomes else "no photos found"
    return Result(text=text, data=data, warnings=warnings, subject=taxon.label, unanswered=unanswered)
