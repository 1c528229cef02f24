"""Turns the content blocks of an MCP tool's result into text for a model."""

import base64
from typing import Any

from covey_agents.tools.host import ToolHost
from covey_agents.tools.images import image_line
from covey_core.errors import BadRequest
from covey_core.storable import to_json
from covey_toolkit.photos import check_photo


def read_result(result: Any, tool: str, host: ToolHost) -> Any:
    """A `CallToolResult` as text, or its structured content if it has nothing else."""
    text = "\n".join(_read_block(block, tool, host) for block in result.content)
    if not text:
        return result.structured_content
    has_text_block = any(block.type == "text" for block in result.content)
    if result.structured_content is None or has_text_block:  # A text block is meant to say the same.
        return text
    repeats_blocks = any(getattr(block, "data", None) for block in result.content)
    return text if repeats_blocks else f"{text}\n{to_json(result.structured_content)}"


def _read_block(block: Any, tool: str, host: ToolHost) -> str:
    match block.type:
        case "text":
            return str(block.text)
        case "resource_link":
            about = f" {block.description}" if block.description else ""
            return f"[Link to {block.name}: {block.uri}]{about}"
        case "resource":
            resource = block.resource
            is_text = hasattr(resource, "text")
            body = resource.text if is_text else _read_binary(resource.blob, resource.mime_type, tool, host)
            return f"[Resource {resource.uri}]\n{body}"
        case _:
            return _read_binary(block.data, block.mime_type, tool, host)


def _read_binary(encoded: str, media_type: str | None, tool: str, host: ToolHost) -> str:
    """An image is stored and text is decoded. Anything else is left out, with a warning."""
    media_type = media_type or "unknown"
    try:
        data = base64.b64decode(encoded)
        if media_type.startswith("image/") and "svg" not in media_type:
            return image_line(host.attach(data, check_photo(data)))
        if not media_type.startswith(("audio/", "video/", "application/pdf")) and b"\0" not in data:
            return data.decode()
    except (ValueError, BadRequest):
        pass
    message = f"{tool} returned content of the type {media_type} that could not be read, so it was left out."
    host.record(message, message, is_warning=True)
    return f"[{message}]"
