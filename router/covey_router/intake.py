"""From a request to a task that is ready to store: checked, routed, and put under its caller's terms."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from covey_core.context import Attachment
from covey_core.errors import BadRequest, CoveyError, Forbidden
from covey_core.storable import to_json
from covey_core.submissions import Terms
from covey_core.tasks import Budget, Request, Route, new_id
from covey_router.access import Caller
from covey_router.desk import Desk
from covey_router.failures import suggestion
from covey_router.photos import detach_photos
from covey_router.service import Service
from covey_store import attachments, budgets, lifecycle, threads
from covey_store.lifecycle import NewTask

MAX_TEXT_BYTES = 2**20
MAX_METADATA_BYTES = 2**16


@dataclass(frozen=True)
class Order:
    """A request as it came by any way in. Its images may still be data URLs."""

    request: Request
    terms: Terms = field(default_factory=Terms)
    remark: str = ""
    """Something that the route's reason should also say."""


@dataclass(frozen=True)
class Admitted:
    task: NewTask
    photos: Sequence[Attachment] = ()
    budget: tuple[str, Budget] | None = None


async def admit(service: Service, caller: Caller, order: Order) -> Admitted:
    """Raises what the caller should be told. Nothing is stored yet."""
    if order.terms.specialist and not any(message.images for message in order.request.messages):
        [outcome] = admit_many(service, caller, [order])  # Nothing in it is slow enough to be worth a thread.
    else:
        [outcome] = await asyncio.to_thread(admit_many, service, caller, [order])
    if isinstance(outcome, CoveyError):
        raise outcome
    return outcome


def admit_many(service: Service, caller: Caller, orders: Sequence[Order]) -> list[Admitted | BadRequest | Forbidden]:
    """Each order's task, or why it is refused. It blocks, and classifies the orders together."""
    desk = service.desk
    outcomes: dict[int, Admitted | BadRequest | Forbidden] = {}
    checked: dict[int, tuple[Request, list[Attachment]]] = {}
    for at, order in enumerate(orders):
        try:
            _check(desk, caller, order)
            checked[at] = detach_photos(service.store, caller.owner, order.request)
        except (BadRequest, Forbidden) as error:
            outcomes[at] = error
    plain = {at: checked[at][0] for at in checked if not (orders[at].terms.specialist or orders[at].terms.thread_id)}
    routes = _route_together(desk, caller, plain)
    for at, (request, photos) in checked.items():
        try:
            route = routes.get(at) or _route(service, desk, caller, request, orders[at].terms)
            outcomes[at] = _admitted(desk, caller, orders[at], request, route, photos)
        except BadRequest as error:
            outcomes[at] = error
    return [outcomes[at] for at in range(len(orders))]


def keep(connection: Connection, admitted: Sequence[Admitted]) -> None:
    """Store tasks with their photos and budgets, all or nothing."""
    for each in admitted:
        for photo in each.photos:
            attachments.add(connection, each.task.owner, photo)
        if each.budget:
            budgets.create(connection, each.budget[1], each.budget[0])
    lifecycle.submit(connection, [each.task for each in admitted])


def check_specialist(desk: Desk, caller: Caller, name: str) -> None:
    usable = [each for each in desk.roster.agents if caller.may_use(each)]
    if name not in desk.roster.agents:
        message = f"There is no specialist named {name}.{suggestion(name, usable)} There are: {', '.join(usable)}."
        raise BadRequest(message, code="unknown_specialist")
    if name not in usable:
        raise Forbidden(f"This key may not use {name}. It may use: {', '.join(usable)}.")


def _check(desk: Desk, caller: Caller, order: Order) -> None:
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
    if terms.specialist:
        check_specialist(desk, caller, terms.specialist)


def _route_together(desk: Desk, caller: Caller, requests: dict[int, Request]) -> dict[int, Route]:
    if len(requests) < 2:
        return {}
    try:
        return dict(zip(requests, desk.routing.route_many([*requests.values()], allowed=caller.allowed), strict=True))
    except BadRequest:
        return {}  # One of them fits nobody, and there is no fallback. Routed one by one, it fails alone.


def _route(service: Service, desk: Desk, caller: Caller, request: Request, terms: Terms) -> Route:
    if terms.specialist:
        return Route.named(terms.specialist)
    previous = terms.thread_id and service.store.read(threads.last_specialist, caller.owner, terms.thread_id)
    return desk.routing.route(request, allowed=caller.allowed, previous=previous)


def _admitted(
    desk: Desk, caller: Caller, order: Order, request: Request, route: Route, photos: list[Attachment]
) -> Admitted:
    if refusal := desk.agents[route.specialist].refusal(request):
        raise BadRequest(refusal, code="refused")
    if order.remark:
        route = route.model_copy(update={"reason": f"{order.remark} {route.reason}"})
    terms = order.terms
    budget = (new_id("budget"), terms.budget) if terms.budget else None
    task = NewTask(
        request,
        route,
        desk.roster.agents[route.specialist].queue,
        desk.roster.hash,
        owner=caller.owner,
        priority=terms.priority,
        allowed=caller.allowed,
        budget_ids=[*caller.budget_ids, *(budget[:1] if budget else ())] or None,
        metadata=terms.metadata or {},
        thread_id=terms.thread_id,
    )
    return Admitted(task, photos, budget)
