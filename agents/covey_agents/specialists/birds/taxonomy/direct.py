"""The direct engine: read the question, choose the plan that answers it, and say what that left out."""

import random
import re
from collections.abc import Callable
from functools import partial

from covey_agents.agent import ToolUse
from covey_agents.specialists.birds.checklist import get_checklist, imported
from covey_agents.specialists.birds.places import place_asked
from covey_agents.specialists.birds.taxonomy import answer, following, plans, relations
from covey_agents.specialists.birds.taxonomy.phrases import NUMBERS, Ask
from covey_agents.specialists.birds.taxonomy.plans import Reply
from covey_agents.specialists.birds.taxonomy.question import Question, parse_question
from covey_agents.specialists.birds.taxonomy.subjects import Subject, as_kind
from covey_agents.specialists.birds.vocabulary import NAMES_KEY
from covey_core.context import RunContext
from covey_core.errors import TaskFailure, ToolError

MOST_WITH_MEDIA = 5
MEDIA_TOOLS: dict[Ask, str] = {"photos": "get_bird_images", "recordings": "get_bird_recordings"}
NOT_FOUND = (
    "No bird of the checklist is named here. It knows English and scientific names, eBird and banding codes, orders, "
    "families, genera, groups such as owls, and Red List categories."
)
_LONGEST_NAME = 200
_MOST_NAMES = 8
_OF_ALL_BIRDS = re.compile(r"\b(?:birds?|species)\b", re.IGNORECASE)
_KINDS_OF = re.compile(r"(?<!bird )\b(?:species|kinds|types) of $", re.IGNORECASE)
_NO_IDENTITY = re.compile(r"\b(?:there|(?<!other )than)\b", re.IGNORECASE)
"""With these, a question of yes or no about two subjects does not ask whether the one is the other."""


def reply_to(ctx: RunContext) -> Reply:
    names = _names_of_a_row(ctx)
    question = _as_one_name(names[0]) if names else _read(ctx)
    question.place = question.place or place_asked(ctx)
    reply = Reply(ctx, question)
    caveats: list[str] = []
    try:
        if names:
            plans.about_birds(reply, names[1:])
            return reply
        if following.is_follow_up(question) and (earlier := following.find_earlier(ctx, question)):
            following.follow(question, earlier)
            caveats = earlier.caveats(question)
        if not question.subjects and question.asks(*MEDIA_TOOLS) and question.answer("any"):
            _choose_species(ctx, question)
        if len(question.subjects) == 1 and question.asks("most threatened", "share"):
            question.subjects = [as_kind(question.subjects[0])]  # "The most threatened owl" is one of all the owls.
        _plan_for(question)(reply)
    except ToolError as error:
        if error.code == "unknown_place":
            raise TaskFailure(error.message, code=error.code) from None
        if error.code not in ("unknown_taxon", "nothing_to_pick"):
            raise
        question.drop(question.subjects)
        if error.code == "nothing_to_pick":  # That is the whole answer, and no other specialist has a better one.
            question.answer(*question.phrases)
        return Reply(ctx, question, paragraphs=[error.message])
    if caveats:
        reply.paragraphs[:0], reply.verdict = caveats, None
    _find_media(reply)
    return reply


def _names_of_a_row(ctx: RunContext) -> list[str]:
    """What one record of a sheet calls its bird."""
    given = ctx.request.context.get(NAMES_KEY) or []
    names = given if isinstance(given, list) else [given]
    return [str(name)[:_LONGEST_NAME] for name in names[:_MOST_NAMES] if str(name).strip()]


def _as_one_name(name: str) -> Question:
    match = get_checklist().read(name) or answer.no_match(name)
    return Question(name, [Subject(name, 0, len(name), match)])


def _read(ctx: RunContext) -> Question:
    """The owner's places and the imported names are consulted only for words that the checklist does not know."""
    question = parse_question(ctx.request.text)
    is_plain = all(match.is_certain and match.kind != "typo" for match in question.names)
    if is_plain and not question.unknown:
        return question
    return parse_question(ctx.request.text, imported.translated_checklist(ctx), ctx.step("places", ctx.saved_lists))


