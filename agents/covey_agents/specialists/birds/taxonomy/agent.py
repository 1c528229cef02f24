"""The taxonomy specialist on both engines."""

import re
from dataclasses import asdict
from typing import TYPE_CHECKING

from covey_agents.agent import Agent, ToolUse
from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.checklist.mentions import NOTES
from covey_agents.specialists.birds.checklist.spelling import WORD, fold
from covey_agents.specialists.birds.taxonomy import answer
from covey_agents.specialists.birds.taxonomy.blocks import blocks_of
from covey_agents.specialists.birds.taxonomy.direct import MEDIA_TOOLS, reply_to
from covey_agents.specialists.birds.taxonomy.phrases import FILLER
from covey_agents.teams.handing_on import hand_on
from covey_core.blocks import AnyBlock
from covey_core.context import RunContext
from covey_core.errors import UnsupportedAnswer
from covey_core.messages import Message
from covey_core.storable import to_json
from covey_core.tasks import Result

if TYPE_CHECKING:
    from covey_agents.specialists.birds.taxonomy.plans import Reply

_LIST = re.compile(r"(?:\. The first \d+)?[:.]\n\n- .*", re.DOTALL)
_MOST_LISTED = 4
_TAXA_TOLD = 3
_MOST_IGNORED = 100
_BEYOND = "beyond the checklist"


class TaxonomyAgent(Agent):
    def prepare(self) -> list[str]:
        get_checklist().index_names()
        return []

    def direct(self, ctx: RunContext) -> Result:
        reply = reply_to(ctx)
        question = reply.question
        unread = [words for use in reply.uses for words in _unread(use.result)]
        left_out = question.left_out()
        is_beyond = any(_is_condition(word) for run in left_out for word in WORD.findall(run))
        if is_beyond and not _has_answered(reply):
            hand_on(ctx, self.definition, f"The checklist cannot answer for “{left_out[0][:100]}”.")
            reply.paragraphs = [_LIST.sub(".", each) for each in reply.paragraphs]  # Nobody asked for one.
        caveat = _caveat(question.text, left_out, unread, is_beyond=is_beyond)
        verdict = reply.verdict if question.is_yes_or_no and not is_beyond else None
        opening = {True: "Yes. ", False: "No. ", None: ""}[verdict]
        text = "\n\n".join([*caveat, opening + "\n\n".join(reply.paragraphs)])
        result = self.compose(ctx, text, reply.uses)
        words = [word for run in [*left_out, *unread] for word in WORD.findall(run)]
        result.data["ignored"] = list(dict.fromkeys(words))[:_MOST_IGNORED]
        if verdict is not None:
            result.data["answer"] = verdict
        if reply.selection:
            result.data["selection"] = asdict(reply.selection)
        result.warnings[:0] = caveat
        if is_beyond and _is_a_question(reply):
            result.unanswered = result.unanswered or _BEYOND
        elif verdict is not None:
            result.unanswered = None
        return result

    def blocks_for(self, ctx: RunContext, result: Result) -> list[AnyBlock]:
        return blocks_of(result)

    def is_whole(self, direct: Result) -> bool:
        """A name that means several birds has its whole answer in their list."""
        return not direct.data["ignored"] and direct.data["match"] not in ("none", "near")

    def brief(self, ctx: RunContext, direct: Result) -> Message:
        """A long list is told by its count. It follows the model's answer, as do the links to photos and recordings."""
        lines = [line.replace("*", "") for line in direct.text.splitlines() if line and not line.startswith("- [")]
        items = [line for line in lines if line.startswith("- ")]
        if len(items) > _MOST_LISTED:
            heading = lines[0].removesuffix(":").removesuffix(".")
            lines = [f"{heading}.", *(items[:_TAXA_TOLD] if "taxa" in direct.data else ())]
        return Message(role="user", content="\n".join(lines))

    def verify(self, ctx: RunContext, text: str, direct: Result, uses: list[ToolUse]) -> Result:
        from covey_agents.specialists.birds.claims import warn_of_additions
        from covey_agents.specialists.birds.taxonomy import checking

        uses = _bearing_on(text, uses)
        lookups = [use.result for use in uses if "species" in use.result]
        media = [use.result for use in uses if use.name in MEDIA_TOOLS.values()]
        if not lookups:
            raise UnsupportedAnswer("It answered from memory, since the checklist had nothing to go on.")
        checking.check_answer(text, ctx.request.text, lookups, direct, to_json(media))

        by_model = [use for use in uses if not use.is_planned]
        additions = warn_of_additions(text, f"{ctx.request.text} {direct.text} {to_json(lookups)}")
        ignored = direct.data["ignored"] if len(by_model) < len(uses) else []
        checking.check_leaves_out(text, ignored, additions)
        result = self.compose(ctx, text, uses) if by_model else direct
        caveat = direct.warnings[:1] if ignored else []
        if by_model:
            result.data["ignored"] = ignored
            result.warnings[:0] = caveat
        parts = [*caveat, text]
        if media or "problems" in direct.data or not checking.is_complete(text, ctx.request.text, lookups):
            parts += [direct.text.removeprefix("".join(caveat)).lstrip()] if len(by_model) < len(uses) else []
            parts += [answer.describe_use(use) for use in by_model]
        else:
            parts += answer.caveats(lookups)
        warnings = [*result.warnings, *additions]
        if len(by_model) == len(uses):
            chosen = "; ".join(str(value) for use in by_model for value in use.arguments.values())
            warnings.append(f"The request names nothing of the checklist's. The model took it to mean: {chosen}.")
        return result.model_copy(update={"text": "\n\n".join(parts), "warnings": warnings})

    def compose(self, ctx: RunContext, text: str, uses: list[ToolUse]) -> Result:
        data = answer.as_data(uses)
        warnings = list(data.get("problems", ()))
        if data["match"] in ("conflict", "split"):
            warnings.append(answer.describe_lookup(uses[0].result, ()).partition("\n")[0])
        if ctx.engine == "model" and not uses and not self.definition.evidence_first:
            warnings.append("The model answered without looking anything up, so the checklist does not vouch for it.")
        subject = data.get("matched", {}).get("common_name")
        return Result(text=text, data=data, warnings=warnings, subject=subject, unanswered=answer.why_unanswered(data))


