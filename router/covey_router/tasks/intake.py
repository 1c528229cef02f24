"""From a request to a task that is ready to store: checked, routed, and put under its caller's limits."""

import asyncio
import base64
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from covey_agents.output import schemas
from covey_agents.roster import Roster
from covey_core.api.submissions import TaskOptions
from covey_core.context import Attachment
from covey_core.errors import BadRequest, CoveyError, Forbidden, ToolError
from covey_core.http.guard import get_guard
from covey_core.settings import Settings
from covey_core.storable import to_json
from covey_core.tasks import Budget, Request, Review, Route, new_id
from covey_router.caller import Caller
from covey_router.errors import as_failure
from covey_router.routing import choosing
from covey_router.routing.choosing import Choice
from covey_router.routing.no_route import NoRoute
from covey_router.routing.snapshot import RoutingSnapshot
from covey_router.service import Service
from covey_router.tasks.photos import detach_photos
from covey_store.tasks import threads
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
    options: TaskOptions = field(default_factory=TaskOptions)
    remark: str = ""
    """Something that the route's reason should also say."""


@dataclass(frozen=True)
class Admitted:
    """A task that is ready to store, with the photos and the budget (and its id) to store beside it."""

    task: NewTask
    photos: Sequence[Attachment] = ()
    budget: tuple[str, Budget] | None = None


@dataclass
class _Checked:
    """A submission that has passed its checks, with attachments' ids in place of its data URLs."""

    submission: TaskSubmission
    request: Request
    photos: list[Attachment]
    roster: Roster
    arm: str | None
    routed: Route | None = None


async def admit(service: Service, caller: Caller, submission: TaskSubmission) -> Admitted:
    """Check and route one submission, or raise what the caller should be told. Nothing is stored."""
    options = submission.options
    if not options.specialist and not service.snapshot.trained.done():
        # Waiting here holds no thread. The shield keeps a client's hang-up from cancelling the shared future.
        await asyncio.shield(asyncio.wrap_future(service.snapshot.trained))
    is_light = all(
        len(message.content) <= _SHORT_TEXT and not message.images for message in submission.request.messages
    )
    if options.specialist and not options.webhook and is_light and submission.request.output_schema is None:
        [outcome] = admit_many(service, caller, [submission])  # Nothing in it is slow enough to be worth a thread.
    else:
        [outcome] = await asyncio.to_thread(admit_many, service, caller, [submission])
    if isinstance(outcome, CoveyError):
        raise outcome
    return outcome


def admit_many(service: Service, caller: Caller, submissions: Sequence[TaskSubmission]) -> list[Admitted | CoveyError]:
    """Each submission's task, or why it has none. It blocks, and classifies the submissions together.

    Whatever one submission raises is that submission's outcome. Only an outage of the store is raised.
    """
    snapshot = service.snapshot
    outcomes: dict[int, Admitted | CoveyError] = {}
    checked: dict[int, _Checked] = {}
    for at, submission in enumerate(submissions):
        try:
            checked[at] = _check(service, snapshot, caller, submission)
        except Exception as error:
            outcomes[at] = as_failure(error)
    _route_together(snapshot, caller, list(checked.values()))
    for at, each in checked.items():
        try:
            outcomes[at] = _admitted(snapshot, caller, each, _choose(service, snapshot, caller, each))
        except Exception as error:
            outcomes[at] = as_failure(error)
    return [outcomes[at] for at in range(len(submissions))]


def traced(
    service: Service, admitted: Admitted, parent: str | None, since: float
) -> tuple[Admitted, Callable[[], None]]:
    """The task under a span of its routing, if the fleet traces, and a function to call once the task is stored."""
    if service.spans is None:
        return admitted, lambda: None
    from covey_core.telemetry.spans import traceparent_of

    span = service.spans.start_routing(admitted.task.id, admitted.task.route, parent, since)
    return replace(admitted, task=replace(admitted.task, traceparent=traceparent_of(span))), span.end


def check_webhook(settings: Settings, url: str) -> None:
    """Refuse a webhook that could not be signed, or that the outbound guard would not call."""
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        message = "Webhooks need COVEY_WEBHOOK_SECRET: whsec_ and 24 or more bytes in base64. `covey init` makes one."
        raise BadRequest(message, code="no_webhook_secret")
    try:
        get_guard().check(url)
    except ToolError as error:
        raise BadRequest(f"`webhook`: {error.message}", code="invalid_webhook") from None


