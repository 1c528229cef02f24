"""Loading a model of the `transformers` package, which comes with the `vision` extra."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any


def has_torch() -> bool:
    return all(find_spec(package) for package in ("torch", "transformers"))


def load_pretrained(loader: Any, name: str, **options: Any) -> Any:
    """From a folder or the hub. The cache is asked first, so that a start needs no network."""
    from transformers.utils import logging

    source = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        logging.disable_progress_bar()
        return loader.from_pretrained(source, local_files_only=True, trust_remote_code=False, **options)
    except OSError:
        logging.enable_progress_bar()
        return loader.from_pretrained(source, trust_remote_code=False, **options)