def _bearing_on(text: str, uses: list[ToolUse]) -> list[ToolUse]:
    """The direct plan's calls, and those of the model's that found something new which the text then speaks of."""
    from covey_agents.specialists.birds.claims import mentions

    kept: list[ToolUse] = []
    for use in uses:
        found = use.result
        if not isinstance(found, dict) or found.get("match") == "none":
            continue
        if not use.is_planned and "species" in found:
            is_new = not any(found["species"] == earlier.result.get("species") for earlier in kept)
            names = [record[key] for record in found["species"] for key in ("common_name", "scientific_name")]
            is_used = not kept or any(mentions(text, name) for name in [*names, f"{found['total']:,}"])
            if not (is_new and is_used):
                continue
        kept.append(use)
    return kept


def _unread(found: answer.Record) -> list[str]:
    """The words of a name that its look-up could do nothing with."""
    return [found["name"]] if found.get("match") == "none" else list(found.get("unread", ()))


def _is_condition(word: str) -> bool:
    """Whether an answer that leaves the word out may be no answer. A bird's age or number changes none of its facts."""
    return fold(word) not in NOTES and not word.isdecimal()


def _is_a_question(reply: "Reply") -> bool:
    """Whether the request is more than a record's name with a remark beside it."""
    question = reply.question
    return bool(question.phrases or not question.names or any(fold(word) in FILLER for word in question.text.split()))


def _has_answered(reply: "Reply") -> bool:
    """Whether the reply gives any of what was asked, and not only the facts of a bird that was named in passing."""
    return bool(reply.uses) and (reply.question.is_partly_answered or not _is_a_question(reply))


def _caveat(asked: str, left_out: list[str], unread: list[str], *, is_beyond: bool) -> list[str]:
    """The paragraph that owns up to what was left out, if anything was."""
    if is_beyond:
        return [answer.describe_left_out([*left_out, *unread], asked)]
    quoted = ", ".join(f"“{words[:100]}”" for words in [*left_out, *unread][:12])
    return [f"Ignored: {quoted}."] if quoted else []
