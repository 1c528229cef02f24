"""Which engine runs a task, and what to tell someone who has no model."""

import os

from dotenv import dotenv_values

from covey_agents.definition import Definition
from covey_core.settings import DOTENV_FILE, Settings
from covey_core.tasks import Engine

_MODEL_FOR_KEY = {"OPENAI_API_KEY": "openai:gpt-5-mini", "ANTHROPIC_API_KEY": "anthropic:claude-haiku-4-5"}


def choose_engine(asked: Engine | None, definition: Definition, settings: Settings) -> Engine:
    return asked or ("model" if definition.model or settings.model else "direct")


def unused_key_advice(settings: Settings) -> str | None:
    """A key alone picks no model: which one to pay for is the operator's choice."""
    variables = {**dotenv_values(DOTENV_FILE), **os.environ}
    for key, model in _MODEL_FOR_KEY.items():
        if variables.get(key) and not settings.model:
            return f"{key} is set but COVEY_MODEL is not, so no model is used. Set it, such as COVEY_MODEL={model}."
    return None


def no_model_advice(settings: Settings) -> str:
    if settings.model:
        return "Leave `engine` unset, or set it to `model`."
    return unused_key_advice(settings) or (
        "Set COVEY_MODEL, such as ollama:llama3.2, or openai:gpt-5-mini with OPENAI_API_KEY."
    )
