"""Input from outside a task, for which it parks: an operator's decision on a tool call."""

from functools import partial
from typing import Any

from covey_agents.tools.tool import Tool
from covey_core.errors import ToolError
from covey_core.storable import as_stored
from covey_core.tasks import Wait
from covey_store.tasks import approvals
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.lease import Parked
from covey_workers.runtime.run import Run


def require_approval(run: Run, tool: Tool, arguments: dict[str, Any], entry: Entry) -> None:
    """Returns only for an approved call. The approval is used up in the commit that marks the call as started."""
    tool.checked(arguments)  # Nobody should be asked about a call that cannot run.
    outer = run.journal.scope.unsafe
    if outer:
        message = f"{outer} is not safe to repeat, so it cannot wait for the approval of {tool.name}. Call that first."
        raise ToolError(message, code="cannot_wait")
    lease, seconds = run.lease, run.worker.settings.approval_seconds
    asked = lease.write(approvals.ask, lease.fence, entry.key, tool.name, as_stored(arguments), seconds)
    approval = lease.fenced(asked)
    if approval.state == "pending":
        message = f"{tool.name} waits for an operator: covey approvals approve {approval.id}"
        wait = Wait(reason="approval", message=message, until=approval.expires_at, approval_id=approval.id)
        run.journal.interrupt(Parked(wait, approval.seconds_left))
    entry.extra_writes.append(partial(approvals.use_up, id=approval.id))
    entry.data |= {"approval": approval.id, "decided_by": approval.decided_by}
    if approval.state == "refused":
        raise ToolError(f"An operator refused this call. {approval.note or ''}".strip(), code="approval_refused")
    if approval.state == "expired":
        raise ToolError(f"Nobody approved this call within {seconds:g} s.", code="approval_expired")
