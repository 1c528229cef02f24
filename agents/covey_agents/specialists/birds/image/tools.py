"""The image specialist's tools. A photo is passed by reference, so its bytes reach no prompt and no trace."""

from typing import TYPE_CHECKING, Any

from covey_agents.specialists.birds.checklist import Species
from covey_agents.specialists.birds.image.classifier import get_classifier
from covey_agents.specialists.birds.image.network import get_photo_encoder
from covey_agents.specialists.birds.image.reading import read_photo
from covey_agents.specialists.birds.image.settings import ImageSettings
from covey_agents.specialists.birds.places import local_species, place_asked, species_at
from covey_agents.tools.tool import tool
from covey_core.context import RunContext
from covey_core.errors import BadRequest, SetupError, ToolError

if TYPE_CHECKING:
    from PIL.Image import Image

# Long enough for the first photo to wait for the model's download, or the last of a full pool for its turn.
_TIMEOUT = 600
_PROBABLY_A_STRANGER = 0.5
_OF_THE_LEARNED = ("candidates", "species_known", "bird_classes", "none_of_these", "not_local")


@tool(timeout=_TIMEOUT)
def classify_from_url(ctx: RunContext, url: str) -> Any:
    """Identify the bird in a linked photo."""
    return _classify(ctx, url.strip())


@tool(timeout=_TIMEOUT)
def classify_from_base64(ctx: RunContext, attachment: str) -> Any:
    """Identify the bird in an uploaded photo, given its reference att_..."""
    return _classify(ctx, attachment.strip())


def _classify(ctx: RunContext, reference: str) -> dict[str, Any]:
    """Either tool takes either kind of reference: small models mix them up."""
    settings = ImageSettings.load()
    try:
        local, warnings = local_species(ctx.request.context.get("species", settings.species))
        if place := place_asked(ctx):
            local = species_at(ctx, place)
        picture, metadata = read_photo(ctx, reference)
        found = _identify(ctx, settings, picture, local)
    except (BadRequest, SetupError) as error:
        raise ToolError(error.message, code=error.code) from None
    return {"photo": reference, **found, **metadata.as_data(), "warnings": found["warnings"] + warnings}


def _identify(ctx: RunContext, settings: ImageSettings, picture: "Image", local: frozenset[Species]) -> dict[str, Any]:
    """What was learned answers where it is sure, and the configured classifier otherwise."""
    from covey_agents.specialists.birds.image.learned import get_learned

    learned, warnings = get_learned(ctx, settings.encoder)
    own = learned.identify(get_photo_encoder(settings.encoder).embed(picture), local) if learned else None
    if own and own["named"] and own["named"]["rank"] in ("species", None):
        return own | {"warnings": []}
    try:
        classifier = get_classifier(settings)
    except SetupError as error:
        if own is None:
            raise
        return own | {"warnings": [error.message]}
    # An ImageNet model could add only a resemblance to a photo that is probably of some taught bird.
    if own and classifier.model.is_general and (own["named"] or own["none_of_these"] < _PROBABLY_A_STRANGER):
        return own | {"warnings": []}
    found = classifier.identify(picture, local)
    if own and own["named"] and not _narrows(found["named"], own["named"]):
        return own | {"warnings": []}
    if own:
        found["learned"] = {key: own[key] for key in _OF_THE_LEARNED if key in own}
    return found | {"warnings": warnings + classifier.warnings}


def _narrows(named: dict[str, Any] | None, wider: dict[str, Any]) -> bool:
    """Whether a classifier names a species within the genus or family of which the learned photos are sure."""
    if named is None or named["rank"] != "species":
        return False
    genus = named["scientific_name"].split()[0]
    return bool(named["family"] == wider["family"] and wider["scientific_name"] in (None, genus))
