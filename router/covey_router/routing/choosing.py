"""Who answers a request: its mode, and then its name, its route, its parts or a language model."""

import hashlib
import re
import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from covey_agents.engines import no_model_advice
from covey_agents.roster import ARBITER, SINGLE, Roster
from covey_core.api.submissions import TaskOptions
from covey_core.errors import BadRequest, Forbidden
from covey_core.messages import Message
from covey_core.settings import Settings
from covey_core.tasks import LOCAL_OWNER, Part, Request, Route
from covey_router.caller import Caller
from covey_router.routing.no_route import NoRoute
from covey_router.routing.snapshot import RoutingSnapshot
from covey_toolkit.text.spelling import suggestion

if TYPE_CHECKING:
    from covey_router.routing.cascade import Routing

MOST_PARTS = 4
_LONGEST_SPLIT = 400
_SURE_OF_A_PART = 0.6
_ASKS = r"find|search|look|tell|show|list|give|get|play|make|create|write|identify|research|what|which|who|how|is|are"
_BETWEEN_PARTS = re.compile(
    rf"(?:[,;]?\s+(?:and\s+then|and\s+also|then|and)\s+|(?<=[.?!;])\s+(?:(?:and|then|also),?\s+)*)(?=(?:{_ASKS})\b)",
    re.I,
)


@dataclass(frozen=True)
class Choice:
    """A route, with the agent that runs before its specialist, if any, and the parts of a request that was split."""

    route: Route
    first_stop: str | None = None
    parts: list[Part] = field(default_factory=list)


def choose_mode(
    settings: Settings, snapshot: RoutingSnapshot, caller: Caller, options: TaskOptions
) -> tuple[Roster, str | None]:
    """The roster of the request's mode, and its arm if an experiment chose that."""
    if options.mode and options.mode not in snapshot.rosters:
        raise BadRequest(
            f"There is no mode {options.mode}. There are: {', '.join(snapshot.rosters)}.", code="unknown_mode"
        )
    experiment = settings.experiment
    if options.mode or options.specialist or experiment is None:
        return snapshot.rosters[options.mode or settings.mode], None
    # Everyone without a key is one owner, so there only a user or a thread can be kept to an arm.
    user = (options.metadata or {}).get("user")
    unit = user or options.thread_id or ""
    if not unit and caller.owner == LOCAL_OWNER:
        unit = secrets.token_hex(8)
    digest = hashlib.sha256(ascii([experiment.name, caller.owner, unit]).encode()).digest()
    draw = int.from_bytes(digest[:8]) / 2**64
    mode = experiment.modes[1] if draw < experiment.ratio else experiment.modes[0]
    return snapshot.rosters[mode], f"{experiment.name}/{mode}"


def check_specialist(roster: Roster, caller: Caller, name: str) -> None:
    """Refuse a name that is unknown, switched off, or not the caller's to use."""
    usable = [each for each in roster.specialists if roster.permits(each, caller.allowed)]
    if name in roster.off and not _fallback(roster, caller):
        raise BadRequest(f"{name} is switched off by COVEY_AGENTS_OFF.", code="switched_off")
    if name not in roster.specialists and name not in roster.off:
        message = f"There is no specialist named {name}.{suggestion(name, usable)} There are: {', '.join(usable)}."
        raise BadRequest(message, code="unknown_specialist")
    if not roster.permits(name, caller.allowed):
        raise Forbidden(f"This key or mode may not use {name}. It may use: {', '.join(usable)}.")


def choices(roster: Roster, caller: Caller) -> frozenset[str]:
    """The specialists that the classifier may choose from. One that is off counts if a fallback can stand in."""
    names = [*roster.specialists, *(roster.off if _fallback(roster, caller) else ())]
    in_mode = (name for name in names if roster.mode.agents is None or name in roster.mode.agents)
    return frozenset(name for name in in_mode if caller.may_use(name))


def choose(
    settings: Settings,
    snapshot: RoutingSnapshot,
    roster: Roster,
    caller: Caller,
    request: Request,
    named: str | None,
    previous: str | None = None,
    routed: Route | None = None,
) -> Choice:
    """Decide who answers. `routed` is the classifier's answer, if it has been asked already."""
    if named:
        check_specialist(roster, caller, named)
        return Choice(_if_off(roster, Route.named(named)))
    if not roster.mode.route:
        if (name := _fallback(roster, caller)) is None:
            if roster.mode.fallback == SINGLE and SINGLE not in roster.agents:
                raise BadRequest(f"This mode needs a language model. {no_model_advice(settings)}", code="no_model")
            raise Forbidden(f"This mode sends every request to {roster.mode.fallback}, which this key may not use.")
        return Choice(Route(specialist=name, method="mode", confidence=1, reason=f"The mode sends all to {name}."))

    allowed = choices(roster, caller)
    can_ask = ARBITER in roster.agents and request.engine != "direct" and len(allowed) > 1
    try:
        route = routed or snapshot.routing.route(request, allowed=allowed, previous=previous)
    except NoRoute as refusal:
        if not (can_ask and refusal.likeliest):
            raise
        route = refusal.likeliest
    if found := _parts(snapshot.routing, roster, request, route, allowed, has_model=can_ask):
        return found
    if route.method == "fallback" and can_ask:
        return Choice(route.model_copy(update={"reason": f"{route.reason} A language model is asked first."}), ARBITER)
    return Choice(_if_off(roster, route))


def _fallback(roster: Roster, caller: Caller) -> str | None:
    name = roster.mode.fallback
    return name if name in roster.agents and caller.may_use(name) else None


def _if_off(roster: Roster, route: Route) -> Route:
    if route.specialist not in roster.off:
        return route
    reason = f"{route.reason} That is switched off, so the mode falls back on {roster.mode.fallback}."
    return route.model_copy(update={"specialist": roster.mode.fallback, "method": "fallback", "reason": reason})


def _parts(
    routing: "Routing", roster: Roster, request: Request, whole: Route, allowed: frozenset[str], *, has_model: bool
) -> Choice | None:
    """Split a request whose clauses clearly belong to different specialists. Pasted or quoted text is never split."""
    text = request.text.strip()
    if len(text) > _LONGEST_SPLIT or request.context or re.search(r':\s|["“\n]', text) or whole.method == "correction":
        return None
    if request.output_schema is not None:  # It asks for one value.
        return None
    clauses = _BETWEEN_PARTS.split(text)
    if not 1 < len(clauses) <= MOST_PARTS:
        return None
    asked = [
        [Message(role="user", content=each, images=[] if at else request.images)] for at, each in enumerate(clauses)
    ]
    try:
        routes = routing.route_many([Request(messages=each) for each in asked], allowed=allowed)
    except NoRoute:
        return None
    parts: list[Part] = []
    for clause, route in zip(clauses, routes, strict=True):
        agent = roster.specialists.get(route.specialist)
        is_clear = route.method != "fallback" and route.confidence >= _SURE_OF_A_PART
        can_take = agent and agent.role != "reviewer" and (has_model or agent.role != "fallback")
        if is_clear and can_take and not (parts and parts[-1].specialist == route.specialist):
            parts.append(Part(specialist=route.specialist, text=clause))
        elif parts:
            parts[-1].text += f" and {clause}"
        else:
            return None
    if len(parts) < 2:
        return None
    names = [part.specialist for part in parts]
    reason = f"The request has {len(parts)} parts, for {' and '.join(names)}. Of the first: {routes[0].reason}"
    return Choice(routes[0].model_copy(update={"reason": reason}), parts=parts)
