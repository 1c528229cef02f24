"""The direct engine's answers on how birds and taxa stand to each other."""

from collections import Counter
from collections.abc import Collection

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.checklist.groups import group_named
from covey_agents.specialists.birds.checklist.species import RANKS, shared_taxa
from covey_agents.specialists.birds.checklist.spelling import words_of
from covey_agents.specialists.birds.taxonomy import answer
from covey_agents.specialists.birds.taxonomy.plans import PLURAL_RANKS, RANK_ASKS, Reply, about_a_list
from covey_agents.specialists.birds.taxonomy.question import Question
from covey_agents.specialists.birds.taxonomy.selection import Selection
from covey_agents.specialists.birds.taxonomy.statuses import RISK
from covey_agents.specialists.birds.taxonomy.subjects import Subject, as_kind

_MOST_NAMED = 4


def relatives(reply: Reply) -> None:
    """The others of a bird's genus, or of the lowest rank that has any."""
    question = reply.question
    [subject] = question.subjects
    own = _species_of(reply, [subject])[0]
    members = get_checklist().members
    taxa = shared_taxa(own)
    asked = _asked_rank(question)
    if question.asks("only") and asked is None and len(own) == 1:
        question.answer("only")  # A species is monotypic if it has no subspecies.
        reply.verdict = not next(iter(own)).subspecies
        reply.paragraphs.insert(0, f"It has {len(next(iter(own)).subspecies) or 'no'} subspecies.")
        return
    rank = asked or next((rank for rank, name in taxa.items() if len(members(name)) > len(own)), None)
    if rank not in taxa:
        is_alone = "order" in taxa and asked is None
        why = f"No other bird is in the order {taxa['order']}, and" if is_alone else "They are of several kinds, and"
        reply.paragraphs.insert(0, f"{why} the checklist does not say how {_plural(rank or 'order')} are related.")
        return
    question.answer("relatives", "related", "same", "only", "count", "contains", "all", "some", rank)
    others = len(members(taxa[rank])) - len(own)
    reply.verdict = others == 0 if question.asks("only") else others > 0
    if others == 0:
        reply.paragraphs.insert(0, f"No other species is in the {rank} {taxa[rank]}.")
        return
    if asked is None:
        reply.paragraphs.insert(0, f"As near as the checklist tells, the closest share the {rank} {taxa[rank]}.")
    is_others = question.asks("relatives", "related", "same") and not question.asks("count")
    without = ([subject.text] if subject.match is None else [each.scientific_name for each in own]) if is_others else []
    verdict = reply.verdict
    about_a_list(reply, Selection([taxa[rank]], question.statuses, without=without, place=question.place))
    reply.verdict = reply.verdict if question.statuses else verdict


def kinship(reply: Reply) -> None:
    """The lowest taxon that several birds or groups share."""
    question = reply.question
    subjects = [as_kind(each) if each.match and not each.match.is_certain else each for each in question.subjects]
    sets = _species_of(reply, subjects)
    if not all(sets):
        return
    question.answer("related", "relatives", "same", "different", "compare", "all", "classification", *PLURAL_RANKS)
    question.answer(*RANK_ASKS)
    shared = shared_taxa(frozenset().union(*sets))
    asked = _asked_rank(question)
    overlapping = [rank for rank in RANKS if set.intersection(*({getattr(one, rank) for one in each} for each in sets))]
    if shared:
        rank = next(iter(shared))
        text = f"They share the {rank} {shared[rank]}"
        text += f", and so the {asked} {shared[asked]}." if asked in shared and asked != rank else "."
        lower = RANKS[RANKS.index(rank) - 1] if rank != "genus" else None
        text += f" They are in different {_plural(lower)}." if lower and lower not in overlapping else ""
    elif overlapping:
        text = f"Only some of them share the same {overlapping[0]}."
    else:
        text = "They are in different orders. The checklist does not say how orders are related."
    rank = asked or "family"
    # Birds of different families may still be each other's closest kin, as flamingos and grebes are.
    if rank in shared or (asked and rank not in overlapping):
        reply.verdict = (rank in shared) != question.asks("different")
    if len(reply.birds) == len(subjects):
        text = f"{text}\n\n{answer.describe_comparison(reply.birds)}"
    reply.paragraphs.insert(0, text)


def sameness(reply: Reply) -> None:
    """Whether two names are of one species."""
    question = reply.question
    first, second = _species_of(reply, question.subjects)
    if not (first and second):
        return
    question.answer("same species", "same", "valid", "subspecies", "history")
    is_same = first == second and len(first) == 1
    if is_same or first.isdisjoint(second):
        reply.verdict = is_same != question.asks("valid")
        reply.paragraphs.insert(0, "They are one species." if is_same else "They are separate species.")


def membership(reply: Reply) -> None:
    """ "Is a puffin a penguin?", and "Does Corvidae include the jays?"."""
    question = reply.question
    subjects = question.subjects
    count = next(at for at in range(1, len(subjects)) if not question.are_listed(subjects[at - 1], subjects[at]))
    asked, kinds = subjects[:count], subjects[count:]
    if question.answer("contains"):
        asked, kinds = kinds, asked
    kinds = [as_kind(each) for each in kinds]
    sets = _species_of(reply, asked)
    if not all(sets):
        return
    question.answer("all", "denials", "earlier", "classification")
    sentences, truths = [], []
    for subject, species in zip(asked, sets, strict=True):
        for kind in kinds:
            others = _widened(question, kind)
            truth, sentence = _is_among(subject, species, kind, others)
            is_partly_enough = truth is None and species & others and question.answer("some")
            truths.append(True if is_partly_enough else False if truth is None and question.asks("all") else truth)
            sentences.append(sentence)
    if len(set(truths)) == 1 and not any(each.is_denied for each in subjects):
        reply.verdict = truths[0]
    reply.paragraphs.insert(0, " ".join(sentences))


