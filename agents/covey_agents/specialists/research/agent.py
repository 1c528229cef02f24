"""The research specialist on both engines."""

import importlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from covey_agents.agent import Agent, ToolUse
from covey_agents.specialists.research.files import base_name, files_asked
from covey_agents.specialists.research.question import PRONOUN, Question, parse_question, recalled_topic
from covey_agents.specialists.research.settings import ResearchSettings
from covey_agents.specialists.research.tools import PAGES_AT_ONCE
from covey_agents.specialists.research.web import services_in_use, why_no_search, wikipedia_rate
from covey_agents.teams.parts import renumbered
from covey_core.context import RunContext
from covey_core.errors import ToolError, UnsupportedAnswer
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import Citation, Result

if TYPE_CHECKING:
    from covey_agents.specialists.research.evidence import Evidence

SOURCES = 3
_READING_TOOLS = ("search_documents", "internet_search", "web_crawler")
_LONGEST_FOLLOW_UP = 120
_NEAR = 0.25
"""The least score of a passage that is worth showing as the nearest."""
_LEAST_SHARE = 0.2
"""Of an uncited answer's words, in the source that the grounding check must then find it in."""


class ResearchAgent(Agent):
    def prepare(self) -> list[str]:
        from covey_toolkit.text.embeddings import get_encoder

        for slow in ("covey_toolkit.text.extraction", "trafilatura", "covey_agents.specialists.research.citations"):
            importlib.import_module(slow)
        settings = ResearchSettings.load()
        notes = [] if get_encoder() else ["The encoder cannot be loaded, so research matches by words alone."]
        if "wikipedia" in services_in_use(settings) and wikipedia_rate(settings) and not get_settings().contact:
            notes.append("Wikipedia allows 10 searches a minute. Set COVEY_CONTACT to your email address for 200.")
        return notes

    def suggested_request(self, *, has_model: bool) -> str | None:
        """Its examples are for the web, and nothing says what the caller's documents can answer."""
        can_search = not get_settings().offline and services_in_use(ResearchSettings.load())
        return super().suggested_request(has_model=has_model) if can_search else None

    def run(self, ctx: RunContext) -> Result:
        if (topic := recalled_topic(ctx.request.text)) is not None:
            return _recall(ctx, topic)
        result = super().run(ctx)
        if result.citations:
            ctx.memory.remember(result.data["query"] or ctx.request.text[:200], result.text, result.citations)
        return result

    def direct(self, ctx: RunContext) -> Result:
        from covey_agents.specialists.research.evidence import choose
        from covey_agents.specialists.research.excerpts import excerpt

        files, text = files_asked(ctx, _with_subject(ctx))
        question = parse_question(text, files)
        results = self._gather(ctx, question)
        read, problems = _evidence(results), _problems(results)
        ctx.progress("Writing")
        paragraphs, citations = [], list[Citation]()
        chosen = choose(read, max(SOURCES, len(question.links)))
        for each in chosen:
            part = excerpt(question.topic, each.text, 2 if citations else 3)
            if part.text and (each.url, part.quote) not in [(cited.url, cited.quote) for cited in citations]:
                citations.append(each.cited(len(citations) + 1, part.quote))
                gap = "\n" if part.text.endswith(("```", "~~~")) else " "
                paragraphs.append(f"{part.text}{gap}[{len(citations)}]")
        data = _data(question, read, citations, problems)
        if not citations:
            paragraphs = [_no_answer(question, problems)]
            if nearest := next((each for each in read if each.file and each.score >= _NEAR), None):
                part = excerpt(question.topic, nearest.text, 2)
                cited = nearest.cited(0, part.quote)
                data["nearest"] = cited.model_dump(exclude={"n"})
                paragraphs.append(f"The nearest passage, which may not answer it, is in {cited.source}: “{part.text}”")
        elif failures := [problem for problem in problems if problem != why_no_search()]:
            paragraphs.append(" ".join(["This answer may be incomplete.", *failures]))
        if citations and (ignored := _in_none(chosen)):
            data["ignored"] = ignored
            paragraphs.append(f"What is quoted has nothing on {', '.join(f'“{word}”' for word in ignored)}.")
        ctx.progress("Done")
        unanswered = None if citations else "nothing found"
        return Result(text="\n\n".join(paragraphs), data=data, citations=citations, unanswered=unanswered)

    def is_whole(self, direct: Result) -> bool:
        """A request with no question asks for a summary, and a source's opening sentences are not one."""
        return super().is_whole(direct) and bool(direct.data["query"])

    def brief(self, ctx: RunContext, direct: Result) -> Message:
        """The quotes, numbered by source as `check_citations` counts them."""
        sources = list(dict.fromkeys(citation.url for citation in direct.citations))
        quotes = [f"[{sources.index(each.url) + 1}] {each.title}: {each.quote}" for each in direct.citations]
        return Message(role="user", content="\n".join(quotes) or direct.text.partition("\n")[0])

    def verify(self, ctx: RunContext, text: str, direct: Result, uses: list[ToolUse]) -> Result:
        """The text must cite what was read and nothing else, and say only what those sources say."""
        from covey_agents.specialists.judge import prose
        from covey_agents.specialists.judge.case import Case
        from covey_agents.specialists.judge.checks.grounding import check_grounding
        from covey_agents.specialists.research.citations import check_citations

        results = [use.result for use in uses if use.name in _READING_TOOLS]
        numbered = {url: n for n, url in enumerate(dict.fromkeys(each.url for each in direct.citations))}
        citable = [each for each in _evidence(results) if each.relevant or not each.file or each.url in numbered]
        read = sorted(citable, key=lambda each: numbered.get(each.url, len(numbered)))
        topic = direct.data["query"]
        text, citations, removed = check_citations(text, topic, read, least_share=_LEAST_SHARE)
        if removed:
            raise UnsupportedAnswer("It cited something that was not read, or put words into a source's mouth.")
        if not citations:
            raise UnsupportedAnswer("It kept to no source that was read.")
        cited = {citation.url for citation in citations}
        sources = [f"{each.title}.\n{each.text}" for each in read if each.url in cited]
        # Where the direct plan found nothing, the model may have searched for something else instead.
        names = prose.names(f"Of {topic.partition(' ')[2]}")
        if not direct.citations and names.keys() - prose.terms(" ".join(sources)).keys():
            raise UnsupportedAnswer("Its sources do not name what was asked about.")
        opinion = check_grounding(Case(question=ctx.request.text, answer=text, sources=sources))
        if opinion.vote == "reject":
            raise UnsupportedAnswer("It said what its sources do not support.")
        if opinion.vote == "abstain":
            raise UnsupportedAnswer("Its wording could not be matched to its sources.")
        has_new_words = prose.terms(text).keys() - prose.terms(ctx.request.text).keys()
        if not has_new_words and not prose.numbers(text) - prose.numbers(ctx.request.text):
            raise UnsupportedAnswer("It only said the question back.")
        problems = _problems(results)
        warnings = [problem for problem in problems if problem != why_no_search()]
        data = _data(parse_question(topic), read, citations, problems)
        data.update(query=topic, removed_citations=[])
        return Result(text=text, data=data, citations=citations, warnings=warnings)

    def compose(self, ctx: RunContext, text: str, uses: list[ToolUse]) -> Result:
        from covey_agents.specialists.research.citations import check_citations

        ctx.progress("Writing")
        question = parse_question(ctx.request.text)
        results = [use.result for use in uses if use.name in _READING_TOOLS]
        read, problems = _evidence(results), _problems(results)
        text, citations, removed = check_citations(text, question.topic, read)
        warnings = [*removed, *problems]
        if not citations:
            warnings.append("This answer cites no source that was read.")
        ctx.progress("Done")
        data = {**_data(question, read, citations, problems), "removed_citations": removed}
        return Result(
            text=text or "The model's answer held only links.", data=data, citations=citations, warnings=warnings
        )

    def _gather(self, ctx: RunContext, question: Question) -> list[dict[str, Any]]:
        """The results of the plan's tool calls. An agent file that leaves a tool out leaves its part out."""
        if question.links:
            results = [_tool_call("web_crawler", url=question.links[:PAGES_AT_ONCE], question=question.topic)(ctx)]
            if len(question.links) > PAGES_AT_ONCE:
                results.append({"problems": [f"Only the first {PAGES_AT_ONCE} links were read."]})
            return results
        if question.files:
            return [
                _tool_call("search_documents", query=question.topic or question.files[0], files=question.files)(ctx)
            ]
        searches = ["search_documents"] if question.private else ["search_documents", "internet_search"]
        allowed = [name for name in searches if name in self.definition.tools] or searches[:1]
        # Reading starts no later than the slowest search could end, so a second round cannot stretch the whole.
        last_start = ctx.step("clock", lambda: time.time() + ResearchSettings.load().search_seconds)
        results = ctx.parallel([_tool_call(name, query=question.topic) for name in allowed])
        links = [hit["url"] for result in results for hit in result.get("results", [])]
        for start in range(0, len(links), PAGES_AT_ONCE):
            enough = len({each.url for each in _evidence(results) if each.relevant}) >= SOURCES
            if start and (enough or ctx.step("clock", time.time) > last_start):
                break
            results.append(
                _tool_call("web_crawler", url=links[start : start + PAGES_AT_ONCE], question=question.topic)(ctx)
            )
        return results


