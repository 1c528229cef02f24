"""Keywords in a photo's XMP sidecar. All else that the sidecar holds stays as it is."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from covey_core.errors import BadRequest

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "covey": "urn:covey:xmp:1.0/",
}
_RDF = "{%s}" % _NAMESPACES["rdf"]  # noqa: UP031
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta>'.encode()


def write_keywords(sidecar: Path, keywords: Sequence[str]) -> bool:
    """Add the keywords in place of those that an earlier call added, and return whether that changed anything.

    They are listed again under `covey:added`, which tells them from a person's. Raises `BadRequest` or `OSError`.
    """
    from lxml import etree

    written = sidecar.read_bytes() if sidecar.exists() else b""
    try:
        root = etree.fromstring(written if written.strip() else _EMPTY, etree.XMLParser(resolve_entities=False))
        rdf = next(root.iter(f"{_RDF}RDF"))
    except (etree.XMLSyntaxError, StopIteration):
        raise BadRequest(f"{sidecar} is not XMP that can be read, so it was left as it is.") from None
    subject, added = _bag(rdf, "dc", "subject"), _bag(rdf, "covey", "added")
    stale = {item.text for item in added}.difference(keywords)
    new = [each for each in dict.fromkeys(keywords) if each not in {item.text for item in subject}]
    if not stale and not new:
        return False
    for bag in (subject, added):
        for item in [item for item in bag if item.text in stale]:
            bag.remove(item)
        for keyword in new:
            etree.SubElement(bag, f"{_RDF}li").text = keyword
    _replace(sidecar, etree.tostring(root.getroottree(), encoding="utf-8"))
    return True


def _bag(rdf: Any, prefix: str, name: str) -> Any:
    """A property's list, which is made if there is none. A property that is one text becomes the list's first item."""
    from lxml import etree

    tag = etree.QName(_NAMESPACES[prefix], name).text
    found = rdf.find(f"{_RDF}Description/{tag}")
    if found is None:
        holder = next((each for each in rdf.iterfind(f"{_RDF}Description") if tag in each.attrib), None)
        if holder is None:
            about = next((each.get(f"{_RDF}about", "") for each in rdf.iterfind(f"{_RDF}Description")), "")
            namespaces = {prefix: _NAMESPACES[prefix]}
            holder = etree.SubElement(rdf, f"{_RDF}Description", {f"{_RDF}about": about}, nsmap=namespaces)
        found = etree.SubElement(holder, tag)
        found.text = holder.attrib.pop(tag, None)
    bag = next(found.iterchildren(f"{_RDF}Bag", f"{_RDF}Seq"), None)
    if bag is None:
        bag = etree.SubElement(found, f"{_RDF}Bag")
        if found.text and found.text.strip():
            etree.SubElement(bag, f"{_RDF}li").text = found.text
        found.text = None
    return bag


def _replace(sidecar: Path, content: bytes) -> None:
    """An old one is replaced whole or not at all."""
    if not sidecar.exists():
        with sidecar.open("xb") as file:
            file.write(content)
        return
    if not os.access(sidecar, os.W_OK):
        raise BadRequest(f"{sidecar} is read-only, so it was left as it is.")
    with tempfile.TemporaryDirectory(dir=sidecar.parent, prefix=".covey-") as scratch:
        draft = Path(scratch, "draft")
        draft.write_bytes(content)
        shutil.copymode(sidecar, draft)
        draft.replace(sidecar)
