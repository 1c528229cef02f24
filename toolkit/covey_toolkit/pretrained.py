"""Loading and running models of the `transformers` package, which comes with the `vision` extra."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOST_CORES = 8

# torch keeps a team of threads and scratch memory for each thread that calls it, so only these do.
_inference = ThreadPoolExecutor(1, thread_name_prefix="inference")
_loading = threading.Lock()
_loaded: dict[tuple[object, str], object] = {}


def has_torch() -> bool:
    return all(find_spec(package) for package in ("torch", "transformers"))


def load_pretrained(loader: Any, name: str, **options: Any) -> Any:
    """From a folder or the hub. The cache is asked first, so that a start needs no network."""
    from transformers.utils.logging import disable_progress_bar, enable_progress_bar

    source = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        disable_progress_bar()
        return loader.from_pretrained(source, local_files_only=True, trust_remote_code=False, **options)
    except OSError:
        enable_progress_bar()
        return loader.from_pretrained(source, trust_remote_code=False, **options)


def optional_model(load: Callable[[str], T], name: str) -> T | None:
    """`load(name)`, once in each process. None if the name is "none", torch is missing, or it cannot be loaded."""
    if name in ("", "none") or not has_torch():
        return None
    with _loading:
        if (load, name) not in _loaded:
            try:
                _loaded[load, name] = load(name)
            except Exception as error:  # The hub, the file system and each architecture have errors of their own.
                log.warning("The model %s cannot be loaded (%r). Going on without it.", name, error)
                _loaded[load, name] = None
        return cast(T | None, _loaded[load, name])


def run_model(model: Any, inputs: Any, *, on_one_core: bool = False) -> Any:
    """The model's output for a tokenizer's or a processor's tensors.

    `on_one_core` is for work that comes in bulk: several such calls run side by side, which beats sharing out each one.
    """
    import torch

    threads = _single_cores if on_one_core else _inference
    return threads.submit(torch.inference_mode()(model), **inputs).result()


def _keep_to_one_core() -> None:
    import torch

    torch.set_num_threads(1)


_single_cores = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_CORES), "inference-core", _keep_to_one_core)
