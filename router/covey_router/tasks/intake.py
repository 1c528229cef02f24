"""From a request to a task that is ready to store: checked, routed, and put under its caller's terms."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from covey_agents.roster import Roster
from covey_core.api.submissions import TaskOptions
from covey_core.context import Attachment
from covey_core.errors import BadRequest, CoveyError, Forbidden, Unavailable
from covey_core.storable import to_json
from covey_core.tasks import Budget, Request, Review, Route, new_id
from covey_router.background.webhooks import check_webhook
from covey_router.http.auth import Caller
from covey_router.routing import choosing
from covey_router.routing.choosing import Choice
from covey_router.routing.no_route import NoRoute
from covey_router.routing.snapshot import RoutingSnapshot
from covey_router.service import Service
from covey_router.tasks.photos import detach_photos
from covey_store.knowledge import attachments
from covey_store.tasks import budgets, lifecycle, threads
from covey_store.tasks.lifecycle import NewTask

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 2**20
MAX_METADATA_BYTES = 2**16
_SHORT_TEXT = 20_000
"""Characters that an agent's `refusal` may read on the event loop."""


@dataclass(frozen=True)
class TaskSubmission:
    """A request as it came by any way in. Its images may still be data URLs."""

    request: Request
    terms: TaskOptions = field(default_factory=TaskOptions)
    remark: str = ""
    """Something that the route's reason should also say."""


@dataclass(frozen=True)
class Admitted:
    task: NewTask
    photos: Sequence[Attachment] = ()
    budget: tuple[str, Budget] | None = None


@dataclass
class _Checked:
    order: TaskSubmission
    request: Request
    photos: list[Attachment]
    roster: Roster
    arm: str | None
    routed: Route | None = None


async def admit(service: Service, caller: Caller, order: TaskSubmission) -> Admitted:
    """Raises what the caller should be told. Nothing is stored yet."""
    terms = order.terms
    if not terms.specialist and not service.snapshot.trained.done():
        # Waiting here holds no thread. The shield keeps a client's hang-up from cancelling the shared future.
        await asyncio.shield(asyncio.wrap_future(service.snapshot.trained))
    is_light = len(order.request.text) <= _SHORT_TEXT and not any(message.images for message in order.request.messages)
    if terms.specialist and not terms.webhook and is_light:
        [outcome] = admit_many(service, caller, [order])  # Nothing in it is slow enough to be worth a thread.
    else:
        [outcome] = await asyncio.to_thread(admit_many, service, caller, [order])
    if isinstance(outcome, CoveyError):
        raise outcome
    return outcome


def admit_many(service: Service, caller: Caller, orders: Sequence[TaskSubmission]) -> list[Admitted | CoveyError]:
    """Each order's task, or why it has none. It blocks, and classifies the orders together.

    Whatever one order raises is that order's outcome. Only an outage of the store is raised.
    """
    snapshot = service.snapshot
    outcomes: dict[int, Admitted | CoveyError] = {}
    checked: dict[int, _Checked] = {}
    for at, order in enumerate(orders):
        try:
            checked[at] = _check(service, snapshot, caller, order)
        except Exception as error:
            outcomes[at] = as_failure(error)
    _route_together(snapshot, caller, list(checked.values()))
    for at, each in checked.items():
        try:
            outcomes[at] = _admitted(snapshot, caller, each, _choose(service, snapshot, caller, each))
        except Exception as error:
            outcomes[at] = as_failure(error)
    return [outcomes[at] for at in range(len(orders))]


def as_failure(error: Exception) -> CoveyError:
    """The error of the one request that raised `error`. An outage is no request's fault, and is raised again."""
    if isinstance(error, Unavailable):
        raise error
    if isinstance(error, CoveyError):
        return error
    log.error("A request failed unexpectedly.", exc_info=error)
    message = f"Covey failed unexpectedly ({type(error).__name__}). The router's log has more."
    return CoveyError(message, code="internal")


def store(connection: Connection, admitted: Sequence[Admitted]) -> list[NewTask]:
    """Store tasks with their photos and budgets."""
    for each in admitted:
        for photo in each.photos:
            attachments.add(connection, each.task.owner, photo)
        if each.budget:
            budgets.create(connection, each.budget[1], each.budget[0])
    lifecycle.submit(connection, tasks := [each.task for each in admitted])
    return tasks


