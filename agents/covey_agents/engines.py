"""Which engine runs a task, and what to tell someone who has no model."""

from covey_agents.definition import Definition
from covey_core.settings import Settings, read_variables
from covey_core.tasks import AskedEngine, Engine

_MODEL_FOR_KEY = {"OPENAI_API_KEY": "openai:gpt-6-luna", "ANTHROPIC_API_KEY": "anthropic:claude-haiku-4-5"}
_SIGNS_OF_SET_UP = {
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "ollama": ("OLLAMA_HOST",),
    "huggingface": ("HF_TOKEN",),
}


def choose_model(asked: str | None, definition: Definition, settings: Settings) -> str | None:
    return asked or definition.model or settings.model


def choose_engine(asked: AskedEngine | None, model: str | None) -> Engine:
    if asked is None or asked == "auto":
        return "model" if model else "direct"
    return asked


def unused_key_advice(settings: Settings) -> str | None:
    """Advice for someone who has set a key but no model. Covey never picks a paid model by itself."""
    variables = read_variables()
    for key, model in _MODEL_FOR_KEY.items():
        if variables.get(key) and not settings.model:
            return f"{key} is set but COVEY_MODEL is not, so no model is used. Set it, such as COVEY_MODEL={model}."
    return None


def no_model_advice(settings: Settings) -> str:
    if settings.model:
        return "Leave `engine` unset, or set it to `model`."
    return unused_key_advice(settings) or (
        "Set COVEY_MODEL, such as ollama:llama3.2, or openai:gpt-6-luna with OPENAI_API_KEY."
    )


def configured_providers(settings: Settings) -> dict[str, bool]:
    """Each provider and endpoint, and whether it has been set up."""
    variables = read_variables()
    configured = {name: any(sign in variables for sign in signs) for name, signs in _SIGNS_OF_SET_UP.items()}
    if (settings.model or "").startswith("ollama:"):  # It needs no variable.
        configured["ollama"] = True
    for name, endpoint in settings.endpoints.items():
        configured[name] = not endpoint.key_variable or endpoint.key_variable in variables
    return configured
