"""A request that asks several things: each is answered by its specialist, and the answers are merged."""

import re
from typing import Any

from covey_agents.teams.delegation import why_unanswered
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message
from covey_core.tasks import Citation, Result, Task


def answer_parts(ctx: RunContext) -> Result:
    """Answer the parts in turn, since a later one often says "it" of an earlier one. Fails only if all of them do."""
    request = ctx.request
    conversation = ctx.history()
    children: list[Task] = []
    for part in request.parts:
        images = [] if children else request.images
        question = Message(role="user", content=part.text, images=images)
        asked = request.for_helper(messages=[*conversation, question], parts=[], stream=False)
        child = ctx.child(part.specialist, asked)
        children.append(child)
        if child.result:
            answer = Message(role="assistant", content=child.result.text, subject=child.result.subject)
            conversation += [question, answer]
    if not any(child.result for child in children):
        first_error = children[0].error
        raise TaskFailure(" ".join(map(why_unanswered, children)), code=first_error.code if first_error else None)
    return _merge(children)


def _merge(children: list[Task]) -> Result:
    """One result for all the parts. Its data are the first part's, with every part's under `parts`."""
    texts = []
    citations: list[Citation] = []
    parts: list[dict[str, Any]] = []
    for child in children:
        texts.append(renumbered(child.result, citations) if child.result else why_unanswered(child))
        data = child.result.data if child.result else None
        parts.append({"specialist": child.specialist, "task_id": child.id, "state": child.state, "data": data})
    results = [child.result for child in children if child.result]
    warnings = [warning for result in results for warning in result.warnings]
    warnings += [why_unanswered(child) for child in children if child.result is None]
    first_data = parts[0]["data"] if isinstance(parts[0]["data"], dict) else {}
    return Result(
        text="\n\n".join(texts),
        data={**first_data, "parts": parts},
        citations=citations,
        warnings=warnings,
        blocks=[block for result in results for block in result.blocks],
        subject=next((result.subject for result in results if result.subject), None),
    )


def renumbered(result: Result, citations: list[Citation]) -> str:
    """The result's text, with its citations added to the end of `citations`."""
    numbers = {str(each.n): len(citations) + at for at, each in enumerate(result.citations, 1)}
    citations += [each.model_copy(update={"n": numbers[str(each.n)]}) for each in result.citations]
    return re.sub(r"\[(\d+)\]", lambda mark: f"[{numbers.get(mark[1], mark[1])}]", result.text)