def _check(service: Service, snapshot: RoutingSnapshot, caller: Caller, order: TaskSubmission) -> _Checked:
    request, terms = order.request, order.terms
    if not any(message.role == "user" for message in request.messages) or not (
        request.text.strip() or request.images or request.context
    ):
        raise BadRequest("The request is empty. Give it `input` text or a photo.", code="empty_input")
    size = sum(len(message.content.encode()) for message in request.messages)
    size += len(to_json(request.context).encode()) if request.context else 0
    if size > MAX_TEXT_BYTES:
        message = f"The request has {size:,} bytes of text, and the limit is 1 MB. Add long texts as documents."
        raise BadRequest(message, code="too_large", status=413)
    if terms.metadata and len(to_json(terms.metadata).encode()) > MAX_METADATA_BYTES:
        raise BadRequest("`metadata` is over the limit of 64 kB.", code="too_large", status=413)
    if request.model and request.model not in snapshot.models:
        known = f"There are: {', '.join(snapshot.models)}." if snapshot.models else "There are none."
        raise BadRequest(f"{request.model} is not one of the configured models. {known}", code="unknown_model")
    if request.review and not ((reviewer := snapshot.roster.with_role("reviewer")) and caller.may_use(reviewer.name)):
        raise BadRequest(
            "A review needs the judge, which this fleet lacks or this key may not use.", code="no_reviewer"
        )
    if terms.webhook:
        check_webhook(service.settings, terms.webhook)
    roster, arm = choosing.choose_mode(service.settings, snapshot, caller, terms)
    return _Checked(order, *detach_photos(service.store, caller.owner, request), roster, arm)


def _route_together(snapshot: RoutingSnapshot, caller: Caller, checked: list[_Checked]) -> None:
    lots: dict[frozenset[str], list[_Checked]] = defaultdict(list)
    for each in checked if len(checked) > 1 else ():
        is_alone = not each.order.terms.thread_id and _earlier_question(each.request) is None
        if is_alone and not each.order.terms.specialist and each.roster.mode.route:
            lots[choosing.choices(each.roster, caller)].append(each)
    for allowed, lot in lots.items():
        with suppress(
            Exception
        ):  # One of them fits nobody, or cannot be classified. Routed one by one, it fails alone.
            for each, route in zip(
                lot, snapshot.routing.route_many([x.request for x in lot], allowed=allowed), strict=True
            ):
                each.routed = route


def _choose(service: Service, snapshot: RoutingSnapshot, caller: Caller, each: _Checked) -> Choice:
    terms, previous = each.order.terms, None
    if not terms.specialist and terms.thread_id:
        previous = service.store.read(threads.last_specialist, caller.owner, terms.thread_id)
    elif not terms.specialist and (earlier := _earlier_question(each.request)):
        with suppress(NoRoute):  # A chat client sends its history, and no thread.
            previous = snapshot.routing.route(earlier, allowed=choosing.choices(each.roster, caller)).specialist
    named = terms.specialist
    return choosing.choose(service.settings, snapshot, each.roster, caller, each.request, named, previous, each.routed)


def _earlier_question(request: Request) -> Request | None:
    asked = [message for message in request.messages if message.role == "user"]
    return Request(messages=asked[-2:-1]) if len(asked) > 1 else None


def _refusal(snapshot: RoutingSnapshot, specialist: str, request: Request) -> str | None:
    """The agent's own code, which may raise anything."""
    try:
        refusal = snapshot.agents[specialist].refusal(request)
    except (BadRequest, Forbidden, KeyboardInterrupt):
        raise
    except BaseException as error:
        log.exception("The `refusal` of %s failed.", specialist)
        cause = f"The {specialist} agent raised {type(error).__name__} as it checked the request."
        raise CoveyError(f"{cause} The router's log has more.", code="internal") from None
    return str(refusal) if refusal else None


def _admitted(snapshot: RoutingSnapshot, caller: Caller, each: _Checked, choice: Choice) -> Admitted:
    request, terms, route = each.request, each.order.terms, choice.route
    if not choice.first_stop and (refusal := _refusal(snapshot, route.specialist, request)):
        raise BadRequest(refusal, code="refused")
    if choice.parts or (each.roster.mode.review and not request.review):
        review = request.review or (Review() if each.roster.mode.review else None)
        request = request.model_copy(update={"parts": choice.parts, "review": review})
    if each.order.remark:
        route = route.model_copy(update={"reason": f"{each.order.remark} {route.reason}"})
    if caller.role != "operator" and route.nearest:  # A corrected request may be another owner's.
        others = [one for one in route.nearest if not any(text.startswith(one.text) for text in snapshot.corrected)]
        route = route.model_copy(update={"nearest": others})
    budget = (new_id("budget"), terms.budget) if terms.budget else None
    task = NewTask(
        request,
        route,
        each.roster.agents[choice.first_stop or route.specialist].queue,
        each.roster.hash,
        owner=caller.owner,
        priority=terms.priority,
        allowed=caller.allowed,
        budget_ids=[*caller.budget_ids, *(budget[:1] if budget else ())] or None,
        metadata=terms.metadata or {},
        thread_id=terms.thread_id,
        webhook=terms.webhook,
        arm=each.arm,
        first_stop=choice.first_stop,
    )
    return Admitted(task, each.photos, budget)