def _check(service: Service, snapshot: RoutingSnapshot, caller: Caller, submission: TaskSubmission) -> _Checked:
    request, options = submission.request, submission.options
    has_question = any(message.role == "user" for message in request.messages)
    if not has_question or not (request.text.strip() or request.images or request.context):
        raise BadRequest("The request is empty. Give it `input` text or a photo.", code="empty_input")
    size = sum(len(message.content.encode()) for message in request.messages)
    size += len(to_json(request.context).encode()) if request.context else 0
    if size > MAX_TEXT_BYTES:
        message = f"The request has {size:,} bytes of text, and the limit is 1 MB. Add long texts as documents."
        raise BadRequest(message, code="too_large", status=413)
    if options.metadata and len(to_json(options.metadata).encode()) > MAX_METADATA_BYTES:
        raise BadRequest("`metadata` is over the limit of 64 kB.", code="too_large", status=413)
    if request.model and request.model not in snapshot.models:
        known = f"There are: {', '.join(snapshot.models)}." if snapshot.models else "There are none."
        raise BadRequest(f"{request.model} is not one of the configured models. {known}", code="unknown_model")
    if request.output_schema is not None:
        schemas.checked(request.output_schema)
    if request.review:
        reviewer = snapshot.roster.with_role("reviewer")
        if reviewer is None or not caller.may_use(reviewer.name):
            message = "A review needs the judge, which this fleet lacks or this key may not use."
            raise BadRequest(message, code="no_reviewer")
    if options.webhook:
        check_webhook(service.settings, options.webhook)
    roster, arm = choosing.choose_mode(service.settings, snapshot, caller, options)
    request, photos = detach_photos(service.store, caller.owner, request)
    return _Checked(submission, request, photos, roster, arm)


def _route_together(snapshot: RoutingSnapshot, caller: Caller, checked: list[_Checked]) -> None:
    """Classify in bulk the requests that name no specialist and follow no earlier question, and set their `routed`."""
    if len(checked) < 2:
        return
    groups: dict[frozenset[str], list[_Checked]] = defaultdict(list)
    for each in checked:
        options = each.submission.options
        stands_alone = not options.thread_id and _earlier_question(each.request) is None
        if stands_alone and not options.specialist and each.roster.mode.route:
            groups[choosing.choices(each.roster, caller)].append(each)
    for allowed, group in groups.items():
        # If one of them fits nobody or cannot be classified, they are routed one by one later, and it fails alone.
        with suppress(Exception):
            routes = snapshot.routing.route_many([each.request for each in group], allowed=allowed)
            for each, route in zip(group, routes, strict=True):
                each.routed = route


def _choose(service: Service, snapshot: RoutingSnapshot, caller: Caller, each: _Checked) -> Choice:
    options, previous = each.submission.options, None
    if not options.specialist and options.thread_id:
        previous = service.store.read(threads.last_specialist, caller.owner, options.thread_id)
    elif not options.specialist and (earlier := _earlier_question(each.request)):
        with suppress(NoRoute):  # A chat client sends its history, and no thread.
            previous = snapshot.routing.route(earlier, allowed=choosing.choices(each.roster, caller)).specialist
    named = options.specialist
    return choosing.choose(service.settings, snapshot, each.roster, caller, each.request, named, previous, each.routed)


def _earlier_question(request: Request) -> Request | None:
    """The user's message before the last, as a request of its own."""
    asked = [message for message in request.messages if message.role == "user"]
    return Request(messages=asked[-2:-1]) if len(asked) > 1 else None


def _refusal(snapshot: RoutingSnapshot, specialist: str, request: Request) -> str | None:
    """Why the agent refuses the request, if it does. This runs the agent's own code, which may raise anything."""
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
    request, options, route = each.request, each.submission.options, choice.route
    refusal = None if choice.first_stop else _refusal(snapshot, route.specialist, request)
    if refusal:
        raise BadRequest(refusal, code="refused")
    if choice.parts or (each.roster.mode.review and not request.review):
        review = request.review or (Review() if each.roster.mode.review else None)
        request = request.model_copy(update={"parts": choice.parts, "review": review})
    if each.submission.remark:
        route = route.model_copy(update={"reason": f"{each.submission.remark} {route.reason}"})
    if caller.role != "operator" and route.nearest:  # A corrected request may be another owner's.
        others = [one for one in route.nearest if not any(text.startswith(one.text) for text in snapshot.corrected)]
        route = route.model_copy(update={"nearest": others})
    budget = None
    budget_ids = list(caller.budget_ids)
    if options.budget:
        budget_ids.append(new_id("budget"))
        budget = (budget_ids[-1], options.budget)
    task = NewTask(
        request,
        route,
        each.roster.agents[choice.first_stop or route.specialist].queue,
        each.roster.hash,
        owner=caller.owner,
        priority=options.priority,
        allowed=caller.allowed,
        budget_ids=budget_ids or None,
        metadata=options.metadata or {},
        private=options.private,
        thread_id=options.thread_id,
        webhook=options.webhook,
        arm=each.arm,
        first_stop=choice.first_stop,
        run_at=options.run_at.timestamp() if options.run_at and options.run_at > datetime.now(UTC) else None,
    )
    return Admitted(task, each.photos, budget)
