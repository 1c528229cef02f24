import json

import pytest

PHOTO = {"id": 7, "license_code": "cc-by", "attribution_name": "an author", "medium_url": "https://example.org/7.jpg"}
SOUND = {"type": "Sound", "identifier": "https://example.org/a.mp3", "license": "CC0", "creator": "a recordist"}


@pytest.fixture
def ask(run_task, site, configure):
    configure(**{f"COVEY_TAXONOMY_{name}_URL": site.url for name in ("GBIF", "INATURALIST", "XENO_CANTO")})
    site.serve("/v1/species/match", {"matchType": "EXACT", "usageKey": 1})
    site.serve("/v1/occurrence/search", {"results": [{"key": 5, "media": [SOUND, {**SOUND, "license": None}]}]})
    return lambda text: run_task("taxonomy", text)


def test_photos_and_recordings_come_with_author_and_licence(ask, site):
    site.serve(
        "/v1/taxa", {"results": [{"id": 1, "name": "Cardinalis sinuatus"}, {"id": 2, "name": "Cardinalis cardinalis"}]}
    )
    site.serve(
        "/v1/taxa/2", {"results": [{"taxon_photos": [{"photo": {**PHOTO, "license_code": None}}, {"photo": PHOTO}]}]}
    )
    result = ask("Tell me about Northern Cardinals - show me images and audio")[0].result
    credits = [(each["author"], each["licence"]) for each in result.data["photos"] + result.data["recordings"]]
    assert credits == [("an author", "CC-BY"), ("a recordist", "CC0")]
    assert "an author, CC-BY" in result.text


def test_any_two_species_get_recordings(ask):
    assert (
        len(
            {
                each["species"]
                for each in ask("Get me bird call samples for any two species")[0].result.data["recordings"]
            }
        )
        == 2
    )


def test_a_service_that_is_down_is_not_reported_as_nothing_found(ask, site):
    site.serve("/v1/species/match", "<html>", status=503)
    result = ask("Find me audio recordings for Snow Goose")[0].result
    assert "could not be finished" in result.text
    assert "HTTP 503" in result.warnings[0]
    assert result.data["total"] == 1


@pytest.mark.parametrize("kind", ["NONE", "HIGHERRANK"])
def test_only_an_exact_match_is_believed(ask, site, kind):
    site.serve("/v1/species/match", {"matchType": kind, "confidence": 100, "usageKey": 1})
    assert "No recordings" in ask("Snow Goose calls")[0].result.text


def test_a_refused_key_falls_back_on_gbif_and_stays_out_of_the_trace(ask, site, configure):
    configure(COVEY_TAXONOMY_XENO_CANTO_KEY="hush-hush")
    site.serve("/api/3/recordings", {"error": "client_error"}, status=401)
    task, events = ask("Snow Goose calls")
    assert task.result.data["recordings"][0]["source"] == "GBIF"
    assert "refused the key" in task.result.text
    assert "hush" not in task.model_dump_json() + "".join(event.model_dump_json() for event in events)


def test_recorded_answers_are_understood(ask, site, configure, shared_data):
    def recorded(name):
        return json.loads((shared_data / "api-responses" / name).read_bytes())

    configure(COVEY_TAXONOMY_XENO_CANTO_KEY="key")
    site.serve("/api/3/recordings", recorded("xeno-canto/v3-recordings.json"))
    site.serve("/v1/taxa", recorded("inaturalist/get_taxa.json"))
    site.serve("/v1/species/match", recorded("gbif/v1-match-1.json"))
    site.serve("/v1/occurrence/search", recorded("gbif/occurrence-media-trimmed.json"))
    data = ask("Lazuli Bunting photos and songs")[0].result.data
    assert [each[0]["source"] for each in (data["recordings"], data["photos"])] == ["xeno-canto", "GBIF"]
    site.serve("/v1/taxa", {"results": [{"id": 3, "name": "Passerina amoena"}]})
    site.serve("/v1/taxa/3", recorded("inaturalist/get_taxa_by_id.json"))
    assert ask("Lazuli Bunting photos")[0].result.data["photos"][0]["licence"] == "CC-BY-NC"
