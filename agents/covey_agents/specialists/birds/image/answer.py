"""The classifier's findings in words, and as a task's data."""

from collections import defaultdict
from typing import Any

from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.image.classifier import TEACH
from covey_core.blocks import AnyBlock, Chart, Series
from covey_core.tasks import Result

Finding = dict[str, Any]
"""A classifying tool's result, or `{photo, error}` for a photo that could not be read."""

_LOCAL_SPECIES_SHOWN = 5
_MOST_CHARTS = 20


def as_result(findings: list[Finding], text: str) -> Result:
    """The first photo that could be read gives the data's own fields, and `photos` holds every one."""
    photos = [{key: value for key, value in finding.items() if key != "warnings"} for finding in findings]
    warnings = [warning for finding in findings for warning in finding.get("warnings", [])]
    first = next(photo for photo in photos if "error" not in photo)
    subject = None
    if first["match"] in ("likely", "resembles"):
        subject = first["candidates"][0]["label"]
    return Result(
        text=text,
        data={**first, "photos": photos},
        warnings=list(dict.fromkeys(warnings)),
        subject=subject,
        unanswered={"likely": None, "resembles": "only a resemblance"}.get(first["match"], first["match"]),
    )


def candidate_charts(findings: list[Finding]) -> list[AnyBlock]:
    """A bar chart of the candidates of each photo that has several."""
    charts: list[AnyBlock] = []
    for number, finding in enumerate(findings[:_MOST_CHARTS], 1):
        candidates = finding.get("candidates", [])
        if len(candidates) > 1:
            title = "Confidence" if len(findings) == 1 else f"Confidence, photo {number}"
            series = Series(values=[round(100 * each["confidence"]) for each in candidates])
            labels = [each["label"] for each in candidates]
            charts.append(Chart(title=title, labels=labels, series=[series], unit="%", text=""))
    return charts


def describe(findings: list[Finding]) -> str:
    if len(findings) == 1:
        return _describe_photo(findings[0])
    return "\n\n".join(f"Photo {number}: {_describe_photo(finding)}" for number, finding in enumerate(findings, 1))


def describe_classifier(findings: list[Finding]) -> str:
    """Who named the photos, and how many species each knows."""
    numbers: dict[str, list[str]] = defaultdict(list)
    for number, finding in enumerate(findings, 1):
        if "error" not in finding:
            numbers[_describe_source(finding)].append(str(number))
    if len(numbers) == 1:
        return next(iter(numbers))
    return "\n\n".join(f"Photo {', '.join(each)}: {source}" for source, each in numbers.items())


def _describe_source(finding: Finding) -> str:
    if finding.get("source") == "learned":
        return f"Classified by the photos that Covey has learned, which show {_known(finding)}."
    text = (
        f"Classified by {finding['classifier']}, which knows {_known(finding)}. "
        "A bird that it does not know is given the name of one that it does."
    )
    if learned := finding.get("learned"):
        text += f" The photos that Covey has learned, which show {_known(learned)}, gave no sure answer."
    return f"{text} {TEACH}" if finding.get("is_general") else text


def _known(finding: Finding) -> str:
    species, wider = finding["species_known"], finding["bird_classes"] - finding["species_known"]
    classes = "class" if wider == 1 else "classes"
    return f"{species:,} species" + (f" and {wider:,} other {classes} of bird" if wider else "")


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
        first = _describe_candidate(candidates[0], is_named=finding["match"] == "likely")
        lines.append(f"{opening} {_article(candidates[0])} {first}.")
        if candidates[1:]:
            lines.append("Other candidates:\n" + "\n".join(f"- {_describe_candidate(c)}" for c in candidates[1:]))
    else:
        lines.append("The classifier is unsure. There seems to be a bird, but no candidate fits it.")
    if not_local := finding.get("not_local"):
        lines.append(f"Its first choice is not on your list of local species: {_describe_candidate(not_local)}.")
    if learned := finding.get("learned"):
        nearest = learned.get("not_local") or next(iter(learned["candidates"]), None)
        guess = f"; the nearest is {nearest['label']}, at {nearest['confidence']:.0%}" if nearest else ""
        guess += ", which is not on your list of local species" if "not_local" in learned else ""
        lines.append(f"That it is none of the learned birds: {learned['none_of_these']:.0%}{guess}.")
    return "\n\n".join(lines)


def _article(candidate: dict[str, Any]) -> str:
    if candidate["rank"] == "species":
        return "the"
    if candidate["rank"] and candidate["label"] in (candidate["scientific_name"], candidate["family"]):
        return f"a bird of the {candidate['rank']}"
    return "an" if candidate["label"][0].lower() in "aeiou" else "a"


def _describe_candidate(candidate: dict[str, Any], *, is_named: bool = False) -> str:
    rank, scientific = candidate["rank"], candidate["scientific_name"]
    facts = [f"{candidate['confidence']:.0%} confidence"]
    if candidate["family"]:
        facts.append(f"family {candidate['family']}")
    if rank == "species" and is_named:
        facts.append(f"Red List: {get_checklist().members(scientific)[0].status}")
    elif rank != "species":
        facts.append("species not determined" if rank else "a name that the checklist lacks")
    if 0 < len(candidate.get("local_species", ())) <= _LOCAL_SPECIES_SHOWN:
        facts.append(f"locally {' or '.join(candidate['local_species'])}")
    name = (
        f"{candidate['label']} ({scientific})" if scientific not in (None, candidate["label"]) else candidate["label"]
    )
    return f"{name}: {', '.join(facts)}"