def _with_subject(ctx: RunContext) -> str:
    """The request, with "it" replaced by what the last answer was about."""
    text = ctx.request.text
    if len(text) < _LONGEST_FOLLOW_UP and PRONOUN.search(text):
        last = next((message for message in reversed(ctx.history()) if message.role == "assistant"), None)
        if last and (subject := last.subject):
            return PRONOUN.sub(lambda _: subject, text, count=1)
    return text


def _recall(ctx: RunContext, topic: str) -> Result:
    findings = ctx.memory.recall(topic)
    parts, citations = [], list[Citation]()
    for each in findings:
        text = renumbered(Result(text=each.text, citations=each.citations), citations)
        parts.append(f"On {each.created_at:%Y-%m-%d}, asked “{each.query}”:\n\n{text}")
    nothing = f"No research {f'about {topic} ' if topic else ''}is remembered. Ask the question itself to look it up."
    sources = [{"title": each.title, "url": each.url, "cited": True} for each in citations]
    data = {"query": topic, "found": bool(findings), "sources": sources, "recalled": [each.id for each in findings]}
    return Result(text="\n\n".join(parts) or nothing, data=data, citations=citations)


def _tool_call(tool: str, **arguments: Any) -> Callable[[RunContext], dict[str, Any]]:
    """A branch that calls a tool, and reports its failure as a problem."""

    def call(ctx: RunContext) -> dict[str, Any]:
        try:
            return dict(ctx.tool(tool, **arguments))
        except ToolError as error:
            return {"problems": [f"{tool} failed: {error.message}"]}

    return call


