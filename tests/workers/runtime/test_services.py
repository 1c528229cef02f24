"""A task parks for an outside service, and never passes for one that has asked it."""

import time
from email.utils import formatdate

import pytest

from covey_core.context import Rate
from covey_store.tasks import lifecycle
from covey_workers.runtime import services
from tests.site import article

QUESTION = "How long can a swift stay in the air?"
FACT = "A common swift can stay in the air for ten months, as a study with trackers showed some years ago."
PHOTO = {"id": 7, "license_code": "cc-by", "medium_url": "https://example.org/7.jpg"}
GREEDY = """
import covey
from covey_core.context import Rate

class Greedy(covey.Agent):
    purpose = "Wants more turns in one step than its rate has."
    def respond(self, ctx):
        return str(ctx.step("both", lambda: [ctx.pace(Rate("maps", 0.01), 1) for _ in range(2)]))
"""


@pytest.fixture
def web(site, configure):
    """SearXNG, Wikipedia and the media services, all with an answer."""
    configure(
        COVEY_ALLOWED_HOSTS="127.0.0.1",
        COVEY_RESEARCH_SERVICES="searxng",
        COVEY_RESEARCH_SEARXNG_URL=site.url,
        COVEY_RESEARCH_WIKIPEDIA_URL=site.url,
        COVEY_TAXONOMY_INATURALIST_URL=site.url,
        COVEY_TAXONOMY_GBIF_URL=site.url,
    )
    site.finds(site.serve("/swift", article("Swifts", FACT)))
    site.serve("/w/api.php", {"query": {"search": []}})
    site.serve("/v1/taxa", {"results": [{"id": 1, "name": "Anser caerulescens"}]})
    site.serve("/v1/taxa/1", {"results": [{"taxon_photos": [{"photo": PHOTO}]}]})
    site.serve("/v1/species/match", {"matchType": "NONE"})
    return site


def resume(bench, task_id):
    """Run the task as if its wait were over, and the fleet's rates had room again."""
    bench.redis.flushall()
    bench.store.write(lifecycle.wake, task_id)
    bench.drain()
    return bench.task(task_id)


def test_rows_past_a_rate_park_in_turn_and_keep_what_other_services_said(bench, web, configure, monkeypatch):
    configure(COVEY_RESEARCH_SERVICES="searxng,wikipedia")
    monkeypatch.setattr("covey_agents.specialists.research.web.wikipedia_rate", lambda _: Rate("wikipedia", 0.1))
    rows = [bench.submit("research", QUESTION, priority="batch") for _ in range(3)]
    bench.drain()
    assert bench.task(rows[0]).state == "succeeded"
    second, third = (bench.task(row).waiting_for for row in rows[1:])
    assert (second.reason, "wikipedia" in second.message) == ("rate_limit", True)
    assert (third.until - second.until).total_seconds() == pytest.approx(750, abs=5)
    for row in rows[1:]:
        assert "ten months" in resume(bench, row).result.text
    assert [len(web.asked(path)) for path in ("/search", "/w/api.php")] == [3, 3]


def test_a_media_lookup_parks_between_its_calls_and_repeats_none(bench, web, monkeypatch):
    monkeypatch.setattr("covey_agents.specialists.birds.taxonomy.media.Rate", lambda name, _: Rate(name, 0.1))
    row = bench.submit("taxonomy", "Snow Goose photos", priority="batch")
    bench.drain()
    assert bench.task(row).waiting_for.reason == "rate_limit"
    assert resume(bench, row).result.data["photos"][0]["url"] == PHOTO["medium_url"]
    assert [len(web.asked(path)) for path in ("/v1/taxa", "/v1/taxa/1")] == [1, 1]


@pytest.mark.parametrize("as_date", [False, True])
def test_a_429_parks_the_task_for_as_long_as_it_asks(bench, web, as_date):
    working = web.routes["/search"]
    web.serve("/search", "", 429, retry_after=formatdate(time.time() + 40, usegmt=True) if as_date else 40)
    task_id = bench.submit("research", QUESTION)
    bench.drain()
    wait = bench.task(task_id).waiting_for
    assert wait.reason == "cool_down"
    assert 25 < wait.until.timestamp() - time.time() <= 50
    web.routes["/search"] = working
    assert "ten months" in resume(bench, task_id).result.text


@pytest.mark.parametrize(
    ("specialist", "text", "path", "found"),
    [("research", QUESTION, "/search", "ten months"), ("taxonomy", "Snow Goose photos", "/v1/taxa/1", "7.jpg")],
)
def test_a_row_that_is_refused_for_good_fails_and_its_retry_asks_again(bench, web, specialist, text, path, found):
    working = web.routes[path]
    web.serve(path, "", 429)
    row = bench.submit(specialist, text, priority="batch")
    bench.drain()
    states = [resume(bench, row).state for _ in range(services.MAX_GUESSED_PAUSES["batch"])]
    assert states == ["waiting"] * 4 + ["failed"]
    assert bench.task(row).error.code == "rate_limited"
    web.routes[path] = working
    bench.store.write(lifecycle.retry, row)
    assert found in bench.finish(row)[0].result.text


def test_a_row_that_another_service_answered_succeeds_and_names_the_refusal(bench, web, configure):
    configure(COVEY_RESEARCH_SERVICES="searxng,wikipedia")
    web.serve("/w/api.php", "", 429, retry_after=86_400)
    result = bench.run("research", QUESTION, priority="batch")[0].result
    assert "ten months" in result.text
    assert "429" in result.data["problems"][0]


def test_a_step_that_can_never_get_all_its_turns_fails_with_the_remedy(bench, write_agent, monkeypatch):
    monkeypatch.setattr(services, "MAX_RESTARTS", 2)
    write_agent("greedy.py", GREEDY)
    task_id = bench.submit("greedy", "Go")
    bench.drain()
    assert resume(bench, task_id).state == "waiting"
    assert "ctx.step of its own" in resume(bench, task_id).error.message