def _plan_for(question: Question) -> Callable[[Reply], None]:
    subjects, names = question.subjects, [each for each in question.subjects if each.match and not each.is_denied]
    stated = [each for each in subjects if not each.is_denied]
    if question.earlier or not subjects:
        return plans.about_a_list if question.earlier or _is_about_all(question) else _not_found
    if len(subjects) == 1 and stated:
        asks_of_its_taxon = question.asks("count", "contains") and question.asks(*plans.RANK_ASKS) and names
        is_of_its_kin = question.asks("relatives", "related", "same") or (names and question.asks("only"))
        if is_of_its_kin or (asks_of_its_taxon and not question.asks("subspecies")):
            return relations.relatives
    elif len(stated) > 1:
        if question.asks("more threatened", "less threatened", "most threatened") and names == subjects:
            return relations.threat
        if question.asks("more", "fewer") and not names:
            return relations.size
        is_pair = len(names) == len(subjects) == 2
        if is_pair and (question.asks("same species", "valid") or _is_identity(question)):
            return relations.sameness
        if question.asks("related", "relatives", "same", "different", "compare"):
            return relations.kinship
    is_listed = all(map(question.are_listed, subjects, subjects[1:]))
    says_what_it_is = not (is_listed or question.statuses or _NO_IDENTITY.search(question.text))
    if question.is_yes_or_no and says_what_it_is:
        return relations.membership
    is_picking = question.statuses and not question.is_yes_or_no and question.asks("count")
    return plans.about_birds if names and not (is_picking and len(names) > 1) else plans.about_a_list


def _is_identity(question: Question) -> bool:
    """ "Is the Hooded Crow a subspecies of the Carrion Crow?", or "Is Pica pica the Eurasian Magpie?"."""
    first, second = question.subjects
    is_certain = all(match.is_certain for match in question.names)
    asks_more = question.asks("related", "relatives", "same", "different", "compare", *plans.RANK_ASKS)
    is_apart = question.are_listed(first, second) or _NO_IDENTITY.search(question.text)
    return question.is_yes_or_no and is_certain and not asks_more and not is_apart


def _is_about_all(question: Question) -> bool:
    """Whether it asks about all birds, as "How many families are there?" does and "How many dragons?" does not."""
    if question.asks(*plans.PLURAL_RANKS) or (question.asks(*plans.RANK_ASKS) and question.asks("most", "fewest")):
        return True
    if question.asks("earlier", "pick") and not question.asks("count"):
        return False
    is_list = question.statuses or question.place or question.asks("count", "all", "most threatened")
    is_of_birds = _OF_ALL_BIRDS.search(question.text) and not re.search(r"\b(?:a|this|that)\s+bird", question.text)
    is_of_others = any(_KINDS_OF.search(question.text, 0, start) for start, _ in question.unknown)
    return bool(is_list and ((is_of_birds and not is_of_others) or not question.unknown))


def _not_found(reply: Reply) -> None:
    reply.paragraphs.append(NOT_FOUND)


def _choose_species(ctx: RunContext, question: Question) -> None:
    """Name species at random. They are common ones with many subspecies, which are likely to have media."""
    written = next((word for word in question.said("any").split() if word.isdecimal() or word in NUMBERS), "two")
    count = min(10, int(written) if written.isdecimal() else NUMBERS.index(written) + 1)
    checklist = get_checklist()
    common = [each.common_name for each in checklist.species if each.iucn == "LC" and len(each.subspecies) > 8]
    chosen = ctx.step("choose", lambda: random.sample(common, count), input=count)
    question.subjects = [Subject(name, 0, 0, checklist.resolve(name)) for name in chosen]


def _find_media(reply: Reply) -> None:
    """Search for the photos and recordings that are wanted, in parallel."""

    def find(kind: Ask, name: str, ctx: RunContext) -> ToolUse:
        try:
            return ToolUse(MEDIA_TOOLS[kind], {"name": name}, ctx.tool(MEDIA_TOOLS[kind], name=name))
        except ToolError as error:
            return ToolUse(MEDIA_TOOLS[kind], {"name": name}, {kind: [], "problems": [error.message]})

    question = reply.question
    chosen = reply.birds if question.asks("any") else reply.birds[:MOST_WITH_MEDIA]
    wanted = [(kind, bird["common_name"]) for bird in chosen for kind in MEDIA_TOOLS if question.answer(kind)]
    if not wanted:
        return
    found = reply.ctx.parallel([partial(find, kind, name) for kind, name in wanted])
    reply.uses.extend(found)
    for (kind, name), use in zip(wanted, found, strict=True):
        reply.paragraphs.append(answer.describe_media(name, kind, use.result))
    if len(chosen) < len(reply.birds):
        reply.paragraphs.append(f"Media were sought for the first {len(chosen)} only.")