def _evidence(results: list[dict[str, Any]]) -> list["Evidence"]:
    from covey_agents.specialists.research.evidence import Evidence

    return [Evidence(**passage) for result in results for passage in result.get("passages", [])]


def _problems(results: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(problem for result in results for problem in result.get("problems", [])))


def _in_none(chosen: list["Evidence"]) -> list[str]:
    """The question's words that none of the passages has anything on."""
    return [word for word in chosen[0].missing if all(word in each.missing for each in chosen)]


def _no_answer(question: Question, problems: list[str]) -> str:
    hint = " `covey docs add PATH` adds documents."
    if problems == [why_no_search()]:
        return f"That is not in your documents: I found nothing relevant. {problems[0]}{hint}"
    if problems:
        return " ".join(["I could not answer this, because not every source could be consulted.", *problems])
    if question.links:
        return "I found nothing relevant at that address."
    if question.files:
        return (
            f"That is not in your documents: I found nothing relevant in {', '.join(map(base_name, question.files))}."
        )
    if question.private:
        return f"That is not in your documents: I found nothing relevant.{hint}"
    return f"That is not in your documents, and I found nothing relevant on the web.{hint}"


def _data(question: Question, read: list["Evidence"], citations: list[Citation], problems: list[str]) -> dict[str, Any]:
    cited = {citation.url for citation in citations}
    titles = {each.url: each.title for each in citations} | {each.url: each.title for each in read if each.relevant}
    return {
        "query": question.topic,
        "found": bool(citations),
        "ignored": [],
        "documents": [each.model_dump(exclude={"n", "quote"}) | {"text": each.quote} for each in citations],
        "sources": [{"title": title, "url": url, "cited": url in cited} for url, title in titles.items()],
        "problems": problems,
    }
