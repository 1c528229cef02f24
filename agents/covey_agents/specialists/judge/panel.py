"""Loads the judges' files and chooses the panel for a case."""

from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from covey_agents.definition import Name
from covey_agents.loading.yaml_limits import load_yaml
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.code import has_code
from covey_agents.specialists.judge.checks.registry import CHECKS
from covey_agents.specialists.judge.settings import JudgeSettings
from covey_core.errors import BadRequest, SetupError
from covey_toolkit.text.decoding import decode

BUILT_IN = Path(__file__).with_name("judges")


class Judge(BaseModel):
    """A judge's file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    rubric: str | None = None
    model: str | None = Field(None, pattern=r"^[^:]+:.+$")
    temperature: float | None = Field(None, ge=0, le=2)
    check: str | None = None
    check_advises_model: bool = False
    only_for: Literal["code", "fields", "others"] | None = None
    needs_sources: bool = False
    trusts_sources: bool = False
    verifies: bool = False
    veto: bool = False

    @model_validator(mode="after")
    def _can_judge(self) -> Self:
        if self.check is not None and self.check not in CHECKS:
            raise ValueError(f"check must be one of {', '.join(CHECKS)}")
        if not self.rubric and not self.check:
            raise ValueError("a judge needs a rubric or a check")
        return self

    @property
    def is_built_in(self) -> bool:
        return (BUILT_IN / f"{self.name}.yaml").exists()

    def applies_to(self, case: Case) -> bool:
        if self.only_for == "code":
            return any(map(has_code, case.answers or [case.answer]))
        if self.only_for == "fields":
            return bool(case.required)
        if self.only_for == "others":
            return bool(case.others)
        return True


class Panel(BaseModel):
    judges: list[Judge]
    min_consensus: float
    min_votes: int


def choose_panel(case: Case) -> Panel:
    """The judges that the case names, or else all that apply to it."""
    settings = JudgeSettings.load()
    available = load_judges(settings)
    for name in case.judges:
        if name not in available:
            why = "is switched off by COVEY_JUDGE_OFF" if name in settings.off else "is not a judge"
            raise BadRequest(f"context.judges: {name} {why}. Choose from {', '.join(available)}.")
    chosen = [available[name] for name in dict.fromkeys(case.judges)]
    judges = chosen or [judge for judge in available.values() if judge.applies_to(case)]
    # The default suits the full panel. It must not make a panel of one or two undecidable.
    if "min_votes" not in settings.model_fields_set and len(judges) <= 2:
        min_votes = 1
    else:
        min_votes = min(settings.min_votes, max(len(judges), 1))
    return Panel(
        judges=judges,
        min_consensus=settings.min_consensus if case.min_consensus is None else case.min_consensus,
        min_votes=min_votes,
    )


def load_judges(settings: JudgeSettings) -> dict[str, Judge]:
    """The judges that are switched on. A user's file of a built-in judge's name changes only the keys that it has."""
    paths = sorted(BUILT_IN.glob("*.yaml"))
    if settings.dir:
        folder = settings.dir.expanduser()
        if not folder.is_dir():
            raise SetupError(f"COVEY_JUDGE_DIR is {folder}, which is not a folder.")
        paths += sorted(path for path in folder.glob("*.y*ml") if not path.name.startswith("."))
    judges: dict[str, Judge] = {}
    for path in paths:
        try:
            written = {"name": path.stem} | _parse(path.read_bytes())
            earlier = judges.get(str(written["name"]))
            judge = Judge.model_validate((earlier.model_dump() if earlier else {}) | written)
        except ValidationError as error:
            problem = error.errors()[0]
            raise SetupError(": ".join(map(str, [path, *problem["loc"], problem["msg"]]))) from None
        except (OSError, UnicodeError, yaml.YAMLError) as error:
            raise SetupError(f"{path}: {error}") from None
        judges[judge.name] = judge
    if unknown := [name for name in settings.off if name not in judges]:
        raise SetupError(f"COVEY_JUDGE_OFF names {', '.join(unknown)}, but the judges are {', '.join(judges)}.")
    return {name: judge for name, judge in judges.items() if name not in settings.off}


@lru_cache(maxsize=128)
def _parse(content: bytes) -> dict[str, object]:
    written = load_yaml(decode(content))
    if not isinstance(written, dict):
        raise yaml.YAMLError("write it as keys and values, such as `rubric: Is the answer polite?`")
    return written
