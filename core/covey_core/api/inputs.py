"""The bodies by which a person answers a task's question, or decides on a call."""

from typing import Any, Self

from pydantic import Field, model_validator

from covey_core.api.submissions import Body, Label, Private


class Answer(Body):
    value: Any = Field(None, description="Any JSON value that fits the question's schema, null included.")
    text: str | None = Field(None, description="In place of `value`: what a person typed, read as the schema needs.")
    input_id: Label | None = Field(None, description="The question that it answers. Without it, the oldest open one.")
    private: Private | None = Field(None, repr=False, description="Goes over the task's own, as a renewed token does.")

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        if ("value" in self.model_fields_set) == (self.text is not None):
            raise ValueError("it must have either `value` or `text`")
        return self


class Decision(Body):
    arguments: dict[str, Any] | None = Field(None, description="All the arguments to run an approved call with.")
    reason: str | None = Field(None, max_length=2000, description="It goes into the trace, and the model is told.")
    note: str | None = Field(None, max_length=2000, description="Another name for `reason`.")

    @model_validator(mode="after")
    def _has_one_reason(self) -> Self:
        if self.reason and self.note and self.reason != self.note:
            raise ValueError("`note` is another name for `reason`, so give only one")
        return self
