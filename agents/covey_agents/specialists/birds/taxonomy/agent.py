"""The taxonomy specialist on both engines."""

import random
from dataclasses import replace
from functools import partial
from typing import Any

from covey_agents.agent import Agent, ToolUse
from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.taxonomy import answer
from covey_agents.specialists.birds.taxonomy.question import Question, parse_question
from covey_core.context import RunContext
from covey_core.errors import ToolError, UnsupportedAnswer
from covey_core.messages import Message
from covey_core.storable import to_json
from covey_core.tasks import Result

MOST_NAMES = 20
MOST_WITH_MEDIA = 5
_MOST_LISTED = 4
_TAXA_TOLD = 3
_MEDIA_TOOLS = {"photos": "get_bird_images", "recordings": "get_bird_recordings"}
_NOT_FOUND = (
    "No bird of the checklist is named here. It knows English and scientific names, eBird and banding codes, orders, "
    "families, genera, groups such as owls, and Red List categories."
)


class TaxonomyAgent(Agent):
    def prepare(self) -> list[str]:
        get_checklist().index_names()
        return []

    def direct(self, ctx: RunContext) -> Result:
        question = _in_context(ctx, parse_question(ctx.request.text))
        uses: list[ToolUse] = []
        if question.names:
            parts, birds = _look_up(ctx, question, uses)
        elif question.any_species and question.wants & _MEDIA_TOOLS.keys() and not question.has_subject:
            parts, birds = _look_up(ctx, _any_species(ctx, question), uses)
        elif question.taxa or ("list" in question.wants and (question.statuses or _is_about_all(ctx.request.text))):
            parts, birds = _select(ctx, question, uses)
        else:
            parts, birds = [_NOT_FOUND], []
        if birds and "natural history" in question.wants:
            parts.append("The checklist has names, relationships and status only. For how a bird lives, ask research.")
        parts += _media(ctx, question, birds, uses)
        return self.compose(ctx, "\n\n".join(parts), uses)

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
        media = [use.result for use in uses if use.name in _MEDIA_TOOLS.values()]
        if not lookups:
            raise UnsupportedAnswer("It answered from memory, since the checklist had nothing to go on.")
        checking.check_answer(text, ctx.request.text, lookups, f"{direct.text}\n{to_json(media)}")

        by_model = [use for use in uses if not use.is_planned]
        result = self.compose(ctx, text, uses) if by_model else direct
        parts = [text]
        if media or "problems" in direct.data or not checking.is_complete(text, ctx.request.text, lookups):
            parts += [direct.text] if len(by_model) < len(uses) else []
            parts += [answer.describe_use(use) for use in by_model]
        else:
            parts += answer.caveats(lookups)
        warnings = [*result.warnings, *warn_of_additions(text, f"{ctx.request.text} {direct.text} {to_json(lookups)}")]
        if len(by_model) == len(uses):
            chosen = "; ".join(str(value) for use in by_model for value in use.arguments.values())
            warnings.append(f"The request names nothing of the checklist's. The model took it to mean: {chosen}.")
        return result.model_copy(update={"text": "\n\n".join(parts), "warnings": warnings})

    def compose(self, ctx: RunContext, text: str, uses: list[ToolUse]) -> Result:
        data = answer.as_data(uses)
        warnings = list(data.get("problems", ()))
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


def _call_tool(ctx: RunContext, uses: list[ToolUse], tool: str, **arguments: Any) -> dict[str, Any]:
    """Call a tool, and record the call in `uses`."""
    result = ctx.tool(tool, **arguments)
    uses.append(ToolUse(tool, arguments, result))
    return dict(result)


def _in_context(ctx: RunContext, question: Question) -> Question:
    """A follow-up such as "is it endangered?" takes its subject from the latest turn that had one."""
    if question.has_subject or "earlier" not in question.wants:
        return question
    subject = None
    for message in reversed(ctx.history()):
        if message.role == "assistant":
            # A photo's bird is named only by its answer. In a caller's own history, that leads with it.
            subject = message.subject or message.content.partition("\n")[0]
        elif message.role == "user":
            earlier = parse_question(message.content)
            if subject and not (earlier.has_subject or earlier.statuses):
                earlier = parse_question(subject)
                earlier = Question(names=earlier.names[:1], taxa=[] if earlier.names else earlier.taxa[:1])
            if earlier.has_subject or earlier.statuses:
                statuses = question.statuses or earlier.statuses
                wants = question.wants | {"list"}
                return replace(question, names=earlier.names, taxa=earlier.taxa, statuses=statuses, wants=wants)
    return question


