"""The body of `POST /v1/tasks`."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from covey_core.json_limits import nests_deeper
from covey_core.messages import Message
from covey_core.storable import clean, is_storable, to_json
from covey_core.tasks import AskedEngine, Budget, Priority, Request, ReviewAsked

MAX_NESTING = 50
MAX_FIELDS = 1000
MAX_PRIVATE_BYTES = 2**16


def _check_private_size(private: dict[str, Any]) -> dict[str, Any]:
    if len(to_json(private).encode()) > MAX_PRIVATE_BYTES:
        raise ValueError("it is over the limit of 64 kB")
    return private


def _in_utc(moment: datetime) -> datetime:
    if not 1970 < moment.year < 9000:
        raise ValueError("it must be a time of this era")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Private = Annotated[dict[str, Any], AfterValidator(_check_private_size)]


class Body(BaseModel):
    """A request body. NUL and lone surrogates are replaced before pydantic would refuse them."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, value: Any) -> Any:
        if isinstance(value, dict) and len(value) > MAX_FIELDS:
            raise ValueError(f"it has more than {MAX_FIELDS:,} fields")
        if nests_deeper(value, MAX_NESTING):
            raise ValueError(f"it is nested more than {MAX_NESTING} deep")
        return value if is_storable(value) else clean(value)


class TaskOptions(Body):
    """How a request is to be run."""

    specialist: Label | None = Field(None, description="Without it, the router chooses.")
    thread_id: Label | None = Field(None, description="Tasks with the same one share their history.")
    priority: Priority = "interactive"
    metadata: dict[str, Any] | None = Field(None, description="Stored, and shown with the task.")
    private: Private | None = Field(None, repr=False, description="For tools and code. It is never shown.")
    budget: Budget | None = None
    mode: Label | None = Field(None, description="`agents`, `single`, `hybrid`, or one from the settings.")
    run_at: Moment | None = Field(None, description="The task waits until then. With no offset it is in UTC.")
    webhook: str | None = Field(None, max_length=2000, description="A URL to call when it ends or needs a person.")


class Submission(TaskOptions):
    input: str = Field("", description="The request's text. It may be empty if there is a photo or a context.")
    images: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        None, description="Data URLs, http(s) URLs, or ids from `POST /v1/attachments`."
    )
    context: dict[str, Any] | None = Field(None, description="Structured input. The model is shown it.")
    engine: AskedEngine | None = None
    stream: bool = Field(False, description="Send the answer's text to the task's event stream as it is written.")
    model: Label | None = Field(None, description="One of the configured models, in place of the agent's.")
    review: ReviewAsked = Field(None, description="Put the answer before the judges, and revise it if they reject it.")
    output_schema: dict[str, Any] | None = Field(None, description="A JSON Schema, which `result.output` will fit.")

    def as_request(self) -> Request:
        question = Message(role="user", content=self.input, images=self.images or [])
        return Request(
            messages=[question],
            context=self.context or {},
            engine=self.engine,
            stream=self.stream,
            model=self.model,
            review=self.review,
            output_schema=self.output_schema,
        )
