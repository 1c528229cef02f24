"""The classifier that an owner's labelled photos make. Each worker fits it again when they have changed."""

import threading
from collections import Counter, OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey_agents.specialists.birds.checklist import Species
from covey_agents.specialists.birds.image.labels import Taxon, taught_taxon
from covey_agents.specialists.birds.image.ranking import conclude
from covey_core.context import LearnedPhoto, RunContext
from covey_toolkit.few_shot import SURE, Array, FewShot

MOST_PHOTOS = 6000
"""Fitting takes time as the cube of this. Past it, the labels with most photos give up their oldest."""
_SAME_PHOTO = 0.97
"""The cosine of two copies of one photo, at different sizes."""
_OWNERS_KEPT = 8


@dataclass(frozen=True)
class LearnedClassifier:
    encoder: str
    few_shot: FewShot
    taxa: list[Taxon]
    corrected: Array
    """The embeddings of the corrected photos."""
    corrections: list[str]

    def identify(self, embedding: Array, local: frozenset[Species]) -> dict[str, Any]:
        chances = self.few_shot.probabilities(embedding[None])[0]
        is_same = self.corrected @ embedding >= _SAME_PHOTO
        if is_same.any():  # A person has said what this very photo shows, so no list of local species overrules it.
            chances = np.zeros_like(chances)
            chances[self.few_shot.labels.index(self.corrections[int(is_same.argmax())])] = 1
        birds = sorted(zip(self.taxa, chances.tolist(), strict=True), key=lambda bird: -bird[1])
        found = conclude(birds, local, SURE, SURE)
        if is_same.any():
            found |= conclude(birds, frozenset(), SURE, SURE)
        return found | {
            "is_bird": True,
            "match": "likely" if found["named"] else "unsure",
            "source": "learned",
            "classifier": self.encoder,
            "bird_classes": len(self.taxa),
            "species_known": sum(taxon.rank == "species" for taxon in self.taxa),
            "none_of_these": round(max(0.0, 1 - float(chances.sum())), 4),
        }


def fit(encoder: str, photos: list[LearnedPhoto]) -> LearnedClassifier:
    """`photos` has the newest first. A correction overrules the label of any other copy of its photo."""
    photos = sorted(photos, key=lambda each: not each.is_correction)
    vectors = np.stack([np.frombuffer(each.embedding, "<f4") for each in photos])
    labels = np.array([each.label for each in photos])
    corrected = vectors[: sum(each.is_correction for each in photos)]
    is_kept = np.ones(len(photos), bool)
    for at, vector in enumerate(corrected):
        if is_kept[at]:
            is_kept &= (vectors @ vector < _SAME_PHOTO) | (labels == labels[at])
    kept = _shared_out(np.flatnonzero(is_kept).tolist(), labels.tolist())
    few_shot = FewShot(vectors[kept], labels[kept].tolist())
    standing = np.flatnonzero(is_kept[: len(corrected)])
    taxa = list(map(taught_taxon, few_shot.labels))
    return LearnedClassifier(encoder, few_shot, taxa, corrected[standing], labels[standing].tolist())


def own_copies(ctx: RunContext, encoder: str, embedding: bytes) -> list[LearnedPhoto]:
    """The owner's learned photos that are this one, at whatever size. Call it inside a step or a tool."""
    vector = np.frombuffer(embedding, "<f4")
    alike = [each for each in ctx.learned.load(encoder) if np.frombuffer(each.embedding, "<f4") @ vector >= _SAME_PHOTO]
    return [each for each in alike if ctx.learned.find(encoder, each.photo)]


def _shared_out(places: list[int], labels: list[str]) -> list[int]:
    """Up to `MOST_PHOTOS` of them: each label's first, then each one's second, and so on. No label is left out."""
    seen: Counter[str] = Counter()
    turns = {}
    for place in places:
        turns[place] = seen[labels[place]]
        seen[labels[place]] += 1
    return sorted(places, key=turns.__getitem__)[: max(MOST_PHOTOS, len(seen))]


_fitting = threading.Lock()
_fitted: OrderedDict[tuple[str, str], tuple[str, LearnedClassifier]] = OrderedDict()


def get_learned(ctx: RunContext, encoder: str) -> tuple[LearnedClassifier | None, list[str]]:
    """The owner's classifier if anything has been learned, and warnings. Call it inside a step or a tool."""
    revisions = ctx.learned.revisions()
    if encoder not in revisions:
        unused = f"Your photos were learned with {' and '.join(revisions)}, and are not used with {encoder}."
        return None, [f"{unused} Learn them again, or change COVEY_IMAGE_ENCODER back."] if revisions else []
    key = (ctx.owner, encoder)
    with _fitting:
        revision, classifier = _fitted.pop(key, (None, None))
        if classifier is None or revision != revisions[encoder]:
            photos = ctx.learned.load(encoder)
            if not photos:  # They were forgotten just now.
                return None, []
            classifier = fit(encoder, photos)
        _fitted[key] = (revisions[encoder], classifier)
        if len(_fitted) > _OWNERS_KEPT:
            _fitted.popitem(last=False)
    return classifier, []
