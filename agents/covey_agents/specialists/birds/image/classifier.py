"""From a picture to bird candidates, with the models that this process loads once."""

import math
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from covey_agents.specialists.birds.checklist import Species
from covey_agents.specialists.birds.image.imagenet import is_imagenet
from covey_agents.specialists.birds.image.labels import Taxon, map_labels
from covey_agents.specialists.birds.image.network import Network, has_vision
from covey_agents.specialists.birds.image.ranking import conclude
from covey_agents.specialists.birds.image.settings import DEFAULT_CLASSIFIER, ImageSettings
from covey_core.errors import SetupError

if TYPE_CHECKING:
    from PIL.Image import Image

# The share of the general model's belief that its birds must hold; by chance they hold 6%. It is under a half because
# a bird on a feeder shares its photo with the feeder, and "unsure" does less harm than a wrong "no bird".
_BIRD_SHARE = 0.25
_SURE_OF_WIDER = 0.8
TEACH = "To teach Covey your own birds, run `covey photos learn FOLDER` or `covey photos learn --species LIST`."


class Model:
    """A network, and the bird that each of its labels stands for."""

    def __init__(self, name: str) -> None:
        self.network = Network(name)
        self.name = name
        self.is_general = is_imagenet(self.network.labels)
        self.taxa = map_labels(self.network.labels)
        self.species_known = len({taxon for taxon in self.taxa.values() if taxon.rank == "species"})

    def rank_birds(self, picture: "Image") -> tuple[list[tuple[Taxon, float]], str]:
        """Its birds, likeliest first, and the likeliest label of all."""
        probabilities = self.network.probabilities(picture)
        birds: dict[Taxon, float] = defaultdict(float)
        for index, taxon in self.taxa.items():
            birds[taxon] += probabilities[index]  # Several labels may be one bird: male and female, or a lump.
        likeliest = self.network.labels[probabilities.index(max(probabilities))]
        return sorted(birds.items(), key=lambda bird: -bird[1]), likeliest.partition(",")[0]


@dataclass(frozen=True)
class Classifier:
    """`model` names the bird. A model of birds alone finds one in anything, so `screen` first says if there is one."""

    model: Model
    screen: Model | None
    unsure_below: float
    warnings: list[str] = field(default_factory=list)

    def identify(self, picture: "Image", local: frozenset[Species] = frozenset()) -> dict[str, Any]:
        """What the picture shows. Candidates are limited to the `local` species, if there are any."""
        found: dict[str, Any] = {
            "is_bird": True,
            "match": "unsure",
            "candidates": [],
            "named": None,
            "source": "classifier",
            "is_general": self.model.is_general,
            "classifier": self.model.name,
            "bird_classes": len(self.model.taxa),
            "species_known": self.model.species_known,
        }
        birds, likeliest = (self.screen or self.model).rank_birds(picture)
        if sum(probability for _, probability in birds) < _BIRD_SHARE:
            return found | {"is_bird": False, "match": "no bird", "looks_like": likeliest}
        if self.screen:
            birds, _ = self.model.rank_birds(picture)
        # An ImageNet model's doubt between two birds says nothing of their family: it is most often a third.
        found |= conclude(birds, local, self.unsure_below, math.inf if self.model.is_general else _SURE_OF_WIDER)
        if found["named"] and self.model.is_general:
            return found | {"match": "resembles", "named": None}
        return found | {"match": "likely"} if found["named"] else found


def load_classifier(settings: ImageSettings) -> Classifier:
    """Load the models. If the default one cannot be loaded, the general model stands in, with a warning."""
    warnings = []
    screen = None
    try:
        model = Model(settings.classifier or DEFAULT_CLASSIFIER)
    except SetupError as error:
        if not has_vision():
            raise
        if settings.classifier:
            raise SetupError(f"{error.message} Check COVEY_IMAGE_CLASSIFIER.") from None
        try:
            model = Model(settings.general_classifier)
        except SetupError as second:
            raise SetupError(
                f"{error} {second} Connect to the model hub once, or set COVEY_IMAGE_CLASSIFIER to a model's folder."
            ) from None
        warnings.append(f"The bird classifier {DEFAULT_CLASSIFIER} could not be loaded, so {model.name} stands in.")
    if not model.taxa:
        raise SetupError(f"No label of {model.name} names a bird. Set COVEY_IMAGE_CLASSIFIER to a model of birds.")
    if model.is_general:
        warnings.append(
            f"{model.name} knows only {len(model.taxa)} kinds of bird, and is confidently wrong about all others: take "
            f"its answers as resemblances. It is asked only where nothing that you have taught is sure. {TEACH}"
        )
    else:
        if model.name == DEFAULT_CLASSIFIER:
            warnings.append(
                f"{model.name} lacks many common birds, such as the Blue Jay and the European Robin. {TEACH}"
            )
        try:
            screen = Model(settings.general_classifier)
        except SetupError as error:
            warnings.append(f"{error} Without it, a photo that holds no bird may still be given a bird's name.")
    return Classifier(model, screen, settings.unsure_below, [" ".join(warnings)] if warnings else [])


_loading = threading.Lock()
_classifiers: dict[tuple[str | None, str, float], Classifier] = {}


def get_classifier(settings: ImageSettings) -> Classifier:
    """This process's classifier. A failure is not remembered, so a later photo tries again."""
    key = (settings.classifier, settings.general_classifier, settings.unsure_below)
    with _loading:
        if key not in _classifiers:
            _classifiers[key] = load_classifier(settings)
        return _classifiers[key]
