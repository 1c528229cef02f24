"""Scoring photo learning on labelled folders, in this process. Nothing is stored."""

import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np
from pydantic import BaseModel
from rich.progress import track

from covey import output
from covey.batching.folders import read_folder
from covey_core.errors import BadRequest
from covey_toolkit.few_shot import SURE, Array, FewShot
from covey_toolkit.photo_files import small_copy

Labelled = list[tuple[str, Array]]


class Report(BaseModel):
    top1: float | None
    """Of the test photos whose label was taught, the share whose best label is right."""
    named: float | None
    """Of those, the share that is named and not called unsure."""
    precision: float | None
    """Of those that are named, the share that is right."""
    strangers_named: float | None
    """Of the test photos whose label was not taught, the share that is named."""
    labels: int
    train_photos: int
    test_photos: int
    strangers: int
    encoder: str


def embed_folder(path: Path, embed: Callable[[bytes], Array]) -> Labelled:
    """Each photo in a subfolder, as a batch would send it. One that cannot be read is named."""
    folder, terminal = read_folder(path), output.console(stderr=True)
    found = []
    labelled = folder.labelled().items()
    for name, label in track(labelled, f"Reading {path.name}", console=terminal, disable=not terminal.is_terminal):
        try:
            found.append((label, embed(small_copy(folder.photos[name]))))
        except (BadRequest, OSError) as error:
            output.tell(f"Passed over {folder.photos[name]}: {error}")
    if not found:
        raise BadRequest(f"{path} has no subfolders with photos. Put each label's photos in a folder of its name.")
    return found


def taught(photos: Labelled, per_label: int | None, untaught: float, seed: int = 0) -> Labelled:
    """The first `per_label` photos of each label, but for a random share of the labels."""
    labels = sorted({label for label, _ in photos})
    left_out = random.Random(seed).sample(labels, min(round(untaught * len(labels)), len(labels) - 1))
    seen: Counter[str] = Counter()
    kept = []
    for label, vector in photos:
        seen[label] += 1
        if label not in left_out and seen[label] <= (per_label or len(photos)):
            kept.append((label, vector))
    return kept


def score(train: Labelled, test: Labelled, encoder: str) -> Report:
    model = FewShot(np.stack([vector for _, vector in train]), [label for label, _ in train])
    chances = model.probabilities(np.stack([vector for _, vector in test]))
    known, strangers = [], []
    for (label, _), row in zip(test, chances, strict=True):
        is_named = bool(row.max() >= SURE)
        if label in model.labels:
            known.append((model.labels[row.argmax()] == label, is_named))
        else:
            strangers.append(is_named)
    return Report(
        top1=_share([is_right for is_right, _ in known]),
        named=_share([is_named for _, is_named in known]),
        precision=_share([is_right for is_right, is_named in known if is_named]),
        strangers_named=_share(strangers),
        labels=len(model.labels),
        train_photos=len(train),
        test_photos=len(known),
        strangers=len(strangers),
        encoder=encoder,
    )


def _share(flags: list[bool]) -> float | None:
    return round(fmean(flags), 4) if flags else None
