"""A schedule in an agent's file, and the times at which it is due."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from covey_core.storable import to_json
from covey_core.tasks import LOCAL_OWNER

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LONGEST_CLOCK_CHANGE = 3 * 3600


class Schedule(BaseModel):
    """A request that the fleet sends to this agent by itself. Times are Unix seconds."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    cron: str = Field(description="Five fields as in a crontab, or six with the seconds first.")
    timezone: str = Field("UTC", description="A name such as Europe/Berlin.")
    input: str = ""
    context: dict[str, Any] = {}
    owner: str = Field(LOCAL_OWNER, min_length=1, description="Whose tasks its runs are.")

    @field_validator("cron")
    @classmethod
    def _can_be_read(cls, cron: str) -> str:
        expression = _NICKNAMES.get(cron.strip().lower(), " ".join(cron.split()))
        try:
            CronSim(expression, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(
                f"{str(error).lower()}. Write minute, hour, day, month and weekday, as in 0 7 * * 1-5"
            ) from None
        return expression

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("there is no such time zone. Write it as Europe/Berlin or UTC") from None
        return name

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.input.strip() or self.context):
            raise ValueError("it needs an `input`, which is the request that each run is given")
        return self

    def name_in(self, agent: str) -> str:
        """It differs for any edit, so an edited schedule starts afresh, and moving one in its list changes nothing."""
        asked = to_json([self.cron, self.timezone, self.input, self.context, self.owner])
        return f"{agent}-{hashlib.sha256(asked.encode()).hexdigest()[:8]}"

    def next_tick(self, after: float) -> float | None:
        return next(self._ticks(after), None)

    def latest_tick(self, after: float, until: float) -> float | None:
        """The last tick in this period, if it has any."""
        if until - after > _LONGEST_CLOCK_CHANGE:
            # A long period is not walked. Counting backwards is right only away from a change of the clocks.
            backwards = CronSim(self.cron, self._local(until - _LONGEST_CLOCK_CHANGE), reverse=True)
            earlier = next(backwards, None)
            after = max(after, earlier.timestamp() - 1) if earlier else after
        return max(takewhile(lambda tick: tick <= until, self._ticks(after)), default=None)

    def _ticks(self, after: float) -> Iterator[float]:
        ticks = (moment.timestamp() for moment in CronSim(self.cron, self._local(after)))
        return (tick for tick in ticks if tick > after)

    def _local(self, time: float) -> datetime:
        return datetime.fromtimestamp(time, ZoneInfo(self.timezone))
