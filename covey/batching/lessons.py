"""The rows of a batch that teaches the image specialist, and what came of them."""

import hashlib
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from covey import output
from covey.batching.folders import Folder, printable, read_folder
from covey.batching.sources import Source
from covey.client.batches import BatchRow
from covey_core.errors import BadRequest
from covey_toolkit.tabular import BatchLimits

MOST_SPECIES = 2000
"""Each takes two to four requests of iNaturalist, which asks for under 10,000 a day."""
_FEW_PHOTOS = 5
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Lessons:
    rows: list[dict[str, Any]]
    photos: dict[str, Path] = field(default_factory=dict)
    subfolders: list[str] = field(default_factory=list)

    @contextmanager
    def as_source(self) -> Iterator[Source]:
        BatchLimits.load().check_count(len(self.rows))
        with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
            file = Path(scratch, "rows")
            file.write_text("".join(json.dumps(row) + "\n" for row in self.rows), encoding="utf-8")
            yield Source(file, "learning.jsonl", self.photos, has_images=True)


@dataclass(frozen=True)
class Outcome:
    labels: dict[str, int]
    """How many photos each has from this batch."""
    photos: dict[str, int]
    """How many were `new`, `known` already, `relabelled`, or `overruled` by a correction."""
    without_photos: list[str]
    problems: list[str]


def of_folder(path: Path, species_of: Callable[[str], str | None]) -> Lessons:
    """A row for each photo in a subfolder, whose name `species_of` reads. It tells of the files that it passes over."""
    folder = read_folder(path)
    names = folder.labelled(lambda name: species_of(name) is not None)
    if not names:
        raise BadRequest(f"{path} has no subfolders with photos. Put each species' photos in a folder of its name.")
    notes = list(folder.notes)
    if loose := len(folder.photos) - len(names):
        notes.append(f"Passed over the photos that are in no subfolder: {loose:,}.")
    if empty := _without_photos(folder):
        notes.append(f"These folders have no photos: {_listed(empty)}.")
    for copies in _copies({photo: folder.photos[photo] for photo in names}):
        if len({species_of(names[photo]) or names[photo] for photo in copies}) > 1:
            notes.append(f"Passed over one photo that is filed under different names: {_listed(copies)}.")
            for photo in copies:
                del names[photo]
    for note in notes:
        output.tell(f"Note: {note}")
    if not names:
        raise BadRequest(f"{path} has no photo with one name.")
    rows = [
        {"id": photo.removeprefix("./"), "input": f"Learn {name}", "image": photo, "context": {"learn": name}}
        for photo, name in names.items()
    ]
    return Lessons(rows, {photo: folder.photos[photo] for photo in names}, list(dict.fromkeys(names.values())))


def _without_photos(folder: Folder) -> list[str]:
    used = {path.relative_to(folder.path).parts[0] for path in folder.photos.values()}
    subfolders = [each.name for each in folder.path.iterdir() if each.is_dir() and not each.name.startswith(".")]
    return sorted(printable(name) for name in subfolders if name not in used)


def _copies(photos: dict[str, Path]) -> list[list[str]]:
    """The groups of files with one size and first megabyte. An unreadable file is reported by its upload."""
    by_digest = defaultdict(list)
    for name, path in photos.items():
        with suppress(OSError), path.open("rb") as file:
            by_digest[path.stat().st_size, hashlib.sha256(file.read(2**20)).digest()].append(name)
    return [names for names in by_digest.values() if len(names) > 1]


def of_species(species: list[str], count: int) -> Lessons:
    if len(species) > MOST_SPECIES:
        raise BadRequest(f"The list has {len(species):,} species. Learn at most {MOST_SPECIES:,} a day.")
    return Lessons(
        [{"id": name, "input": f"Learn {name}", "context": {"learn": name, "fetch": count}} for name in species]
    )


def outcome_of(rows: Iterable[BatchRow]) -> Outcome:
    labels: Counter[str] = Counter()
    photos: Counter[str] = Counter()
    without, problems = [], []
    for result in (row.task.result for row in rows if row.task and row.task.result):
        counts = result.data["learned_photos"]
        photos.update(counts)
        problems += result.data["problems"]
        if named := result.data["named"]:
            labels[named["label"]] += sum(counts.values()) - counts.get("overruled", 0)
        elif not counts:
            without.append(str(result.subject))
    return Outcome(dict(labels), dict(photos), without, list(dict.fromkeys(problems)))


def report(outcome: Outcome) -> None:
    output.tell(f"Learned {len(outcome.labels):,} kinds of bird from {sum(outcome.labels.values()):,} photos.")
    said = {
        "known": "Photos that were known already",
        "relabelled": "Photos that had another name before",
        "overruled": "Photos that keep the name of your correction",
    }
    for key, words in said.items():
        if count := outcome.photos.get(key):
            output.tell(f"{words}: {count:,}.")
    if outcome.without_photos:
        output.tell(f"Not learned, since no openly licensed photo was found: {_listed(outcome.without_photos)}.")
    if few := [label for label, count in outcome.labels.items() if count < _FEW_PHOTOS]:
        output.tell(f"With under {_FEW_PHOTOS} photos here, these will often be called unsure: {_listed(few)}.")
    for problem in outcome.problems[:5]:
        output.tell(f"Note: {problem}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
