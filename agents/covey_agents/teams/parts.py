"""A request that asks several things: each is answered by its specialist, and the answers are merged."""

import re

from covey_agents.teams.delegation import why_unanswered
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message
from covey_core.tasks import Citation, Result, Task


def answer_parts(ctx: RunContext) -> Result:
    """In turn, since a later part often says "it" of an earlier one. A part that fails does not undo the others."""
    request, conversation = ctx.request, ctx.history()
    ended: list[Task] = []
    for part in request.parts:
        question = Message(role="user", content=part.text, images=[] if ended else request.images)
        changes = {"messages": [*conversation, question], "parts": [], "stream": False}
        ended.append(ctx.child(part.specialist, request.model_copy(update=changes)))
        if result := ended[-1].result:
            conversation += [question, Message(role="assistant", content=result.text, subject=result.subject)]
    results = [each.result for each in ended if each.result]
    if not results:
        raise TaskFailure(" ".join(map(why_unanswered, ended)), code=ended[0].error.code if ended[0].error else None)

    texts, citations = [], list[Citation]()
    for each in ended:
        texts.append(renumbered(each.result, citations) if each.result else why_unanswered(each))
    parts = [
        {
            "specialist": each.specialist,
            "task_id": each.id,
            "state": each.state,
            "data": each.result and each.result.data,
        }
        for each in ended
    ]
    first = ended[0].result.data if ended[0].result else None
    return Result(
        text="\n\n".join(texts),
        data={**(first if isinstance(first, dict) else {}), "parts": parts},
        citations=citations,
        warnings=[warning for result in results for warning in result.warnings]
        + [why_unanswered(each) for each in ended if each.result is None],
        subject=next((result.subject for result in results if result.subject), None),
    )


def renumbered(result: Result, citations: list[Citation]) -> str:
    """The result's text, with its citations added to the end of `citations`."""
    numbers = {str(each.n): len(citations) + at for at, each in enumerate(result.citations, 1)}
    citations += [each.model_copy(update={"n": numbers[str(each.n)]}) for each in result.citations]
    return re.sub(r"\[(\d+)\]", lambda mark: f"[{numbers.get(mark[1], mark[1])}]", result.text)