def threat(reply: Reply) -> None:
    """Which bird is more threatened."""
    question = reply.question
    reply.look_up(question.subjects)
    birds = reply.birds
    if len(birds) != len(question.subjects) or not all(bird["iucn"][:2] in RISK for bird in birds):
        return
    question.answer("more threatened", "less threatened", "most threatened", "compare")
    sign = -1 if question.asks("less threatened") else 1
    risks = [sign * RISK.index(bird["iucn"][:2]) for bird in birds]
    worst = [bird for bird, risk in zip(birds, risks, strict=True) if risk == max(risks)]
    reply.verdict = worst == birds[:1]
    names = " and the ".join(bird["common_name"] for bird in worst)
    if len(worst) == len(birds):
        text = f"They are in the same category, {worst[0]['status']}, and the Red List does not rank birds within one."
    else:
        text = f"The {names} {'is' if len(worst) == 1 else 'are'} {'more' if sign > 0 else 'less'} threatened."
    reply.paragraphs.insert(0, text)


def size(reply: Reply) -> None:
    """Which taxon has more species."""
    question = reply.question
    question.answer("more", "fewer", "most", "fewest", "count", "compare", "statuses", "place", *RANK_ASKS)
    totals = {}
    for taxon in question.taxa:
        selection = Selection([taxon], question.statuses, place=question.place)
        found = reply.call("list_species", **selection.as_arguments())
        totals[taxon] = found["total"]
        reply.paragraphs.append(f"AviList has {answer.describe_count(found['total'], selection)}.")
    is_fewer = question.asks("fewer", "fewest")
    best = (min if is_fewer else max)(totals.values())
    winners = [taxon for taxon, total in totals.items() if total == best]
    reply.verdict = winners == question.taxa[:1]
    most = f"The {'fewest' if is_fewer else 'most'} species: {' and '.join(winners)}."
    reply.paragraphs.insert(0, "They have as many species as each other." if len(winners) == len(totals) else most)


def _species_of(reply: Reply, subjects: list[Subject]) -> list[frozenset[Species]]:
    """Look each subject up, and return its species. A name that is no wild bird's has none."""
    lookups = {found["name"]: found for found in reply.look_up([each for each in subjects if each.match])}
    sets = []
    for subject in subjects:
        found = lookups.get(subject.text)
        if subject.match is None:
            reply.call("count_species", by="family", taxon=[subject.text])
            reply.paragraphs.append(f"{subject.text.capitalize()}: {_placing(subject.species)}.")
        if found and found["match"] == "local":
            sets.append(frozenset(get_checklist().members(found["species"][0]["scientific_name"])))
        elif subject.match and subject.match.kind in ("near", "hybrid", "conflict", "denied"):
            sets.append(frozenset())
        else:
            sets.append(subject.species)
    return sets


def _asked_rank(question: Question) -> str | None:
    ranks = {ask: ask for ask in RANK_ASKS} | PLURAL_RANKS
    return next((rank for ask, rank in ranks.items() if question.asks(ask)), None)


def _widened(question: Question, kind: Subject) -> frozenset[Species]:
    """The species of a kind or, in "the kea's family", those of that taxon."""
    rank = _asked_rank(question)
    taxa = shared_taxa(kind.species)
    if rank in taxa and question.answer(rank):
        return frozenset(get_checklist().members(taxa[rank]))
    return kind.species


def _is_among(
    subject: Subject, species: frozenset[Species], kind: Subject, others: frozenset[Species]
) -> tuple[bool | None, str]:
    name = f"The {next(iter(species)).common_name}" if len(species) == 1 else f"“{subject.text.capitalize()}”"
    among = answer.describe_taxon(kind.text) if kind.match is None else f"what is called “{kind.text}”"
    among = among.replace("that are called", "one of the birds that are called")
    if among.startswith("of "):
        among = ("an" if among[3] in "aeiou" else "a") + among.removeprefix("of")
    if species <= others:
        return True, f"{name} is {among}."
    if species & others:
        return None, f"{name} is only partly {among}: {len(species & others):,} of {len(species):,} species."
    is_only_a_name = kind.match is None and not kind.text.istitle() and not group_named(words_of(kind.text))
    if is_only_a_name and {each.family for each in species} & {each.family for each in others}:
        return None, f"“{kind.text}” is no taxon. {name} is not called so, but shares a family with birds that are."
    return False, f"{name} is not {among}. Those are {_placing(others)}."


def _placing(species: Collection[Species]) -> str:
    """Such as "18 species in the family Spheniscidae, of the order Sphenisciformes"."""
    parts = []
    for rank in ("family", "order"):
        names = [name for name, _ in Counter(getattr(each, rank) for each in species).most_common()]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        parts.append(f"the {rank if len(names) == 1 else _plural(rank)} {', '.join(names[:_MOST_NAMED])}{more}")
    return f"{len(species):,} species in {parts[0]}, of {parts[1]}"


def _plural(rank: str) -> str:
    return next(plural for plural, singular in PLURAL_RANKS.items() if singular == rank)
