"""What an agent file may say."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(Strict):
    timeout: float = Field(600, gt=0, description="Seconds of running time; waits do not count.")
    model_timeout: float = Field(240, gt=0, description="Seconds after which one model call is given up and retried.")
    model_calls: int = Field(12, gt=0)
    tool_calls: int = Field(40, gt=0)
    identical_calls: int = Field(3, gt=0, description="How often one tool may be called with the same arguments.")
    tool_result_bytes: int = Field(16_000, gt=0, description="How much of a tool's result the model is shown.")
    output_tokens: int = Field(4096, gt=0)


class Rules(Strict):
    """Requests that go to this agent without asking the classifier."""

    attachments: list[Literal["image"]] = []
    patterns: list[str] = Field([], description="Regular expressions, searched for without regard to case.")
    vocabulary: Literal["birds"] | None = Field(None, description="Names that count as evidence for this agent.")


class Definition(Strict):
    name: Name
    description: str = Field(min_length=1)
    system_prompt: str = Field(min_length=1)
    prompt_variants: dict[str, str] = Field({}, description="System prompts by provider, such as `ollama`.")

    examples: list[str] = []
    rules: Rules = Rules()
    role: Literal["fallback", "reviewer"] | None = None
    queue: Name = "general"

    tools: list[str] = []
    model: str | None = Field(None, pattern=r"^[^:]+:.+$")
    fallbacks: list[str] = []
    temperature: float | None = Field(None, ge=0, le=2)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
    limits: Limits = Limits()

    code: str | None = Field(None, description="`module:Class` of an `Agent`; without it, the plain model loop runs.")
    options: dict[str, Any] = Field({}, description="Anything that the agent's own code reads.")
    columns: dict[str, str] = Field({}, description="A sheet's flat columns: heading, and dotted path in result.data.")
    source: str = Field("", description="The file that it was read from.")
