"""The fleet's statistics, as the REST API shows them. Times are in seconds, and costs in US dollars."""

from datetime import datetime

from pydantic import BaseModel


class AgentStats(BaseModel):
    count: int
    succeeded: int
    failed: int
    cancelled: int
    success_rate: float | None
    """Of those that were not cancelled."""
    p50_seconds: float | None
    p95_seconds: float | None
    """From a task's first claim to its end."""
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    """Of the agent's own calls; None if any price is unknown."""
    cache_hits: int


class JudgeStats(BaseModel):
    votes: int
    approval_rate: float | None
    """Of the votes that were not abstentions."""
    abstention_rate: float | None


class PanelStats(BaseModel):
    approved: int
    rejected: int
    undecided: int
    mean_consensus: float | None


class ReviewStats(BaseModel):
    drafts: int
    rejected_at_first: int
    rescued: int
    rescue_rate: float | None


class Moment(BaseModel):
    at: datetime
    tasks: int
    """All that ended then: the sum of the next three."""
    succeeded: int
    failed: int
    cancelled: int
    p50_seconds: float | None
    p95_seconds: float | None
    cost: float
    approval_rate: float | None


class Stats(BaseModel):
    since: datetime
    until: datetime
    agents: dict[str, AgentStats]
    judges: dict[str, JudgeStats]
    panel: PanelStats
    review: ReviewStats
    series: list[Moment]
    step_seconds: int


class Estimate(BaseModel):
    """A mean with its 95% confidence interval."""

    mean: float
    low: float
    high: float
    n: int


class Comparison(BaseModel):
    arms: dict[str, Estimate | None]
    difference: Estimate | None
    """The second mode's mean less the first's."""
    finding: str


class ExperimentReport(BaseModel):
    name: str
    modes: tuple[str, str]
    ratio: float
    measures: dict[str, Comparison]
    """`quality`, `success`, `seconds` and `cost`."""
