"""The tools' results in words, and as a task's data."""

import re
from collections import Counter
from collections.abc import Container
from typing import Any

from covey_agents.agent import ToolUse
from covey_agents.specialists.birds.checklist import Match
from covey_agents.specialists.birds.checklist.groups import GROUPS, group_named
from covey_agents.specialists.birds.checklist.species import CATEGORIES, OPEN_KINDS
from covey_agents.specialists.birds.checklist.spelling import key_of, words_of
from covey_agents.specialists.birds.taxonomy.selection import Selection, as_list, members
from covey_agents.specialists.birds.taxonomy.statuses import codes_of

Record = dict[str, Any]

_HOW_MATCHED = {
    "synonym": "“{name}” is an older name, or another country's or checklist's, for this bird.",
    "subspecies": "“{name}” is a subspecies or a form of this bird.",
    "lumped": "“{name}” is now counted as part of this species.",
    "inferred": "No checklist here has “{name}”. This bird is inferred from its epithet and its relatives.",
    "translated": "“{name}” is an imported name for this bird.",
    "code": "“{name}” is a code for this bird.",
    "typo": "No bird is spelled “{name}”. This is the nearest name.",
    "partial": "No other living bird has a name that ends in “{name}”.",
    "local": "This is the only bird on your list for {place} that “{name}” may mean.",
}
_NOT_ONE_SPECIES = {
    "none": "No bird of the checklist is called “{name}”.",
    "ambiguous": "“{name}” may mean {total} species. Name one for its details.",
    "split": "“{name}” has been split. It is now {total} species.",
    "slash": "“{name}” leaves the species open.",
    "sp": "“{name}” is not identified to a species.",
    "hybrid": "“{name}” is a hybrid, which is no species and has no Red List category.",
    "domestic": "“{name}” is a domestic form, which has no Red List category.",
    "denied": "“{name}” says only what the bird is not.",
    "conflict": "The names in “{name}” conflict: they are of different birds.",
    "near": "No bird of the checklist is called “{name}”.",
}
_LISTED_AS = {
    "hybrid": "Its parents are among",
    "domestic": "Its wild kin",
    "near": "The nearest in name, which may be another bird",
}
_PLURALS = {"order": "orders", "family": "families", "genus": "genera"}
_MOST_CANDIDATES = 12
"""More are given by their taxon, except for a name whose user may be able to pick one."""
_AT_A_PLACE = re.compile(r"\b(?:in|of|at|from|near|around|across)\s+(?:the\s+|my\s+)?$", re.IGNORECASE)


def is_certain(found: Record) -> bool:
    """Whether a look-up gave one wild species."""
    return found["total"] == 1 and found["match"] not in OPEN_KINDS


def no_match(name: str) -> Match:
    return Match(name, "near", ())


def as_data(uses: list[ToolUse]) -> dict[str, Any]:
    """Merge the tools' results into `result.data`.

    `matched` is set only for one certain species, so that a sheet never shows a guess among candidates.
    """
    results = [use.result for use in uses if isinstance(use.result, dict)]
    lookups = [result for result in results if "species" in result]
    named = [result for result in lookups if "match" in result]
    lists = [result for result in lookups if "match" not in result and ("taxa" not in result or not named)]
    shown = lists or named
    species = list({each["scientific_name"]: each for result in shown for each in result["species"]}.values())
    not_listed = max((result["total"] - len(result["species"]) for result in shown), default=0)
    data: dict[str, Any] = {"species": species, "total": len(species) + not_listed, "ignored": []}
    data["match"] = "list" if lists else named[0]["match"] if named else "none"
    if len(shown) == 1 and shown[0].get("taxa_shared"):
        data["taxon"] = _taxon(shown[0])
    if len(species) == 1 and not lists and all(map(is_certain, named)):
        data["matched"] = species[0]
        data["taxon"] = _taxon(named[0])
    elif named and not lists:
        data["name"] = named[0]["name"]
        is_broad = data["match"] in ("sp", "hybrid", "domestic") and data["total"] > _MOST_CANDIDATES
        data["candidates"] = [] if is_broad else [each["common_name"] for each in species]
    for result in shown if lists else ():
        data |= {key: result[key] for key in ("page", "pages", "by_status", "taxa", "taxa_total") if key in result}
    for result in results:
        for key in ("photos", "recordings", "problems"):
            if key in result:
                data[key] = [*data.get(key, ()), *result[key]]
    return data


def _taxon(found: Record) -> dict[str, str] | None:
    """The lowest taxon that holds whatever the name or the list may mean, with its family and its order."""
    if found.get("match") in ("near", "denied", "conflict"):
        return None
    shared = found.get("taxa_shared", {})
    rank, name = next(iter(shared.items()), ("", ""))
    if "match" in found and is_certain(found):
        rank, name = "species", found["species"][0]["scientific_name"]
    return {"rank": rank, "name": name, **shared}


def why_unanswered(data: dict[str, Any]) -> str | None:
    kind = data["match"]
    if kind in ("none", "near"):
        return "no match"
    if "matched" in data or kind not in OPEN_KINDS:
        return None
    if kind == "conflict":
        return "names in conflict"
    return f"{kind} name" if kind in ("ambiguous", "split") else "not one species"


