"""`Idempotency-Key`: a request that is sent twice makes one task."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from covey_core.errors import BadRequest, Overloaded
from covey_core.tasks import Task
from covey_router.http.auth import Caller
from covey_router.service import Service
from covey_router.tasks import following, intake, limits
from covey_router.tasks.intake import TaskSubmission
from covey_store.tasks import backlogs, queries
from covey_store.tasks.lifecycle import NewTask

LONGEST_KEY = 255


async def accept(service: Service, caller: Caller, order: TaskSubmission, task_id: str, key: str | None = None) -> Task:
    """Store the order as `task_id`. Returns that task, or the one that already has this key."""
    key, fingerprint = (None, None) if key is None else (_unquoted(key), _fingerprint(order))
    try:
        await limits.check_rate(service, caller)
        admitted = await intake.admit(service, caller, order)
        survey = await service.recent(backlogs.survey)
        limits.check_depth(service, survey, caller.owner, admitted.task.queue)
        task = replace(admitted.task, id=task_id, idempotency_key=key, fingerprint=fingerprint)
        share = _share_of(service, survey, task)
        task = await service.store.awrite_batched(_store, (replace(admitted, task=task), share))
    except (IntegrityError, BadRequest, Overloaded):
        # The unique index settles a race. A refusal may come of a roster that has changed since the first request.
        if (
            key is None
            or (first := await service.store.aread(queries.find_by_idempotency_key, caller.owner, key)) is None
        ):
            raise
        if first.fingerprint != fingerprint:
            message = "This Idempotency-Key was used for a different request. Use a new key for each request."
            raise BadRequest(message, code="idempotency_key_reused") from None
        return await following.look(service, caller.owner, first.id)
    return following.just_queued(task, survey)


def _share_of(service: Service, survey: backlogs.Survey, task: NewTask) -> int:
    """How many of its owner's tasks the broker may hold. A queue with no worker yet is taken to have one."""
    window = survey.windows.get(task.queue, service.settings.slots)
    return backlogs.share(window, owners=1 + len(survey.rivals(backlogs.backlog_of(task))))


def _store(connection: Connection, arrivals: Sequence[tuple[intake.Admitted, int]]) -> list[NewTask]:
    """Store tasks, each given with its owner's share. Those past it are left to the feeder."""
    placed = backlogs.hold_past_share(connection, [(admitted.task, share) for admitted, share in arrivals])
    kept = [replace(admitted, task=task) for (admitted, _), task in zip(arrivals, placed, strict=True)]
    return intake.store(connection, kept)


def _unquoted(key: str) -> str:
    """The standard writes the key in quotes, and most clients do not."""
    key = key.strip()
    key = key[1:-1] if len(key) > 1 and key[0] == key[-1] == '"' else key
    if not 0 < len(key) <= LONGEST_KEY:
        raise BadRequest(f"Idempotency-Key must have 1 to {LONGEST_KEY} characters.", status=400)
    return key


def _fingerprint(order: TaskSubmission) -> str:
    """Defaults are left out, so that a field added by a later release does not change it."""
    asked: list[Any] = [part.model_dump(mode="json", exclude_defaults=True) for part in (order.request, order.terms)]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()
