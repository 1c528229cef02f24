"""Reading web pages, several at once."""

import time
from dataclasses import asdict
from functools import partial
from typing import Any, TypedDict
from urllib.parse import urlsplit

from covey_agents.specialists.research.evidence import best_passages
from covey_agents.specialists.research.links import openable, page_key
from covey_agents.specialists.research.settings import ResearchSettings
from covey_core.context import Rate, RunContext
from covey_core.errors import BadRequest, ToolError
from covey_core.threads import TimedOut, run_detached
from covey_toolkit.text.extraction import Extracted, extract

_MAX_BYTES = 10_000_000
_EXTRACTION_SECONDS = 1.5


class Read(TypedDict):
    passages: list[dict[str, Any]]
    problems: list[str]


def read_pages(ctx: RunContext, urls: list[str], question: str) -> Read:
    """Each page's best passages for the question. A page that fails or is slow is left out, and named."""
    allowed, settings = openable(ctx), ResearchSettings.load()
    keys = list(dict.fromkeys(map(page_key, urls)))
    chosen = [allowed[key] for key in keys if key in allowed]
    refusal = "Only an address from the user's request or from a search result can be opened, exactly as it was given."
    if not chosen:
        raise ToolError(refusal, code="url_not_allowed")

    def read(number: int, url: str, branch: RunContext) -> list[dict[str, Any]] | str:
        branch.progress(f"Reading {number} of {len(chosen)}", url=url.partition("?")[0])
        # A step, so that the page is not read again if the task parks for another.
        return branch.step("read", partial(passages_or_problem, url, branch), input=[url, question])

    def passages_or_problem(url: str, branch: RunContext) -> list[dict[str, Any]] | str:
        try:
            page = _open(branch, url, settings)
        except (ToolError, BadRequest) as error:
            return f"{url.partition('?')[0]} could not be read: {error.message}"
        return [asdict(each) for each in best_passages(question, page.title or url, url, page.text)]

    outcomes = ctx.parallel([partial(read, number, url) for number, url in enumerate(chosen, 1)])
    passages = [passage for each in outcomes if isinstance(each, list) for passage in each]
    problems = [each for each in outcomes if isinstance(each, str)]
    if len(chosen) < len(keys):
        problems.append(refusal)
    return Read(passages=passages, problems=problems)


def _open(ctx: RunContext, url: str, settings: ResearchSettings) -> Extracted:
    # The first page of a process would otherwise pay for importing the extractor, which is not the page's fault.
    import trafilatura  # noqa: F401

    # An article of the operator's own wiki may be on an internal address, as its search is.
    is_article = url.startswith(str(settings.wikipedia_url).rstrip("/") + "/wiki/") and ".." not in page_key(url)
    if is_article:
        ctx.pace(Rate("wikipedia-articles", 200), settings.read_seconds / 2)
    deadline = time.monotonic() + settings.read_seconds + _EXTRACTION_SECONDS
    reply = ctx.fetch(url, timeout=settings.read_seconds, max_bytes=_MAX_BYTES, trusted=is_article)
    if reply.status != 200:
        raise ToolError(f"it answered HTTP {reply.status}.")
    name = urlsplit(reply.url).path.rpartition("/")[2] or "The page"
    # A long PDF is stopped early enough to keep the pages that were read by then.
    last_page = deadline - _EXTRACTION_SECONDS / 2
    action = partial(extract, reply.body, name, reply.headers.get("content-type", ""), last_page)
    try:
        return run_detached(action, deadline - time.monotonic())
    except TimedOut:
        raise ToolError("extracting its text took too long.", code="timeout") from None
