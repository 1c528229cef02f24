"""The `[taxonomy]` settings."""

from typing import ClassVar

from pydantic import HttpUrl, SecretStr

from covey_core.settings import Section


class TaxonomySettings(Section):
    table: ClassVar[str] = "taxonomy"

    xeno_canto_key: SecretStr | None = None
    xeno_canto_url: HttpUrl = HttpUrl("https://xeno-canto.org")
    gbif_url: HttpUrl = HttpUrl("https://api.gbif.org")
    inaturalist_url: HttpUrl = HttpUrl("https://api.inaturalist.org")
