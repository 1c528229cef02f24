"""The research specialist's tools. Their workings are imported on first use, since the router loads this module."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from covey_agents.specialists.research.files import files_asked
from covey_agents.specialists.research.question import parse_question, shortened
from covey_agents.specialists.research.web import Found, search_web
from covey_agents.tools.tool import tool
from covey_core.context import RunContext

PAGES_AT_ONCE = 5

Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@tool
def search_documents(ctx: RunContext, query: Query, files: SkipJsonSchema[list[str] | None] = None) -> dict[str, Any]:
    """Search the user's own documents."""
    from covey_agents.specialists.research.support import weigh_documents

    ctx.progress("Searching your documents")
    query = shortened(query)
    files = files or files_asked(ctx)[0]
    if files and query in files:  # Nothing is asked but the file itself.
        query = ""
    return {"passages": [asdict(each) for each in weigh_documents(query, ctx.search(query, 8, documents=files))]}


@tool
def internet_search(ctx: RunContext, query: Query) -> Found:
    """Search the web. Read a result with web_crawler, and cite it as [its url]."""
    ctx.progress("Searching the web")
    return search_web(ctx, shortened(query))


@tool
def web_crawler(
    ctx: RunContext,
    url: str | Annotated[list[str], Field(min_length=1, max_length=PAGES_AT_ONCE)],
    question: str | None = None,
) -> Any:
    """Read up to five pages that the user or a search gave."""
    from covey_agents.specialists.research.pages import read_pages

    topic = parse_question(ctx.request.text).topic if question is None else shortened(question)
    return read_pages(ctx, [url] if isinstance(url, str) else url, topic)
