"""What an agent file may say."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from covey_agents.extensions import one_of
from covey_agents.output.schemas import checked
from covey_agents.schedules import Schedule
from covey_agents.specialists import registry
from covey_core.errors import BadRequest
from covey_core.tasks import ReviewAsked

GRAPH_CODE = "builtin:graph"

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$")]
Role = Annotated[str, one_of(["fallback", "reviewer", *registry.ROLES])]
VocabularyName = Annotated[str, one_of(registry.VOCABULARIES)]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_switches(value: object) -> object:
    return dict.fromkeys(value, True) if isinstance(value, list) else value


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    return pattern


def _by_builtin_name(code: str) -> str:
    """Replace a module path of release 0.1.0 by its `builtin:NAME`."""
    return registry.RELEASED_PATHS.get(code, code)


def _as_json_schema(value: object) -> object:
    return value.model_json_schema() if isinstance(value, type) and issubclass(value, BaseModel) else value


def _check_schema(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        checked(schema)
    except BadRequest as error:
        raise ValueError(error.message.rstrip(".")) from None
    return schema


OutputSchema = Annotated[dict[str, Any], BeforeValidator(_as_json_schema), AfterValidator(_check_schema)]
Texts = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=list[str] | str)]
Patterns = list[Annotated[str, AfterValidator(_check_pattern)]]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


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
    context: list[str] = Field([], description="Keys of a request's context, any of which sends it here.")
    patterns: Patterns = Field([], description="Regular expressions, searched for without regard to case.")
    hints: Patterns = Field([], description="Patterns that take only what would otherwise go to the fallback agent.")
    cues: Patterns = Field([], description="If given, the classifier picks this agent only for a text that has one.")
    vocabulary: VocabularyName | None = Field(None, description="Names that count as evidence for this agent.")


class Cache(Strict):
    ttl: float = Field(gt=0, description="Seconds for which a model's reply is reused.")


class Definition(Strict):
    name: Name
    description: str = Field(min_length=1, description="What it is for. The router and other agents read this.")
    system_prompt: str = Field(min_length=1)
    prompt_variants: dict[str, str] = Field({}, description="System prompts by provider, such as `ollama`.")
    subject_prompts: dict[str, str] = Field({}, description="Added to the prompt when `context.subject` names one.")
    variables: dict[str, str] = Field({}, description="Values for a prompt's `{variables}` that the context lacks.")
    prompt_refinement: bool = Field(False, description="Whether operators may add to the prompt by giving feedback.")

    examples: Texts = Field([], description="Requests that should come here. Ten varied ones are enough.")
    rules: Rules = Rules()
    role: Role | None = None
    queue: Name = "general"
    dedicated: bool = Field(
        False, description="True if only a worker that names its queue may run it, never `general`."
    )

    tools: Texts = Field([], description="The allowlist. `mcp:SERVER` or `mcp:SERVER/TOOL` names an MCP server's.")
    approvals: Annotated[
        dict[str, bool], BeforeValidator(_as_switches, json_schema_input_type=dict[str, bool] | list[str])
    ] = Field({}, description="The tools whose calls wait for a person.")
    blocked_commands: Texts = ["sudo", "su", "rm", "mv", "dd", "mkfs", "chmod", "chown", "kill", "shutdown", "reboot"]
    allow_script_execution: bool = True
    command_timeout: int = Field(300_000, gt=0, description="Milliseconds.")

    model: str | None = Field(None, description="`provider:name`; the fleet's default unless set.")
    fallbacks: Texts = Field([], description="Models to try in turn when that one cannot answer.")
    temperature: float | None = Field(None, ge=0, le=2)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
    limits: Limits = Limits()
    cache: Cache | None = None
    stream: bool = Field(True, description="False if the model's text is changed before it becomes the answer.")
    evidence_first: bool = Field(
        False, description="Run the direct plan before the model, and check the model's answer against its findings."
    )
    review: ReviewAsked = None
    schedules: list[Schedule] = Field(
        [], description="Requests that it is sent at set times.", exclude_if=lambda schedules: not schedules
    )

    deferrals: Texts = Field([], description="The specialists that it may hand a request to.")
    hands_on_to: Texts = Field([], description="Where a built-in sends a routed request that it finds is not for it.")
    subagents: list[Name] = Field([], description="The agents that it may delegate to.")
    requires: Texts = Field([], description="Keys of the context that it needs. Their providers run first.")
    provides: Texts = []

    code: Annotated[str, AfterValidator(_by_builtin_name)] | None = Field(
        None, description="`module:Class` of an `Agent`, or `builtin:NAME`; without it, the plain model loop runs."
    )
    graph: str | None = Field(
        None, description="`./file.py:name` of a LangGraph graph, or of a function that builds one, from this file."
    )
    options: dict[str, Any] = Field({}, description="Anything that the agent's own code reads.")
    output_schema: OutputSchema | None = Field(None, description="A JSON Schema that every answer must fit.")
    columns: dict[str, str] = Field(
        {},
        description="A sheet's flat columns: heading, and dotted path in result.data. A path may end in :datetime, "
        ":thumbnail or :tally.",
    )
    row_context: dict[str, Texts] = Field(
        {}, description="Keys of the context, each with the headings of a sheet's column that fills it."
    )

    # Set by Covey, never by a file.
    source: SkipJsonSchema[str] = ""
    overlay: SkipJsonSchema[str] = ""
    internal: SkipJsonSchema[bool] = False
    """A subagent, or one of the fleet's own helpers: it has no route, and no request can name it."""
    declared: SkipJsonSchema[dict[str, Any]] = {}
    """The prompt and the settings that its Python class had as attributes."""
    stated_limits: SkipJsonSchema[list[str]] = []
    """The limits that a Python agent states. Only those bind the calls that its own code makes."""
    tool_modules: SkipJsonSchema[dict[str, str] | None] = None
    """Where each of its tools that a user wrote is. None in a roster of release 0.1.0."""
    states_tools: SkipJsonSchema[bool] = False
    """Whether a graph's file has a `tools` key. Without one, the graph may use all of its tools."""

    @model_validator(mode="before")
    @classmethod
    def _with_graph_defaults(cls, keys: Any) -> Any:
        """A graph brings its own prompts, and is run by built-in code."""
        if not (isinstance(keys, dict) and keys.get("graph")):
            return keys
        return {"system_prompt": str(keys.get("description") or "A graph."), "code": GRAPH_CODE, **keys}

    @property
    def has_own_code(self) -> bool:
        return self.code is not None and not self.code.startswith(registry.PREFIX)


SET_BY_COVEY = ("source", "overlay", "internal", "declared", "stated_limits", "tool_modules", "states_tools")
