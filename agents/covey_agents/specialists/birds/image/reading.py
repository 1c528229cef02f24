"""Getting a photo by its reference: an upload's id, or a link."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from covey_core.context import RunContext
from covey_core.errors import BadRequest, ToolError
from covey_toolkit.photo_metadata import Metadata
from covey_toolkit.photos import MAX_BYTES, metadata_of, open_photo

if TYPE_CHECKING:
    from PIL.Image import Image

WORKING_SIDE = 768

# Only these threads ever hold a whole file. Links have their own, so that a slow site holds up no upload.
_upload_readers = ThreadPoolExecutor(3, thread_name_prefix="image-upload")
_link_readers = ThreadPoolExecutor(8, thread_name_prefix="image-link")


def is_link(reference: str) -> bool:
    return reference.lower().startswith(("http://", "https://"))


def read_photo(ctx: RunContext, reference: str, *, trusted: bool = False) -> tuple["Image", Metadata]:
    """Raises `ToolError`. Call it inside a step or a tool."""

    def read() -> tuple["Image", Metadata]:
        data = _download(ctx, reference, trusted) if is_link(reference) else _upload(ctx, reference)
        return open_photo(data, WORKING_SIDE), metadata_of(data)

    try:
        return (_link_readers if is_link(reference) else _upload_readers).submit(read).result()
    except BadRequest as error:
        raise ToolError(error.message, code=error.code) from None


def _upload(ctx: RunContext, reference: str) -> bytes:
    if not reference.startswith("att_"):
        raise ToolError("Give the photo's reference (att_...) or its http(s) address.", code="bad_arguments")
    return ctx.attachment(reference).data


def _download(ctx: RunContext, url: str, trusted: bool) -> bytes:
    response = ctx.fetch(url, headers={"Accept": "image/*"}, timeout=30, max_bytes=MAX_BYTES, trusted=trusted)
    if response.status != 200:
        raise ToolError(f"The photo's link answered HTTP {response.status}. Check it, or upload the file.")
    if response.headers.get("content-type", "").startswith("text/html"):
        raise ToolError("The link is a web page, not a photo. Give the image's own address.", code="invalid_image")
    return response.body
