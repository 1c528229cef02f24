"""Photos from iNaturalist and recordings from xeno-canto, with GBIF behind both. Each comes with its credit."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, TypedDict, TypeVar
from urllib.parse import urlsplit

from pydantic import HttpUrl

from covey_agents.specialists.birds.checklist import Species
from covey_agents.specialists.birds.checklist.spelling import key_of
from covey_agents.specialists.birds.checklist.tables import EBIRD_EDITIONS, read_entries
from covey_agents.specialists.birds.taxonomy.settings import TaxonomySettings
from covey_core.context import Rate, RunContext
from covey_core.errors import TaskFailure, ToolError

T = TypeVar("T")

_RATES = {"inaturalist": 60, "gbif": 300, "xeno_canto": 60}
_DOWNLOADS_A_MINUTE = 240
_TIMEOUT = 6
_OPEN_LICENCE = re.compile(r"creativecommons\.org/|^(?:cc[-_ ]?(?:by|0)|pd$|public domain)", re.IGNORECASE)
_INATURALIST_ORIGINAL = re.compile(r"^(https://inaturalist[\w.-]+/photos/\d+/)original\.")


class Medium(TypedDict):
    species: str
    url: str
    page: str
    author: str
    licence: str
    source: str


Source = Callable[[RunContext, Species], Iterable[Medium]]


def find_photos(ctx: RunContext, species: Species, limit: int) -> tuple[list[Medium], list[str]]:
    sources: dict[str, Source] = {"iNaturalist": _inaturalist, "GBIF": partial(_gbif, "StillImage")}
    return _first_found(ctx, species, limit, sources)


def find_recordings(ctx: RunContext, species: Species, limit: int) -> tuple[list[Medium], list[str]]:
    sources: dict[str, Source] = {"xeno-canto": _xeno_canto} if TaxonomySettings.load().xeno_canto_key else {}
    sources["GBIF"] = partial(_gbif, "Sound")
    return _first_found(ctx, species, limit, sources)


def reference_photos(ctx: RunContext, species: Species, limit: int, problems: list[str]) -> Iterator[Medium]:
    """Up to `limit` openly licensed photos from each service, asked as they are needed. It adds to `problems`."""
    of_living_birds = partial(_gbif, "StillImage", basisOfRecord="HUMAN_OBSERVATION", limit=limit)
    seen = set()
    sources: dict[str, Source] = {"iNaturalist": _inaturalist, "GBIF": of_living_birds}
    for name, source in sources.items():
        try:
            found = list(islice(source(ctx, species), limit))
        except (ToolError, TaskFailure) as error:
            problems.append(f"{name} could not be asked: {error.message}")
            continue
        for medium in found:
            # GBIF lists iNaturalist's photos too, at their full size.
            url = _INATURALIST_ORIGINAL.sub(r"\1medium.", medium["url"])
            if url not in seen and url.startswith(("http://", "https://")) and _OPEN_LICENCE.search(medium["licence"]):
                seen.add(url)
                yield medium | {"url": url}


def is_configured_host(url: str) -> bool:
    """Whether the address is on a host that the operator has named as one of the services."""
    settings = TaxonomySettings.load()
    sites = (str(getattr(settings, key)) for key in settings.model_fields_set if key.endswith("_url"))
    return urlsplit(url)[:2] in {urlsplit(site)[:2] for site in sites}


def download_rate(url: str) -> Rate:
    return Rate(f"photos of {urlsplit(url).hostname}", _DOWNLOADS_A_MINUTE)


def _first_found(
    ctx: RunContext, species: Species, limit: int, sources: dict[str, Source]
) -> tuple[list[Medium], list[str]]:
    """The media of the first source that has any, and what went wrong with the sources before it.

    With none, it fails if a source that a batch waited for never let it ask.
    """
    problems: list[str] = []
    refusals: list[str] = []
    for name, source in sources.items():
        try:
            usable = (each for each in source(ctx, species) if each["url"].startswith(("http://", "https://")))
            if found := list(islice(usable, limit)):
                return found, problems + refusals
        except ToolError as error:
            problems.append(f"{name} could not be asked: {error.message}")
        except TaskFailure as refusal:
            refusals.append(refusal.message)
    if refusals:
        raise TaskFailure(" ".join(refusals), code="rate_limited")
    return [], problems


def _ask(ctx: RunContext, service: str, path: str, read: Callable[[Any], T], /, **params: str | int) -> T:
    """What `read` takes from one answer. It is a step, so that it is kept while the task is parked for the next."""

    def get_and_read() -> T:
        try:
            return read(_get(ctx, service, path, params))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ToolError("its answer was not in the expected form.") from None

    return ctx.step(f"ask {service}", get_and_read, input=path)


def _get(ctx: RunContext, service: str, path: str, params: dict[str, str | int]) -> Any:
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


def _inaturalist(ctx: RunContext, species: Species) -> list[Medium]:
    def taxon_id(name: str, answer: Any) -> int | None:
        return next((int(each["id"]) for each in answer["results"] if each["name"] == name), None)

    def photos(answer: Any) -> list[Medium]:
        found = []
        for entry in answer["results"][0]["taxon_photos"]:
            photo = entry["photo"]
            licence = photo.get("license_code")
            if licence:  # Without one, all rights are reserved.
                page = f"https://www.inaturalist.org/photos/{photo['id']}"
                author = photo.get("attribution_name") or photo.get("attribution")
                found.append(_medium(species, "iNaturalist", photo["medium_url"], page, author, licence.upper()))
        return found

    for name in _names(species):
        taxon = _ask(ctx, "inaturalist", "/v1/taxa", partial(taxon_id, name), q=name, rank="species")
        if taxon is not None:
            return _ask(ctx, "inaturalist", f"/v1/taxa/{taxon}", photos)
    return []


def _gbif(kind: str, ctx: RunContext, species: Species, **narrowing: str | int) -> list[Medium]:
    def taxon_key(match: Any) -> int | None:
        # No match is HTTP 200 with a confidence of 100, and HIGHERRANK would give the whole genus.
        return match["usageKey"] if match["matchType"] == "EXACT" else None

    def files(answer: Any) -> list[Medium]:
        found = []
        for record in answer["results"]:
            # A file's licence may be stricter than its record's, so one without its own is left out.
            media = (each for each in record.get("media", ()) if each.get("type") == kind)
            file = next((each for each in media if each.get("license") and each.get("identifier")), None)
            if file:
                author = file.get("creator") or file.get("rightsHolder") or record.get("recordedBy")
                page = f"https://www.gbif.org/occurrence/{record['key']}"
                found.append(_medium(species, "GBIF", file["identifier"], page, author, file["license"]))
        return found

    for name in _names(species):
        taxon = _ask(ctx, "gbif", "/v1/species/match", taxon_key, name=name, kingdom="Animalia", strict="true")
        if taxon is not None:
            asked: dict[str, str | int] = {"taxonKey": taxon, "mediaType": kind, "limit": 20, **narrowing}
            return _ask(ctx, "gbif", "/v1/occurrence/search", files, **asked)
    return []


def _xeno_canto(ctx: RunContext, species: Species) -> Iterator[Medium]:
    def recordings(answer: Any) -> list[Medium]:
        return [
            _medium(species, "xeno-canto", each["file"], each["url"], each.get("rec"), each["lic"])
            for each in sorted(answer["recordings"], key=lambda each: each.get("q") or "Z")
            if each.get("file") and each.get("lic")  # Recordings of hunted species are withheld.
        ]

    key = TaxonomySettings.load().xeno_canto_key
    assert key is not None
    for name in _names(species):
        asked: dict[str, str | int] = {"query": f'sp:"{name}"', "per_page": 50, "key": key.get_secret_value()}
        yield from _ask(ctx, "xeno_canto", "/api/3/recordings", recordings, **asked)
