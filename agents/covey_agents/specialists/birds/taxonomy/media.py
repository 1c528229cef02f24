"""Photos from iNaturalist and recordings from xeno-canto, with GBIF behind both. Each comes with its credit."""

import json
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, TypedDict

from pydantic import HttpUrl

from covey_agents.specialists.birds.checklist import Species
from covey_agents.specialists.birds.checklist.spelling import key_of
from covey_agents.specialists.birds.checklist.tables import EBIRD_EDITIONS, read_entries
from covey_agents.specialists.birds.taxonomy.settings import TaxonomySettings
from covey_core.context import Rate, RunContext
from covey_core.errors import ToolError

_RATES = {"inaturalist": 60, "gbif": 300, "xeno_canto": 60}
_TIMEOUT = 6


class Medium(TypedDict):
    species: str
    url: str
    page: str
    author: str
    licence: str
    source: str


Source = Callable[[RunContext, Species], Iterator[Medium]]


def find_photos(ctx: RunContext, species: Species, limit: int) -> tuple[list[Medium], list[str]]:
    sources: dict[str, Source] = {"iNaturalist": _inaturalist, "GBIF": partial(_gbif, "StillImage")}
    return _first_found(ctx, species, limit, sources)


def find_recordings(ctx: RunContext, species: Species, limit: int) -> tuple[list[Medium], list[str]]:
    sources: dict[str, Source] = {"xeno-canto": _xeno_canto} if TaxonomySettings.load().xeno_canto_key else {}
    sources["GBIF"] = partial(_gbif, "Sound")
    return _first_found(ctx, species, limit, sources)


def _first_found(
    ctx: RunContext, species: Species, limit: int, sources: dict[str, Source]
) -> tuple[list[Medium], list[str]]:
    """The media of the first source that has any, and what went wrong with the sources before it."""
    problems: list[str] = []
    for name, source in sources.items():
        try:
            usable = (each for each in source(ctx, species) if each["url"].startswith(("http://", "https://")))
            if found := list(islice(usable, limit)):
                return found, problems
        except ToolError as error:
            problems.append(f"{name} could not be asked: {error.message}")
        except (ValueError, LookupError, TypeError, AttributeError):
            problems.append(f"{name} could not be asked: its answer was not in the expected form.")
    return [], problems


def _get(ctx: RunContext, service: str, path: str, **params: str | int) -> Any:
    settings = TaxonomySettings.load()
    site: HttpUrl = getattr(settings, f"{service}_url")
    is_configured = f"{service}_url" in settings.model_fields_set
    rate = Rate(service, math.inf if is_configured else _RATES[service])
    reply = ctx.fetch(str(site).rstrip("/") + path, params=params, timeout=_TIMEOUT, rate=rate, trusted=is_configured)
    if reply.status in (401, 403) and "key" in params:
        raise ToolError("it refused the key. Check COVEY_TAXONOMY_XENO_CANTO_KEY.")
    if reply.status != 200:
        raise ToolError(f"it answered HTTP {reply.status}.")
    return json.loads(reply.body)


@cache
def _older_names() -> dict[str, str]:
    return {key_of(entry.common_name): entry.scientific_name for entry in read_entries(EBIRD_EDITIONS[-1])}


def _names(species: Species) -> list[str]:
    """The services lag behind AviList, so a bird that has changed genus is asked for by its old name too."""
    older = _older_names().get(key_of(species.common_name), species.scientific_name)
    return list(dict.fromkeys([species.scientific_name, older]))


def _medium(species: Species, source: str, url: str, page: str, author: str | None, licence: str) -> Medium:
    url, page, licence = (f"https:{each}" if each.startswith("//") else each for each in (url, page, licence))
    return Medium(
        species=species.common_name, url=url, page=page, author=author or "not named", licence=licence, source=source
    )


def _inaturalist(ctx: RunContext, species: Species) -> Iterator[Medium]:
    for name in _names(species):
        found = _get(ctx, "inaturalist", "/v1/taxa", q=name, rank="species")["results"]
        taxon = next((each for each in found if each["name"] == name), None)
        if taxon is None:
            continue
        details = _get(ctx, "inaturalist", f"/v1/taxa/{int(taxon['id'])}")["results"][0]
        for entry in details["taxon_photos"]:
            photo = entry["photo"]
            licence = photo.get("license_code")
            if licence:  # Without one, all rights are reserved.
                page = f"https://www.inaturalist.org/photos/{photo['id']}"
                author = photo.get("attribution_name") or photo.get("attribution")
                yield _medium(species, "iNaturalist", photo["medium_url"], page, author, licence.upper())
        return


def _gbif(kind: str, ctx: RunContext, species: Species) -> Iterator[Medium]:
    for name in _names(species):
        match = _get(ctx, "gbif", "/v1/species/match", name=name, kingdom="Animalia", strict="true")
        # No match is HTTP 200 with a confidence of 100, and HIGHERRANK would give the whole genus.
        if match["matchType"] != "EXACT":
            continue
        found = _get(ctx, "gbif", "/v1/occurrence/search", taxonKey=match["usageKey"], mediaType=kind, limit=20)
        for record in found["results"]:
            # A file's licence may be stricter than its record's, so one without its own is left out.
            media = (each for each in record.get("media", ()) if each.get("type") == kind)
            file = next((each for each in media if each.get("license") and each.get("identifier")), None)
            if file:
                author = file.get("creator") or file.get("rightsHolder") or record.get("recordedBy")
                page = f"https://www.gbif.org/occurrence/{record['key']}"
                yield _medium(species, "GBIF", file["identifier"], page, author, file["license"])
        return


def _xeno_canto(ctx: RunContext, species: Species) -> Iterator[Medium]:
    key = TaxonomySettings.load().xeno_canto_key
    assert key is not None
    for name in _names(species):
        asked: dict[str, str | int] = {"query": f'sp:"{name}"', "per_page": 50, "key": key.get_secret_value()}
        recordings = _get(ctx, "xeno_canto", "/api/3/recordings", **asked)["recordings"]
        for each in sorted(recordings, key=lambda each: each.get("q") or "Z"):
            if each.get("file") and each.get("lic"):  # Recordings of hunted species are withheld.
                yield _medium(species, "xeno-canto", each["file"], each["url"], each.get("rec"), each["lic"])
