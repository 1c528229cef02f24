"""Who a request is made for, and what they may do."""

from dataclasses import dataclass

from covey_core.tasks import LOCAL_OWNER
from covey_store.admin import keys


@dataclass(frozen=True)
class Caller:
    """The defaults describe the operator of the fleet."""

    owner: str = LOCAL_OWNER
    role: keys.Role = "operator"
    allowed: list[str] | None = None
    """The specialists that it may use; None is all."""
    budget_ids: tuple[str, ...] = ()
    key_id: str | None = None
    requests_per_minute: int | None = None

    def may_use(self, specialist: str) -> bool:
        return self.allowed is None or specialist in self.allowed
