"""Hugging Face image models, as functions from a picture to probabilities or to an embedding."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from covey_core.errors import SetupError
from covey_toolkit.pretrained import has_torch, load_pretrained, run_model

if TYPE_CHECKING:
    from PIL.Image import Image

    from covey_toolkit.few_shot import Array

NEEDS_VISION = "Photos need the vision extra. Run `pip install '.[vision]'` in Covey's folder, and restart it."

_MAX_ASPECT = 4


def has_vision() -> bool:
    return has_torch()


class Network:
    """A classifier. `name` is a hub repository or a folder. Raises `SetupError` if it cannot be loaded."""

    def __init__(self, name: str) -> None:
        self.name = name
        with _loading_of(name):
            from transformers import AutoImageProcessor, AutoModelForImageClassification

            self._processor: Any = load_pretrained(AutoImageProcessor, name)
            options = {"output_loading_info": True, "dtype": "float32"}
            self._model, report = load_pretrained(AutoModelForImageClassification, name, **options)
            if report["missing_keys"]:  # transformers would fill them with random numbers, and so answer at random.
                raise ValueError("it has no trained classification layer")
        names = self._model.config.id2label
        self.labels = [str(names[index]) for index in range(len(names))]

    def probabilities(self, picture: "Image") -> list[float]:
        """One for each of `labels`."""
        logits = run_model(self._model, _pixels(self._processor, picture), on_one_core=True).logits
        return list(logits[0].softmax(-1).tolist())


class PhotoEncoder:
    """A model with no classification layer, named and loaded as a `Network` is."""

    def __init__(self, name: str) -> None:
        self.name = name
        with _loading_of(name):
            from transformers import AutoImageProcessor, AutoModel

            self._processor: Any = load_pretrained(AutoImageProcessor, name)
            model, report = load_pretrained(AutoModel, name, output_loading_info=True, dtype="float32")
        self._model = getattr(model, "vision_model", model)
        _remember_positions(getattr(self._model, "embeddings", None))
        # A pooler that the weights lack is random, and another in each process.
        self._has_pooler = not any("pooler" in key for key in report["missing_keys"])

    def embed(self, picture: "Image") -> "Array":
        """Of unit length."""
        output = run_model(self._model, _pixels(self._processor, picture), on_one_core=True)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        vector = (output.last_hidden_state[:, 0] if pooled is None else pooled).flatten()
        embedding: Array = (vector / vector.norm().clamp(min=1e-9)).numpy()
        return embedding


_loading = threading.Lock()
_encoders: dict[str, PhotoEncoder] = {}


def get_photo_encoder(name: str) -> PhotoEncoder:
    """This process's encoder of that name. A failure is not remembered."""
    with _loading:
        if name not in _encoders:
            _encoders[name] = PhotoEncoder(name)
        return _encoders[name]


@contextmanager
def _loading_of(name: str) -> Iterator[None]:
    if not has_vision():
        raise SetupError(NEEDS_VISION)
    try:
        yield
    except Exception as error:  # The hub, the file system and each architecture have errors of their own.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise SetupError(f"The image model {name} cannot be loaded: {cause}.") from error


def _remember_positions(embeddings: Any) -> None:
    """DINOv2 scales its position table to the picture's size on every call, which is a fifth of its work."""
    if (interpolate := getattr(embeddings, "interpolate_pos_encoding", None)) is None:
        return
    tables: dict[tuple[int, int], Any] = {}

    def remembered(patches: Any, height: int, width: int) -> Any:
        if (height, width) not in tables:
            tables[height, width] = interpolate(patches, height, width)
        return tables[height, width]

    embeddings.interpolate_pos_encoding = remembered


def _pixels(processor: Any, picture: "Image") -> Any:
    # Processors scale the short side up, which would make a thin strip enormous.
    longest = min(picture.size) * _MAX_ASPECT
    picture = picture.resize((min(picture.width, longest), min(picture.height, longest)))
    return processor(images=picture, return_tensors="pt")
