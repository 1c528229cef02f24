"""A Hugging Face image-classification model, as a function from a picture to probabilities."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey_core.errors import SetupError

if TYPE_CHECKING:
    from PIL.Image import Image

NEEDS_VISION = "Photos need the vision extra. Run `pip install '.[vision]'` in Covey's folder, and restart it."

_MAX_ASPECT = 4

# torch keeps a team of threads and scratch memory for each thread that calls it, so only this one does.
_inference = ThreadPoolExecutor(1, thread_name_prefix="image-inference")


def has_vision() -> bool:
    return all(find_spec(package) for package in ("torch", "transformers"))


class Network:
    """`name` is a hub repository or a folder. Raises `SetupError` if it cannot be loaded."""

    def __init__(self, name: str) -> None:
        if not has_vision():
            raise SetupError(NEEDS_VISION)
        self.name = name
        try:
            try:
                self._load(local_files_only=True)
            except OSError:
                self._load(local_files_only=False)
        except Exception as error:  # The hub, the file system and each architecture have errors of their own.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise SetupError(f"The image model {name} cannot be loaded: {cause}.") from error
        names = self._model.config.id2label
        self.labels = [str(names[index]) for index in range(len(names))]

    def _load(self, local_files_only: bool) -> None:
        from transformers import AutoImageProcessor, AutoModelForImageClassification
        from transformers.utils import logging

        if local_files_only:
            logging.disable_progress_bar()
        else:
            logging.enable_progress_bar()
        source = str(Path(self.name).expanduser()) if self.name.startswith("~") else self.name
        options = {"local_files_only": local_files_only, "trust_remote_code": False}
        self._processor: Any = AutoImageProcessor.from_pretrained(source, **options)
        self._model, report = AutoModelForImageClassification.from_pretrained(
            source, output_loading_info=True, dtype="float32", **options
        )
        if report["missing_keys"]:  # transformers would fill them with random numbers, and so answer at random.
            raise ValueError("it has no trained classification layer")

    def probabilities(self, picture: "Image") -> list[float]:
        """One for each of `labels`."""
        # Processors scale the short side up, which would make a thin strip enormous.
        longest = min(picture.size) * _MAX_ASPECT
        picture = picture.resize((min(picture.width, longest), min(picture.height, longest)))
        return _inference.submit(self._run, picture).result()

    def _run(self, picture: "Image") -> list[float]:
        import torch

        with torch.inference_mode():
            logits = self._model(**self._processor(images=picture, return_tensors="pt")).logits
            return list(logits[0].softmax(-1).tolist())
