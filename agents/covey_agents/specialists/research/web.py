"""Searching the web through SearXNG, ddgs and Wikipedia."""

import html
import json
import math
import re
from collections.abc import Callable
from functools import partial
from itertools import chain, zip_longest
from typing import Any, TypedDict
from urllib.parse import quote

from covey_agents.specialists.research.ddgs_engines import search_engines
from covey_agents.specialists.research.links import page_key
from covey_agents.specialists.research.settings import WIKIPEDIA, ResearchSettings
from covey_core.context import Rate, RunContext
from covey_core.errors import TaskFailure, ToolError
from covey_core.settings import get_settings

_RESULTS = 8
_SNIPPET_CHARS = 300
_DDGS_RATE = Rate("ddgs", 60)  # The engines that it scrapes publish no limit, and block a client that hurries.


class Hit(TypedDict):
    title: str
    url: str
    snippet: str


class Found(TypedDict):
    results: list[Hit]
    problems: list[str]
    """The services that did not answer. With any here, an empty `results` does not mean that nothing exists."""


def services_in_use(settings: ResearchSettings) -> list[str]:
    """Offline, only a service at the operator's own address is tried, and the guard has the last word on it."""
    online = not get_settings().offline
    usable = {
        "searxng": settings.searxng_url is not None,
        "ddgs": online,  # It has its own HTTP client, which the guard never sees.
        "wikipedia": online or str(settings.wikipedia_url) != WIKIPEDIA,
    }
    return [service for service in settings.services if usable[service]]


def why_no_search() -> str:
    cause = (
        "Covey is offline (COVEY_OFFLINE)" if get_settings().offline else "COVEY_RESEARCH_SERVICES leaves no service"
    )
    return f"The web was not searched: {cause}."


def search_web(ctx: RunContext, query: str) -> Found:
    """Ask all the services at once, and take their results in turns.

    With no results, it fails if a service that a batch waited for never let it search.
    """
    settings = ResearchSettings.load()
    services = services_in_use(settings)
    if not services:
        return Found(results=[], problems=[why_no_search()])
    outcomes = ctx.parallel([partial(_ask, service, query, settings) for service in services])
    refusals = [each.message for each in outcomes if isinstance(each, TaskFailure)]
    answers = [each for each in outcomes if not isinstance(each, TaskFailure)]
    hits: dict[str, Hit] = {}
    for hit in chain.from_iterable(zip_longest(*(answer["results"] for answer in answers))):
        if hit and hit["url"].startswith(("http://", "https://")):
            hits.setdefault(page_key(hit["url"]), hit)
    if refusals and not hits:
        raise TaskFailure(" ".join(refusals), code="rate_limited")
    problems = [problem for answer in answers for problem in answer["problems"]] + refusals
    return Found(results=list(hits.values())[:_RESULTS], problems=problems)


def _ask(service: str, query: str, settings: ResearchSettings, ctx: RunContext) -> Found | TaskFailure:
    """One service's answer, as a step, so that it is kept while the task is parked for another service."""
    try:
        return ctx.step(f"search {service}", partial(_answer_of, service, query, settings, ctx), input=query)
    except TaskFailure as refusal:
        return refusal


def _answer_of(service: str, query: str, settings: ResearchSettings, ctx: RunContext) -> Found:
    name, search = _SERVICES[service]
    try:
        return Found(results=search(ctx, query, settings), problems=[])
    except ToolError as error:
        cause = error.message
    except (ValueError, KeyError, TypeError, AttributeError):
        cause = "its answer was not in the expected form."
    return Found(results=[], problems=[f"{name} could not be searched: {cause}"])


def _hit(title: str | None, url: str, snippet: str | None) -> Hit:
    plain = " ".join(html.unescape(re.sub(r"<[^<>]*>", "", snippet or "")).split())
    return Hit(title=str(title or url)[:_SNIPPET_CHARS], url=url.strip(), snippet=plain[:_SNIPPET_CHARS])


def _searxng(ctx: RunContext, query: str, settings: ResearchSettings) -> list[Hit]:
    url = str(settings.searxng_url).rstrip("/").removesuffix("/search") + "/search"
    params = {"q": query, "format": "json"}
    reply = ctx.fetch(url, params=params, timeout=settings.search_seconds, rate=Rate("searxng", 600), trusted=True)
    if reply.status == 403:
        raise ToolError("it refuses JSON. Add json to search.formats in its settings.yml.")
    answer = _json(reply.status, reply.body)
    if not answer["results"] and (down := answer.get("unresponsive_engines")):
        raise ToolError(f"its engines did not answer ({', '.join(': '.join(engine) for engine in down)}).")
    return [_hit(each.get("title"), each["url"], each.get("content")) for each in answer["results"] if each.get("url")]


def _wikipedia(ctx: RunContext, query: str, settings: ResearchSettings) -> list[Hit]:
    from covey_toolkit.text.relevance import content_words

    site = str(settings.wikipedia_url).rstrip("/")
    words = " ".join(content_words(query))[:300]  # Its search wants every word to match, question words included.
    reply = ctx.fetch(
        f"{site}/w/api.php",
        params={"action": "query", "list": "search", "srsearch": words or query, "srlimit": 5, "format": "json"},
        timeout=settings.search_seconds,
        rate=wikipedia_rate(settings) or Rate("wiki", math.inf),
        trusted=True,
    )
    answer = _json(reply.status, reply.body)
    if error := answer.get("error") or next(iter(answer.get("errors", [])), None):
        raise ToolError(f"it reported the error {error['code']}.")
    return [
        _hit(each["title"], f"{site}/wiki/{quote(each['title'].replace(' ', '_'), safe=':,/')}", each.get("snippet"))
        for each in answer["query"]["search"]
    ]


def wikipedia_rate(settings: ResearchSettings) -> Rate | None:
    """Wikimedia allows more to a client that gives a contact. A wiki of the operator's own sets no limit."""
    if not (settings.wikipedia_url.host or "").endswith(".wikipedia.org"):
        return None
    return Rate("wikipedia", 200 if get_settings().contact else 10)


def _ddgs(ctx: RunContext, query: str, settings: ResearchSettings) -> list[Hit]:
    ctx.pace(_DDGS_RATE, settings.search_seconds / 2)
    found = search_engines(query, _RESULTS, settings.search_seconds)
    return [_hit(each.get("title"), each["href"], each.get("body")) for each in found]


def _json(status: int, body: bytes) -> Any:
    if status != 200:
        raise ToolError("it is limiting requests (HTTP 429)." if status == 429 else f"it answered HTTP {status}.")
    return json.loads(body)


_SERVICES: dict[str, tuple[str, Callable[[RunContext, str, ResearchSettings], list[Hit]]]] = {
    "searxng": ("SearXNG", _searxng),
    "ddgs": ("ddgs", _ddgs),
    "wikipedia": ("Wikipedia", _wikipedia),
}
