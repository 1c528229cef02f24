"""Finds or starts the fleet that an evaluation runs on."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from covey import output
from covey.client import Client
from covey.connection import connect, has_fleet, temporary_fleet
from covey_core.api.specialists import Specialists
from covey_core.errors import BadRequest
from covey_core.settings import get_settings


@contextmanager
def connect_for(agents_dir: Path | None, models: Sequence[str]) -> Iterator[Client]:
    """A client of a fleet that serves this folder's agents. A temporary fleet is configured with the models too.

    A running fleet serves its own agents, so beside one the folder gets a fleet with a store and a broker of its own.
    """
    settings = get_settings()
    variables = {}
    if models:
        profiles = {name: profile.model_dump(exclude_unset=True) for name, profile in settings.models.items()}
        variables["COVEY_MODELS"] = json.dumps({name: {} for name in models} | profiles)
    if agents_dir:
        variables["COVEY_AGENTS_DIR"] = str(agents_dir.resolve())
    is_apart = agents_dir and (has_fleet() or settings.broker_url)
    with _environment(variables), _separate_fleet() if is_apart else connect() as client:
        yield client


def check_choices(client: Client, specialist: str | None, models: Sequence[str]) -> None:
    """Refuse a specialist or a model that the fleet lacks, before any request is paid for."""
    offered = Specialists.model_validate_json(client.request("GET", "/v1/specialists").content)
    names = [each.name for each in offered.specialists]
    if specialist and specialist not in (*names, "auto"):
        message = f"There is no specialist named {specialist}. There are: {', '.join(names)}."
        raise BadRequest(message, code="unknown_specialist")
    for model in models:
        if model not in offered.models:
            message = f'The running fleet does not offer {model}. Add [models."{model}"] to covey.toml, and restart it.'
            raise BadRequest(message, code="unknown_model")


@contextmanager
def _separate_fleet() -> Iterator[Client]:
    output.tell("Note: this folder runs apart from your fleet, on an empty store that is not kept.")
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="covey-"))
        stack.enter_context(_environment({"COVEY_HOME": home, "COVEY_DATABASE_URL": f"sqlite:///{home}/covey.db"}))
        settings = get_settings().model_copy(update={"broker_url": None})
        url = stack.enter_context(temporary_fleet(settings, workers=True, prepare=False))
        key = settings.api_key.get_secret_value() if settings.api_key else None
        yield stack.enter_context(closing(Client(url, key)))


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set variables for this process's settings, and for the processes that it starts."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    get_settings.cache_clear()
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
        get_settings.cache_clear()
