"""The photos of a request, checked and taken out of its messages."""

import binascii
import re
from urllib.parse import unquote_to_bytes, urlsplit

from covey_core.context import Attachment
from covey_core.errors import BadRequest
from covey_core.tasks import Request
from covey_store.database import Store
from covey_store.knowledge import attachments
from covey_toolkit.photos import check_photo

MAX_PHOTOS = 20
_LONGEST_LINK = 8000
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def detach_photos(store: Store, owner: str, request: Request) -> tuple[Request, list[Attachment]]:
    """The request with an attachment's id in place of each data URL, and those attachments."""
    if not any(message.images for message in request.messages):
        return request, []
    if len(request.images) > MAX_PHOTOS:
        raise BadRequest(f"A request may have {MAX_PHOTOS} photos. For more, use a batch.", code="too_many_images")
    found: list[Attachment] = []

    def reference(number: int, image: str) -> str:
        try:
            if image[:5].lower() == "data:":
                data = _decoded(image)
                found.append(attachments.attachment_of(data, check_photo(data)))
                return found[-1].id
            if image.startswith(attachments.PREFIX):
                return _uploaded(store, owner, image)
            return _link(image)
        except BadRequest as error:
            raise BadRequest(f"Image {number}: {error.message}", code=error.code, status=error.status) from None

    messages = []
    for message in request.messages:
        references = []
        for number, image in enumerate(message.images, 1):
            references.append(reference(number, image))
        messages.append(message.model_copy(update={"images": references}))
    return request.model_copy(update={"messages": messages}), found


def _decoded(url: str) -> bytes:
    header, _, payload = url.partition(",")
    data = unquote_to_bytes(payload) if "%" in payload else payload.encode()
    if not header.lower().endswith(";base64"):
        return data
    data = re.sub(rb"[\s=]+", b"", data).translate(_URL_SAFE)
    try:
        return binascii.a2b_base64(data + b"=" * (-len(data) % 4), strict_mode=True)
    except binascii.Error:
        raise BadRequest("Its data URL is not valid base64.", code="invalid_image") from None


def _uploaded(store: Store, owner: str, id: str) -> str:
    if not store.read(attachments.owned, owner, [id]):
        raise BadRequest(f"There is no attachment {id[:80]}. Upload it to /v1/attachments.", code="invalid_image")
    return id


def _link(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and len(url) <= _LONGEST_LINK:
            return url.strip()
    except ValueError:
        pass
    message = "It must be a data URL (data:image/jpeg;base64,...) or an http(s) URL. The server opens no file paths."
    raise BadRequest(message, code="invalid_image")