def describe_left_out(runs: list[str], asked: str) -> str:
    """What a reader must be told first."""
    quoted = ", ".join(f"“{run[:100]}”" for run in runs[:12]) + (" and more" if len(runs) > 12 else "")
    text = f"The checklist cannot answer for {quoted}, so what follows ignores that."
    text += " It has names, relationships and the global Red List; for anything else, ask research."
    if any(_AT_A_PLACE.search(asked.partition(run)[0]) for run in runs if run[0].isalpha()):
        text += " To ask about a place, save its species list with `covey places add`."
    return text


def describe_use(use: ToolUse) -> str:
    """A tool call that a model made, in the words that the direct plan would use."""
    found, arguments = use.result, use.arguments
    if "match" in found:
        return describe_lookup(found, {"subspecies"})
    if "species" in found:
        return describe_selection(found, Selection(as_list(arguments.get("taxon")), as_list(arguments.get("status"))))
    return describe_media(arguments["name"], "photos" if "photos" in found else "recordings", found)


def caveats(lookups: list[Record]) -> list[str]:
    """What a reader must be told of how a name was matched, whoever words the answer."""
    notes = [note for found in lookups if "match" in found for note in _notes(found)]
    if any(record["iucn_source"] != "AviList" for found in lookups if "match" in found for record in found["species"]):
        notes.append("Where AviList gives no Red List category, BirdLife's is used.")
    return [" ".join(notes)] if notes else []


def _notes(found: Record) -> list[str]:
    notes = []
    if found["match"] in _HOW_MATCHED:
        notes.append(_HOW_MATCHED[found["match"]].format_map(found))
    if found["match"] in ("scientific", "inferred") and (others := found["species"][0].get("split_from_it")):
        notes.append(f"It has been split: in older records this name may also be the {' or the '.join(others[:6])}.")
    if "place" in found and found["match"] != "local":
        notes.append(f"It is {'on' if found['is_local'] else 'not on'} your list for {found['place']}.")
    return notes


def describe_lookup(found: Record, asks: Container[str]) -> str:
    if not is_certain(found):
        return _describe_candidates(found)
    [bird] = found["species"]
    genus = (
        f"the genus {bird['scientific_name'].split()[0]} and " if "genus" in asks or "classification" in asks else ""
    )
    opening = f"{_named(bird)} is in {genus}the family {bird['family']}, of the order {bird['order']}."
    lines = [f"{opening} Red List: {_status(bird)}.", *_notes(found)]
    if bird["iucn_source"] != "AviList":
        lines.append("AviList gives no category for it, so this is BirdLife's.")
    if "history" in asks and found["match"] != "scientific" and bird.get("split_from_it"):
        lines.append(f"Split from it: {', '.join(bird['split_from_it'])}.")
    if "code" in asks:
        codes = {"eBird code": bird.get("ebird_code"), "banding code": bird.get("banding_code")}
        lines += [f"Its {kind} is {code}." if code else f"It has no {kind}." for kind, code in codes.items()]
    subspecies = bird["subspecies"]
    if subspecies and "subspecies" in asks:
        names = ", ".join(f"*{each}*" for each in subspecies)
        lines.append(f"It has {len(subspecies)} subspecies: {names}.")
    elif subspecies:
        lines.append(f"It has {len(subspecies)} subspecies.")
    elif "subspecies" in asks:
        lines.append("It has no subspecies.")
    if bird["range"]:
        lines.append(f"Range: {bird['range'].rstrip('.')}.")
    elif "range" in asks:
        lines.append("No range is loaded for it: `covey checklist import FILE` adds ranges from an AviList file.")
    return " ".join(lines)


def _describe_candidates(found: Record) -> str:
    kind, species = found["match"], found["species"]
    lines = [_NOT_ONE_SPECIES[kind].format_map(found)]
    if kind in ("none", "denied"):
        return lines[0]
    shared = {rank: name for rank, name in found.get("taxa_shared", {}).items() if kind not in ("near", "conflict")}
    if shared:
        subject = "All are" if kind in ("ambiguous", "split") else "It is"
        lines.append(f"{subject} in {', '.join(f'the {rank} {name}' for rank, name in shared.items())}.")
    if "place" in found and kind in ("ambiguous", "split"):
        lines.append(f"{'These are' if found['is_local'] else 'None is'} on your list for {found['place']}.")
    if not species or (kind in ("sp", "hybrid", "domestic") and found["total"] > _MOST_CANDIDATES):
        return " ".join(lines)
    if kind in _LISTED_AS:
        lines.append(f"{_LISTED_AS[kind]}:")
    elif found["total"] > len(species):
        lines.append(f"The first {len(species)}:")
    if kind in ("hybrid", "domestic"):
        return f"{' '.join(lines)} {', '.join(map(_named, species))}."
    return _listing(" ".join(lines), species)


