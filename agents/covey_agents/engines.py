"""Which engine runs a task, and what to tell someone who has no model."""

import os

from dotenv import dotenv_values

from covey_agents.definition import Definition
from covey_core.settings import DOTENV_FILE, Settings
from covey_core.tasks import Engine

_MODEL_FOR_KEY = {"OPENAI_API_KEY": "openai:gpt-5-mini", "ANTHROPIC_API_KEY": "anthropic:claude-haiku-4-5"}
_SIGNS_OF_SET_UP = {
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "ollama": ("OLLAMA_HOST",),
    "huggingface": ("HF_TOKEN",),
}


def choose_model(asked: str | None, definition: Definition, settings: Settings) -> str | None:
    return asked or definition.model or settings.model


def choose_engine(asked: Engine | None, model: str | None) -> Engine:
    return asked or ("model" if model else "direct")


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


def configured_providers(settings: Settings) -> dict[str, bool]:
    variables = {**dotenv_values(DOTENV_FILE), **os.environ}
    in_use = (settings.model or "").partition(":")[0]
    known = {
        name: any(map(variables.get, signs)) or (name == in_use == "ollama") for name, signs in _SIGNS_OF_SET_UP.items()
    }
    return known | {
        name: not each.key_variable or bool(variables.get(each.key_variable))
        for name, each in settings.endpoints.items()
    }
