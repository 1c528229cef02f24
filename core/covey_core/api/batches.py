"""A batch as the REST API shows it: OpenAI's objects, with Covey's own fields after theirs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from covey_core.api.submissions import Body, Private
from covey_core.tasks import AskedEngine, Budget, Engine, Error, Route, State

ENDPOINT = "/v1/chat/completions"
"""The only endpoint that a batch serves."""

BATCH_SHARE = 0.8
"""The most of a queue's slots that batches may hold."""
MAX_SAMPLE = 100

BatchStatus = Literal["validating", "in_progress", "cancelling", "completed", "failed", "cancelled"]
ResultFormat = Literal["jsonl", "csv", "tsv", "xlsx"]


class ReadOptions(BaseModel):
    """Options that choose how to read a file that can be read in more than one way."""

    column: str | None = Field(None, description="The requests' column: its heading, or its position, as `2` or `B`.")
    template: str | None = Field(None, description="Makes each request from its row: `What is {Name}?`")
    sheet: str | None = Field(None, description="A workbook's sheet, by name or number.")
    encoding: str | None = Field(None, description="A text file's encoding, where detection gets it wrong.")
    header: bool | None = Field(None, description="Whether a table has a header, where its cells do not tell.")
    photo_column: str | None = Field(None, description="The photos' column, beside a `column` or a `template`.")
    specialist_column: str | None = Field(None, description="The column that names each row's specialist, likewise.")


class BatchOptions(ReadOptions):
    """How a file's rows are read and run."""

    specialist: str | None = Field(None, description="For the rows that name none. Without it, each row is routed.")
    engine: AskedEngine | None = None
    context: dict[str, Any] | None = Field(None, description="For every row, under its own.")
    fields: list[str] | None = Field(None, description="New columns, each as `NAME:TYPE` or `NAME:TYPE:DESCRIPTION`.")
    output_schema: dict[str, Any] | None = Field(None, description="New columns, as the properties of a JSON Schema.")
    reuse: bool | None = Field(
        None, description="Take unchanged rows' new columns from earlier batches. The default without a `specialist`."
    )
    sample: int | None = Field(None, ge=1, le=MAX_SAMPLE, description="Run only this many rows, to project the rest.")

    @property
    def adds_columns(self) -> bool:
        return bool(self.fields) or self.output_schema is not None


class NewBatch(BatchOptions, Body):
    model_config = ConfigDict(extra="ignore")

    input_file_id: str
    endpoint: str = ENDPOINT
    completion_window: str = Field("24h", description="Accepted for OpenAI's clients. A batch never expires.")
    metadata: dict[str, str] | None = Field(None, max_length=16)
    photos_file_id: str | None = Field(None, description="A file of `Photo` lines, for the paths that the rows name.")
    private: Private | None = Field(None, repr=False, description="For every row's tools and code. It is never shown.")
    budget: Budget | None = None
    webhook: str | None = None


class Photo(BaseModel):
    """What became of a path in a batch's file, which the server cannot open. With neither field, it is yet to come."""

    path: str
    attachment: str | None = None
    error: Error | None = None


class File(BaseModel):
    id: str
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    filename: str
    purpose: str
    status: Literal["processed"] = "processed"


class FileColumn(BaseModel):
    heading: str
    value: str
    """What names it as a batch's `column`."""


class FileOutline(BaseModel):
    """What a file offers to choose from."""

    sheets: list[str] = []
    encoding: str | None = None
    """Of a text file."""
    columns: list[FileColumn] = []


class RequestCounts(BaseModel):
    total: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0


class BatchUsage(BaseModel):
    input_tokens: int = 0
    input_tokens_details: dict[str, int] = {"cached_tokens": 0}
    output_tokens: int = 0
    output_tokens_details: dict[str, int] = {"reasoning_tokens": 0}
    total_tokens: int = 0
    cost: float | None = 0.0
    """US dollars; None if any price is unknown."""


class LineError(BaseModel):
    code: str
    message: str
    line: int | None = None
    param: str | None = None


class LineErrors(BaseModel):
    object: Literal["list"] = "list"
    data: list[LineError]


class Batch(BaseModel):
    id: str
    object: Literal["batch"] = "batch"
    endpoint: str = ENDPOINT
    completion_window: str = "24h"
    status: BatchStatus
    input_file_id: str
    output_file_id: str | None = None
    error_file_id: str | None = None
    errors: LineErrors | None = None
    request_counts: RequestCounts
    usage: BatchUsage
    metadata: dict[str, str] | None = None
    created_at: int
    in_progress_at: int | None = None
    completed_at: int | None = None
    failed_at: int | None = None
    cancelling_at: int | None = None
    cancelled_at: int | None = None

    filename: str
    notes: list[str] = []
    """Choices made in reading the file."""
    can_retry: bool = False
    """Whether it has completed with rows that failed in running. Those that were bad in the file cannot be retried."""

    @property
    def ended(self) -> bool:
        return self.status in ("completed", "failed", "cancelled")


class Projection(BaseModel):
    """What the whole file would take, judged from a sample's rows."""

    rows: int
    requests: int
    """The rows that would be paid for: those that can be read, and with new columns only the distinct ones."""
    tokens: int
    cost: float | None
    least_seconds: float
    """With every slot that a batch may have in use, within the model's stated limits."""
    most_seconds: float
    """At the sample's own pace."""


class BatchSummary(BaseModel):
    """How a batch's rows have turned out. `answered` and the counts in `unanswered` add up to `total`."""

    total: int
    answered: int = 0
    unanswered: dict[str, int] = {}
    """By cause, the commonest first: what a specialist says, such as `no match`, an error's code, or a state."""
    with_notes: int = 0
    repeated: int = 0
    """The rows that took the answer of an earlier row with the same request."""
    reused: int = 0
    """The rows that took the answer of an earlier batch."""
    empty_cells: dict[str, int] = {}
    """For each new column, the answered rows that gave it no value."""
    tallies: dict[str, dict[str, int]] = {}
    """For each column that its specialist marks as a tally, the rows with each value, the commonest first."""
    projection: Projection | None = None


class BatchWait(BaseModel):
    """One cause that holds up a batch, as in a task's `waiting_for`, and how many tasks it holds up."""

    reason: str
    message: str
    tasks: int


class RowPhoto(BaseModel):
    id: str
    """An attachment's id, or an address."""
    label: str | None
    """None if its specialist is not sure."""
    corrected_to: str | None = None


class BatchRow(BaseModel):
    """One row, with the start of its request and of its answer."""

    line: int
    custom_id: str
    input: str
    task_id: str | None = None
    state: State | None = None
    error: Error | None = None
    answer: str | None = None
    unanswered: str | None = None
    warnings: list[str] = []
    fields: dict[str, Any] = {}
    """The values of its typed columns."""
    photo: RowPhoto | None = None


class BatchRows(BaseModel):
    rows: list[BatchRow]
    next_after: int | None = None


class PreviewRow(BaseModel):
    line: int
    custom_id: str
    input: str
    columns: dict[str, Any]
    route: Route | None = None
    engine: Engine | None = None
    error: Error | None = None


class Share(BaseModel):
    """The rows that would go to one specialist. `cost` is a rough guess in US dollars, None if no price is known."""

    specialist: str
    engine: Engine
    model: str | None
    rows: int
    cost: float | None


class Preview(BaseModel):
    """What a batch would do. Beyond `sampled` rows, `shares` are scaled up from an even sample."""

    total: int
    sampled: int
    headings: list[str]
    notes: list[str]
    rows: list[PreviewRow]
    shares: list[Share]
    bad_rows: int
    errors: list[LineError]