def describe_comparison(birds: list[Record]) -> str:
    rows = [
        f"| {b['common_name']} | *{b['scientific_name']}* | {b['family']} | {b['order']} | {_status(b)} |"
        for b in birds
    ]
    return "\n".join(["| Bird | Scientific name | Family | Order | Red List |", "|---|---|---|---|---|", *rows])


def describe_nouns(taxon: str) -> str:
    """The packaged checklist has no English names above the species, so this tells what a taxon's birds are called."""
    nouns = Counter(each.common_name.split()[-1] for each in members(taxon))
    return f"Its birds are mostly called {', '.join(_plural(noun) for noun, _ in nouns.most_common(3))}."


def describe_share(found: Record) -> str:
    return f"That is so for {found['total']:,} of {found['of']:,} species: {found['total'] / max(found['of'], 1):.1%}."


def describe_count(total: int, selection: Selection) -> str:
    """Such as "12 species of owls outside Strigidae rated Vulnerable (VU)"."""
    parts = [f"{total:,} species"]
    parts += [_describe_taxa(taxa, " and ") for taxa in (selection.taxon, *selection.within) if taxa]
    if selection.without:
        parts.append(f"other than those {_describe_taxa(selection.without, ' or ')}")
    if selection.status:
        parts.append("rated " + " or ".join(map(_describe_status, selection.status)))
    if selection.place:
        parts.append(f"on your list for {selection.place}")
    return " ".join(parts)


def describe_selection(found: Record, selection: Selection) -> str:
    subject = describe_count(found["total"], selection)
    notes = []
    if any(each["iucn_source"] != "AviList" for each in found["species"]):
        notes.append("Where AviList gives no category, BirdLife's is used and marked.")
    if any(status.lower() == "endangered" for status in selection.status):
        notes.append("Ask for “threatened” to take in Vulnerable and Critically Endangered too.")
    if found["page"] > max(found["pages"], 1):
        notes.append(f"There is no page {found['page']}; the last is page {max(found['pages'], 1)}.")
    elif found["pages"] > 1:
        notes.append(f"This is page {found['page']} of {found['pages']}; add “page 2” to the question, and so on.")
    if "taxa" in found:
        lines = [f"- {each['name']}: {each['species']:,} of {each['of']:,} species" for each in found["taxa"]]
        rank = found["by"] if found["taxa_total"] == 1 else _PLURALS[found["by"]]
        body = "\n".join([f"AviList has {subject}, in {found['taxa_total']:,} {rank}:", "", *lines])
    else:
        body = _listing(f"AviList has {subject}{':' if found['species'] else '.'}", found["species"])
    return "\n\n".join(filter(None, [body.strip(), " ".join(notes)]))


def describe_media(bird: str, kind: str, found: Record) -> str:
    label = kind.removesuffix("s").capitalize()
    lines = [
        f"- [{label} {number}]({each['url']}) by {each['author']}, {each['licence']}, from {each['source']}"
        for number, each in enumerate(found[kind], 1)
    ]
    if lines:
        return "\n".join([" ".join([f"{kind.capitalize()} of the {bird}:", *found["problems"]]), "", *lines])
    if found["problems"]:
        return " ".join([f"The search for {kind} of the {bird} could not be finished.", *found["problems"]])
    return f"No {kind} of the {bird} with an open licence were found."


def _plural(noun: str) -> str:
    if noun.endswith(("Goose", "mouse")):
        return noun.replace("Goose", "Geese").replace("mouse", "mice")
    return noun + ("es" if noun.endswith(("s", "sh", "ch", "x")) else "s")


def _listing(heading: str, species: list[Record]) -> str:
    return "\n".join(
        [heading, "", *(f"- {_named(each)}, {each['family']}: {_status(each, mark=True)}" for each in species)]
    )


def _named(bird: Record) -> str:
    return f"{bird['common_name']} (*{bird['scientific_name']}*)"


def _status(bird: Record, *, mark: bool = False) -> str:
    source = ", BirdLife" if mark and bird["iucn_source"] != "AviList" else ""
    return str(bird["status"]) if bird["iucn"] == "NE" else f"{bird['status']} ({bird['iucn'][:2]}{source})"


def _describe_taxa(taxa: list[str], joint: str) -> str:
    if len(taxa) > 3 and all(" " in taxon and taxon[0].isupper() for taxon in taxa):
        return f"among those {len(taxa)}"
    return joint.join(map(describe_taxon, taxa))


def describe_taxon(taxon: str) -> str:
    if " " in taxon and taxon == taxon.capitalize():
        return f"of *{taxon}*"
    group = None if taxon.istitle() else group_named(words_of(taxon))
    if group is None:
        return f"in {taxon}" if taxon.istitle() else f"that are called {taxon}"
    parts = GROUPS[group]
    named = f"of {taxon}" if key_of(taxon) == key_of(group) else f"among the {taxon}"
    return f"{named} ({', '.join(parts)})" if len(parts) <= 4 else named


def _describe_status(status: str) -> str:
    codes = codes_of(status)
    if not codes:
        return "both ways"
    return f"{CATEGORIES[codes[0][:2]]} ({codes[0]})" if len(codes) == 1 else f"{status.lower()} ({', '.join(codes)})"
