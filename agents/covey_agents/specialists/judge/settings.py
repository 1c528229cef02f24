"""The `[judge]` settings."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from covey_core.settings import CommaList, Section


class JudgeSettings(Section):
    table: ClassVar[str] = "judge"

    dir: Path | None = None
    off: CommaList = Field(default_factory=list)
    min_consensus: float = Field(0.6, ge=0, le=1)
    min_votes: int = Field(2, gt=0)
    entailment_model: str = "cross-encoder/nli-deberta-v3-base"
    """Or `none`."""
