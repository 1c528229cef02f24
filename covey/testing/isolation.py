"""The surroundings of an agent under test: an empty store, a scripted model, and none of the user's settings."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from covey.testing.server import ScriptedModel
from covey_agents.models import clients
from covey_agents.models.chat_completions import ChatCompletions
from covey_agents.models.providers import find_target
from covey_core.providers import LANGCHAIN_PROVIDERS
from covey_core.settings import PROVIDERS, get_settings, project_folder
from covey_store import schema
from covey_store.database import create_engine

_USERS_OWN = ("COVEY_", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")
"""How the names of the variables that a test does not see begin."""
_SCRIPTED_PROFILE = {"context_size": 1_000_000, "input_price": 0, "output_price": 0, "vision": True}


@cache
def shared_model() -> ScriptedModel:
    """The process's scripted model. It keeps its address, which a client made as a file is imported holds on to."""
    return ScriptedModel(record=False).__enter__()


@contextmanager
def isolated(variables: Mapping[str, object], endpoints: Iterable[str], *, has_model: bool) -> Iterator[None]:
    """A block in which Covey has only these settings, and every provider and endpoint is the scripted model."""
    model = shared_model()
    scripted = model.env
    default_model = scripted.pop("COVEY_MODEL")
    providers = {name: {"url": model.url, "api": "chat"} for name in (*PROVIDERS, *LANGCHAIN_PROVIDERS, *endpoints)}
    with tempfile.TemporaryDirectory(prefix="covey-test-", ignore_cleanup_errors=True) as folder:
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(_USERS_OWN)}
        environment |= scripted | {
            "COVEY_HOME": folder,
            "COVEY_OFFLINE": "1",
            "COVEY_MODEL": default_model if has_model else "",
            "COVEY_MODELS": json.dumps({default_model: _SCRIPTED_PROFILE}),
            "COVEY_ENDPOINTS": json.dumps(providers),
        }
        environment |= {name: str(value) for name, value in variables.items()}
        database = Path(folder, "covey.db")
        database.write_bytes(_empty_database())
        environment["COVEY_DATABASE_URL"] = f"sqlite:///{database}"
        with patch.dict(os.environ, environment, clear=True), project_folder(Path(folder)):
            yield


def connect_models(models: Iterable[str | None]) -> None:
    """Make these models' clients without their providers' packages, which take seconds to import."""
    for model in filter(None, [get_settings().model, *models]):
        target = find_target(model)
        if target.url == shared_model().url:
            clients.provide(target, clients.Client(ChatCompletions(target, None, {}), {}))


@cache
def _empty_database() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "covey.db")
        engine = create_engine(f"sqlite:///{path}")
        schema.metadata.create_all(engine)
        engine.dispose()
        return path.read_bytes()
