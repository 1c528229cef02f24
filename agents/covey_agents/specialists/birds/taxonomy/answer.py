"""The tools' results in words, and as a task's data."""

from typing import Any

from covey_agents.agent import ToolUse
from covey_agents.specialists.birds.checklist.groups import GROUPS, group_named
from covey_agents.specialists.birds.checklist.species import CATEGORIES
from covey_agents.specialists.birds.checklist.spelling import key_of, words_of
from covey_agents.specialists.birds.taxonomy.selection import as_list, codes_of

Record = dict[str, Any]

_HOW_MATCHED = {
    "synonym": "“{name}” is an older name, or another checklist's, for this bird.",
    "subspecies": "“{name}” is a subspecies of this bird.",
    "lumped": "“{name}” is now counted as part of this species.",
    "code": "“{name}” is a code for this bird.",
    "typo": "No bird is spelled “{name}”. This is the nearest name.",
    "partial": "This is the only bird whose name ends in “{name}”.",
}
_PLURALS = {"order": "orders", "family": "families", "genus": "genera"}


def as_data(uses: list[ToolUse]) -> dict[str, Any]:
    """Merge the tools' results into `result.data`.

    `matched` is set only for one certain species, so that a sheet never shows a guess among candidates.
    """
    results = [use.result for use in uses if isinstance(use.result, dict)]
    lookups = [result for result in results if "species" in result]
    species = list({each["scientific_name"]: each for result in lookups for each in result["species"]}.values())
    not_listed = max((result["total"] - len(result["species"]) for result in lookups), default=0)
    data: dict[str, Any] = {"species": species, "total": len(species) + not_listed}
    named = [result for result in lookups if "match" in result]
    if named:
        data["match"] = named[0]["match"]
    else:
        data["match"] = "list" if lookups else "none"
    if len(species) == 1 and named:
        data["matched"] = species[0]
    elif named:
        data["candidates"] = [each["common_name"] for each in species]
    for result in results:
        data |= {key: result[key] for key in ("page", "pages", "by_status", "taxa", "taxa_total") if key in result}
        for key in ("photos", "recordings", "problems"):
            if key in result:
                data[key] = [*data.get(key, ()), *result[key]]
    return data


def why_unanswered(data: dict[str, Any]) -> str | None:
    if data["match"] == "none":
        return "no match"
    is_open = "matched" not in data and data["match"] in ("ambiguous", "split")
    return f"{data['match']} name" if is_open else None


def describe_use(use: ToolUse) -> str:
    """A tool call that a model made, in the words that the direct plan would use."""
    found, arguments = use.result, use.arguments
    if "match" in found:
        return describe_lookup(found, {"subspecies"})
    if "species" in found:
        return describe_selection(found, as_list(arguments.get("taxon")), as_list(arguments.get("status")))
    return describe_media(arguments["name"], "photos" if "photos" in found else "recordings", found)


def caveats(lookups: list[Record]) -> list[str]:
    """What a reader must be told of how a name was matched, whoever words the answer."""
    notes = [
        _HOW_MATCHED[found["match"]].format(name=found["name"])
        for found in lookups
        if found.get("match") in _HOW_MATCHED
    ]
    if any(record["iucn_source"] != "AviList" for found in lookups if "match" in found for record in found["species"]):
        notes.append("Where AviList gives no Red List category, BirdLife's is used.")
    return [" ".join(notes)] if notes else []


def describe_lookup(found: Record, wants: set[str]) -> str:
    name, species = found["name"], found["species"]
    if found["match"] == "split":
        return _listing(f"“{name}” has been split. It is now {found['total']} species:", species)
    if found["total"] > 1:
        more = f" The first {len(species)}:" if found["total"] > len(species) else ""
        return _listing(f"“{name}” may mean {found['total']} species. Name one for its details.{more}", species)
    [bird] = species
    opening = f"{_named(bird)} is in the family {bird['family']}, of the order {bird['order']}."
    lines = [f"{opening} Red List: {_status(bird)}.", _HOW_MATCHED.get(found["match"], "").format(name=name)]
    if bird["iucn_source"] != "AviList":
        lines.append("AviList gives no category for it, so this is BirdLife's.")
    subspecies = bird["subspecies"]
    if subspecies and "subspecies" in wants:
        names = ", ".join(f"*{each}*" for each in subspecies)
        lines.append(f"It has {len(subspecies)} subspecies: {names}.")
    elif subspecies:
        lines.append(f"It has {len(subspecies)} subspecies.")
    elif "subspecies" in wants:
        lines.append("It has no subspecies.")
    if bird["range"]:
        lines.append(f"Range: {bird['range'].rstrip('.')}.")
    elif "range" in wants:
        lines.append("No range is loaded for it: `covey checklist import FILE` adds ranges from an AviList file.")
    return " ".join(filter(None, lines))


def describe_comparison(birds: list[Record]) -> str:
    rows = [
        f"| {b['common_name']} | *{b['scientific_name']}* | {b['family']} | {b['order']} | {_status(b)} |"
        for b in birds
    ]
    table = "\n".join(["| Bird | Scientific name | Family | Order | Red List |", "|---|---|---|---|---|", *rows])
    ranks = {
        "genus": {bird["scientific_name"].split()[0] for bird in birds},
        **{rank: {bird[rank] for bird in birds} for rank in ("family", "order")},
    }
    for rank, names in ranks.items():
        if len(names) == 1:
            [name] = names
            return f"{table}\n\nThey share the {rank} {name}."
    return f"{table}\n\nThey are in different orders."


def describe_selection(found: Record, taxa: list[str], statuses: list[str]) -> str:
    subject = f"{found['total']:,} species"
    if taxa:
        subject += " " + " and ".join(map(_describe_taxon, taxa))
    if statuses:
        subject += " rated " + " or ".join(map(_describe_status, statuses))
    notes = []
    if any(each["iucn_source"] != "AviList" for each in found["species"]):
        notes.append("Where AviList gives no category, BirdLife's is used and marked.")
    if any(status.lower() == "endangered" for status in statuses):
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


def _listing(heading: str, species: list[Record]) -> str:
    return "\n".join(
        [heading, "", *(f"- {_named(each)}, {each['family']}: {_status(each, mark=True)}" for each in species)]
    )


def _named(bird: Record) -> str:
    return f"{bird['common_name']} (*{bird['scientific_name']}*)"


def _status(bird: Record, *, mark: bool = False) -> str:
    source = ", BirdLife" if mark and bird["iucn_source"] != "AviList" else ""
    return str(bird["status"]) if bird["iucn"] == "NE" else f"{bird['status']} ({bird['iucn'][:2]}{source})"


def _describe_taxon(taxon: str) -> str:
    group = None if taxon.istitle() else group_named(words_of(taxon))
    if group is None:
        return f"in {taxon}" if taxon.istitle() else f"that are called {taxon}"
    parts = GROUPS[group]
    named = f"of {taxon}" if key_of(taxon) == key_of(group) else f"among the {taxon}"
    return f"{named} ({', '.join(parts)})" if len(parts) <= 4 else named


def _describe_status(status: str) -> str:
    codes = codes_of(status)
    return f"{CATEGORIES[codes[0]]} ({codes[0]})" if len(codes) == 1 else f"{status.lower()} ({', '.join(codes)})"
