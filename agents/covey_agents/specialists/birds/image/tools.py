"""The image specialist's tools. A photo is passed by reference, so its bytes reach no prompt and no trace."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from covey_agents.specialists.birds.image.classifier import get_classifier
from covey_agents.specialists.birds.image.settings import ImageSettings
from covey_agents.specialists.birds.places import local_species, place_asked, species_at
from covey_agents.tools.tool import tool
from covey_core.context import RunContext
from covey_core.errors import BadRequest, SetupError, ToolError
from covey_toolkit.photos import MAX_BYTES, open_photo, taken_at

if TYPE_CHECKING:
    from PIL.Image import Image

_WORKING_SIDE = 768
# Long enough for the first photo to wait for the model's download, or the last of a full pool for its turn.
_TIMEOUT = 600

# Only these threads ever hold a whole file. Links have their own, so that a slow site holds up no upload.
_upload_readers = ThreadPoolExecutor(3, thread_name_prefix="image-upload")
_link_readers = ThreadPoolExecutor(8, thread_name_prefix="image-link")


@tool(timeout=_TIMEOUT)
def classify_from_url(ctx: RunContext, url: str) -> Any:
    """Identify the bird in a linked photo."""
    return _classify(ctx, url.strip())


@tool(timeout=_TIMEOUT)
def classify_from_base64(ctx: RunContext, attachment: str) -> Any:
    """Identify the bird in an uploaded photo, given its reference att_..."""
    return _classify(ctx, attachment.strip())


def is_link(reference: str) -> bool:
    return reference.lower().startswith(("http://", "https://"))


def _classify(ctx: RunContext, reference: str) -> dict[str, Any]:
    """Either tool takes either kind of reference: small models mix them up."""
    settings = ImageSettings.load()
    try:
        local, list_warnings = local_species(ctx.request.context.get("species", settings.species))
        if place := place_asked(ctx):
            local = species_at(ctx, place)
        readers = _link_readers if is_link(reference) else _upload_readers
        picture, taken = readers.submit(_read, ctx, reference).result()
        classifier = get_classifier(settings)
    except (BadRequest, SetupError) as error:
        raise ToolError(error.message, code=error.code) from None
    found = classifier.identify(picture, local)
    return {"photo": reference, **found, "taken_at": taken, "warnings": classifier.warnings + list_warnings}


def _read(ctx: RunContext, reference: str) -> tuple["Image", str | None]:
    data = _download(ctx, reference) if is_link(reference) else _upload(ctx, reference)
    return open_photo(data, _WORKING_SIDE), taken_at(data)


def _upload(ctx: RunContext, reference: str) -> bytes:
    if not reference.startswith("att_"):
        raise ToolError("Give the photo's reference (att_...) or its http(s) address.", code="bad_arguments")
    return ctx.attachment(reference).data


def _download(ctx: RunContext, url: str) -> bytes:
    response = ctx.fetch(url, headers={"Accept": "image/*"}, timeout=30, max_bytes=MAX_BYTES)
    if response.status != 200:
        raise ToolError(f"The photo's link answered HTTP {response.status}. Check it, or upload the file.")
    if response.headers.get("content-type", "").startswith("text/html"):
        raise ToolError("The link is a web page, not a photo. Give the image's own address.", code="invalid_image")
    return response.body
