"""Writing a folder's identifications into its photos' XMP sidecars."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from covey import output
from covey.batching.folders import Folder
from covey.client.batches import BatchRow
from covey_core.errors import BadRequest
from covey_toolkit.photo_files import is_raw
from covey_toolkit.xmp import write_keywords


def write_sidecars(folder: Folder, rows: Iterable[BatchRow]) -> bool:
    """Give each photo the keywords of its name, or none if it has none. Returns whether all could be written."""
    stems = Counter((path.parent, path.stem.casefold()) for path in folder.photos.values())
    written, cleared, is_whole = 0, 0, True
    for row in rows:
        data = row.task.result.data if row.task and row.task.result else None
        photo = folder.photos.get(f"./{row.custom_id}")
        if not isinstance(data, dict) or "named" not in data or photo is None:
            continue
        named = data["named"]
        keywords = list(filter(None, [named["label"], named["scientific_name"]])) if named else []
        shares_its_stem = stems[photo.parent, photo.stem.casefold()] > 1
        try:
            sidecars = _sidecars(photo, folder.raws.get(photo, photo), shares_its_stem=shares_its_stem)
            changed = [write_keywords(sidecar, keywords) for sidecar in sidecars]
            if named:
                written += 1
            elif any(changed):
                cleared += 1
        except (BadRequest, OSError) as error:
            is_whole = False
            output.tell(
                error.message if isinstance(error, BadRequest) else f"No sidecar for {photo}: {error.strerror}."
            )
    output.tell(f"Wrote keywords for {written:,} photos. One that was not named gets none.")
    if cleared:
        output.tell(f"Removed Covey's earlier keywords from {cleared:,} photos that are no longer named.")
    return is_whole


def _sidecars(photo: Path, original: Path, *, shares_its_stem: bool) -> list[Path]:
    """Those that exist, as IMG.xmp or as IMG.NEF.xmp, or else the first. Among namesakes, IMG.xmp is the RAW file's."""
    names = [original.stem] if is_raw(original) or not shares_its_stem else []
    names += dict.fromkeys([original.name, photo.name])
    existing = []
    for name in names:
        spellings = (photo.with_name(name + suffix) for suffix in (".xmp", ".XMP"))
        existing += [path for path in spellings if path.exists()][:1]
    return existing or [photo.with_name(f"{names[0]}.xmp")]
