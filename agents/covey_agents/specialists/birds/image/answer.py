"""The classifier's findings in words, and as a task's data."""

from typing import Any

from covey_agents.specialists.birds.checklist import get_checklist
from covey_core.tasks import Result

Finding = dict[str, Any]
"""A classifying tool's result, or `{photo, error}` for a photo that could not be read."""

_LOCAL_SPECIES_SHOWN = 5


def as_result(findings: list[Finding], text: str) -> Result:
    """The first photo that could be read gives the data's own fields, and `photos` holds every one."""
    photos = [{key: value for key, value in finding.items() if key != "warnings"} for finding in findings]
    warnings = [warning for finding in findings for warning in finding.get("warnings", [])]
    first = next(photo for photo in photos if "error" not in photo)
    subject = None
    if first["is_bird"] and first["candidates"]:
        subject = first["candidates"][0]["label"]
    return Result(
        text=text,
        data={**first, "photos": photos},
        warnings=list(dict.fromkeys(warnings)),
        subject=subject,
        unanswered=first["match"] if first["match"] in ("unsure", "no bird") else None,
    )


def describe(findings: list[Finding]) -> str:
    if len(findings) == 1:
        return _describe_photo(findings[0])
    return "\n\n".join(f"Photo {number}: {_describe_photo(finding)}" for number, finding in enumerate(findings, 1))


def describe_classifier(findings: list[Finding]) -> str:
    finding = next(finding for finding in findings if "error" not in finding)
    species, wider = finding["species_known"], finding["bird_classes"] - finding["species_known"]
    classes = "class" if wider == 1 else "classes"
    known = f"{species:,} species" + (f" and {wider:,} other {classes} of bird" if wider else "")
    return (
        f"Classified by {finding['classifier']}, which knows {known}. "
        "A bird that it does not know is given the name of one that it does."
    )


def _describe_photo(finding: Finding) -> str:
    if "error" in finding:
        return f"Not identified. {finding['error']['message']}"
    if not finding["is_bird"]:
        return f"No bird was found in this photo. The classifier's nearest label is “{finding['looks_like']}”."
    lines = []
    if candidates := finding["candidates"]:
        opening = {
            "likely": "This is most likely",
            "resembles": "This bird resembles",
            "unsure": "The classifier is unsure. This bird most resembles",
        }[finding["match"]]
        lines.append(f"{opening} {_article(candidates[0])} {_describe_candidate(candidates[0])}.")
        if candidates[1:]:
            lines.append("Other candidates:\n" + "\n".join(f"- {_describe_candidate(c)}" for c in candidates[1:]))
    else:
        lines.append("The classifier is unsure. There seems to be a bird, but no candidate fits it.")
    if not_local := finding.get("not_local"):
        lines.append(f"Its first choice is not on your list of local species: {_describe_candidate(not_local)}.")
    return "\n\n".join(lines)


def _article(candidate: dict[str, Any]) -> str:
    if candidate["rank"] == "species":
        return "the"
    return "an" if candidate["label"][0].lower() in "aeiou" else "a"


def _describe_candidate(candidate: dict[str, Any]) -> str:
    rank, scientific = candidate["rank"], candidate["scientific_name"]
    facts = [f"{candidate['confidence']:.0%} confidence"]
    if candidate["family"]:
        facts.append(f"family {candidate['family']}")
    if rank == "species":
        facts.append(f"Red List: {get_checklist().members(scientific)[0].status}")
    else:
        facts.append("species not determined" if rank else "a name that the checklist lacks")
    if 0 < len(candidate.get("local_species", ())) <= _LOCAL_SPECIES_SHOWN:
        facts.append(f"locally {' or '.join(candidate['local_species'])}")
    name = f"{candidate['label']} ({scientific})" if scientific else candidate["label"]
    return f"{name}: {', '.join(facts)}"
