"""The blocks that show a taxonomy answer: its species as a table, and its photos and recordings."""

from typing import Any

from covey_core.blocks import MAX_ITEMS, MAX_ROWS, AnyBlock, Audio, Cell, Images, Medium, Table, list_in
from covey_core.tasks import Result

_COLUMNS = ["Species", "Scientific name", "Family", "Order", "Red List"]


def blocks_of(result: Result) -> list[AnyBlock]:
    data = result.data if isinstance(result.data, dict) else {}
    blocks: list[AnyBlock] = []
    species = data.get("species", [])
    if 1 < len(species) <= MAX_ROWS:
        listed = list_in(result.text, f"- {species[0]['common_name']} (", len(species))
        blocks += [Table(columns=_COLUMNS, rows=[_row(each) for each in species], text=listed)] if listed else []
    for key, label, kind in (("photos", "Photo", Images), ("recordings", "Recording", Audio)):
        found = [each for each in data.get(key, []) if _is_plain_address(each["url"])][:MAX_ITEMS]
        if found:
            listed = list_in(result.text, f"- [{label} 1]({found[0]['url']})", len(found))
            blocks.append(kind(items=[_medium(each) for each in found], text=listed))
    return blocks


def _row(bird: dict[str, Any]) -> list[Cell]:
    status = bird["status"] + ("" if bird["iucn_source"] == "AviList" else " (BirdLife)")
    return [bird["common_name"], bird["scientific_name"], bird["family"], bird["order"], status]


def _is_plain_address(url: str) -> bool:
    return url.startswith(("http://", "https://")) and len(url.split()) == 1 and len(url) < 2000


def _medium(found: dict[str, str]) -> Medium:
    credit = f"{found['author']}, {found['licence']}, from {found['source']}"
    return Medium(url=found["url"].strip(), caption=found["species"], credit=credit, link=found["page"] or "")
