"""Where the research specialist searches, and how long it waits."""

from typing import ClassVar

from pydantic import Field, HttpUrl, field_validator

from covey_core.settings import CommaList, Section

WIKIPEDIA = "https://en.wikipedia.org/"
SERVICES = ["searxng", "ddgs", "wikipedia"]


class ResearchSettings(Section):
    table: ClassVar[str] = "research"

    services: CommaList = SERVICES
    searxng_url: HttpUrl | None = None
    wikipedia_url: HttpUrl = HttpUrl(WIKIPEDIA)
    search_seconds: float = Field(3.5, gt=0, le=25)
    read_seconds: float = Field(4, gt=0, le=25)
    reader_model: str = "deepset/tinyroberta-squad2"
    """Or `none`."""

    @field_validator("services")
    @classmethod
    def _are_known(cls, services: list[str]) -> list[str]:
        if unknown := set(services) - {*SERVICES, "none"}:
            raise ValueError(f"{', '.join(sorted(unknown))} is not one of {', '.join(SERVICES)} or none")
        return [service for service in services if service != "none"]