def _is_about_all(text: str) -> bool:
    """Whether it asks about all birds, as "How many families are there?" does and "How many dragons?" does not."""
    plain = {"how", "many", "are", "there", "in", "the", "world", "of", "list", "all", "count", "show", "me", "what"}
    plain |= {"bird", "birds", "species", "families", "orders", "genera", "page", "exist", "total", "checklist"}
    plain |= {"which", "what's", "is", "has", "have", "most", "biggest", "largest", "family", "order", "genus"}
    return all(word.strip("?.!,") in plain or word.isdecimal() for word in text.lower().split())


def _any_species(ctx: RunContext, question: Question) -> Question:
    """Name species at random. They are common ones with many subspecies, which are likely to have media."""
    checklist = get_checklist()
    common = [each.common_name for each in checklist.species if each.iucn == "LC" and len(each.subspecies) > 8]
    chosen = ctx.step("choose", lambda: random.sample(common, question.any_species), input=question.any_species)
    matches = [checklist.resolve(name) for name in chosen]
    return replace(question, names=[match for match in matches if match])


def _look_up(ctx: RunContext, question: Question, uses: list[ToolUse]) -> tuple[list[str], list[answer.Record]]:
    """Look up the birds that are named. Returns paragraphs of the answer, and the birds that are certain."""
    # "Kea (Nestor notabilis)" is one bird.
    names: dict[object, str] = {}
    for match in question.names:
        names.setdefault(match.species, match.text)
    found = []
    for name in list(names.values())[:MOST_NAMES]:
        found.append(_call_tool(ctx, uses, "get_bird_info", name=name))
    birds = [each["species"][0] for each in found if each["total"] == 1]
    parts = [answer.describe_lookup(each, question.wants) for each in found if each["total"]] or [_NOT_FOUND]
    if len(birds) > 1 and "comparison" in question.wants:
        parts.insert(0, answer.describe_comparison(birds))
    if len(names) > MOST_NAMES:
        parts.append(f"Only the first {MOST_NAMES} of {len(names)} birds were looked up. For more, use a batch.")
    return parts, birds


def _select(ctx: RunContext, question: Question, uses: list[ToolUse]) -> tuple[list[str], list[answer.Record]]:
    """List or count species. Returns paragraphs of the answer, and the species on the page."""
    asked = {"taxon": question.taxa, "status": question.statuses, "page": question.page}
    try:
        if question.rank:
            found = _call_tool(ctx, uses, "count_species", by=question.rank, **asked)
        else:
            found = _call_tool(ctx, uses, "list_species", **asked)
    except ToolError as error:
        if error.code != "unknown_taxon":
            raise
        return [error.message], []
    return [answer.describe_selection(found, question.taxa, question.statuses)], found["species"]


def _media(ctx: RunContext, question: Question, birds: list[answer.Record], uses: list[ToolUse]) -> list[str]:
    """Search for the photos and recordings that are wanted, in parallel. Returns paragraphs of the answer."""

    def find(kind: str, name: str, ctx: RunContext) -> ToolUse:
        try:
            return ToolUse(_MEDIA_TOOLS[kind], {"name": name}, ctx.tool(_MEDIA_TOOLS[kind], name=name))
        except ToolError as error:
            return ToolUse(_MEDIA_TOOLS[kind], {"name": name}, {kind: [], "problems": [error.message]})

    chosen = birds[: question.any_species or MOST_WITH_MEDIA]
    wanted = [(kind, bird["common_name"]) for bird in chosen for kind in _MEDIA_TOOLS if kind in question.wants]
    if not wanted:
        return []
    found = ctx.parallel([partial(find, kind, name) for kind, name in wanted])
    uses.extend(found)
    parts = [answer.describe_media(name, kind, use.result) for (kind, name), use in zip(wanted, found, strict=True)]
    if len(chosen) < len(birds):
        parts.append(f"Media were sought for the first {len(chosen)} only.")
    return parts
