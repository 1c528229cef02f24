"""How a tool's result names the images that came with it. They are stored as attachments, and never journalled."""

import re

_LINE = re.compile(r"^\[Attached image: (att_[0-9a-f]{64})\]$", re.MULTILINE)


def image_line(attachment_id: str) -> str:
    return f"[Attached image: {attachment_id}]"


def images_in(result: str) -> list[str]:
    """The attachments that a result names on lines of their own."""
    return _LINE.findall(result)
