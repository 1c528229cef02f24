"""The fleet's rate limits, permits and cool-downs, with Redis there and away."""

import time
from contextlib import ExitStack
from itertools import cycle, islice

import fakeredis
import pytest

from covey_core.context import Rate
from covey_core.settings import ModelProfile
from covey_workers.models.limiter import Limiter, MustWait
from tests.servers import wait_until


@pytest.fixture
def server():
    return fakeredis.FakeServer()


@pytest.fixture
def new_limiter(server):
    """Each limiter stands for one worker."""
    return lambda lease_seconds=15: Limiter(fakeredis.FakeRedis(server=server, retry=None), lease_seconds)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("covey_workers.models.limiter._LONGEST_WAIT_IN_SLOT", 0.2)


def take_turn(limiter, profile, priority="interactive", tokens=0):
    """The seconds that a call would have slept."""
    waits = []
    with limiter.turn("m", profile, priority, tokens, waits.append):
        return sum(waits)


def refusal(limiter, profile, **options):
    with pytest.raises(MustWait) as raised:
        take_turn(limiter, profile, **options)
    return raised.value


def test_workers_share_one_timetable_on_which_interactive_calls_can_book_further_ahead(new_limiter):
    profile = ModelProfile(requests_per_minute=6)
    assert take_turn(new_limiter(), profile, "batch") == 0
    assert refusal(new_limiter(), profile, priority="batch").reason == "rate_limit"
    assert 8 < take_turn(new_limiter(), profile) < 11


def test_calls_that_are_turned_away_come_back_one_turn_apart(new_limiter):
    limiter, profile = new_limiter(), ModelProfile(requests_per_minute=1)
    take_turn(limiter, profile)
    first, second = refusal(limiter, profile), refusal(limiter, profile)
    assert 55 < second.seconds - first.seconds < 65


def test_tokens_are_paced_by_what_calls_really_used(new_limiter):
    limiter, profile = new_limiter(), ModelProfile(tokens_per_minute=6000)
    take_turn(limiter, profile, tokens=10)
    assert take_turn(limiter, profile, tokens=10) == 0
    limiter.correct_tokens("m", profile, 1500)
    assert 10 < take_turn(limiter, profile, tokens=10) < 15


def test_a_batch_leaves_a_share_of_the_concurrent_calls_free(new_limiter):
    limiter, profile = new_limiter(), ModelProfile(concurrent_calls=5)
    turns = [limiter.turn("m", profile, priority, 0, lambda _: None) for priority in ["batch"] * 4 + ["interactive"]]
    for turn in turns[:4]:
        turn.__enter__()
    assert refusal(limiter, profile, priority="batch").reason == "rate_limit"
    turns[4].__enter__()
    assert refusal(limiter, profile).reason == "rate_limit"


def test_a_permit_comes_free_when_its_call_fails(new_limiter):
    profile = ModelProfile(concurrent_calls=1)
    with pytest.raises(ValueError), new_limiter().turn("m", profile, "batch", 0, print):
        raise ValueError
    assert take_turn(new_limiter(), profile) == 0


def test_a_permit_is_renewed_while_its_call_lasts(new_limiter, server):
    limiter, redis = new_limiter(), fakeredis.FakeRedis(server=server)
    with limiter.turn("m", ModelProfile(concurrent_calls=1), "batch", 0, print):
        [(permit, expiry)] = redis.zrange("covey:calls:m", 0, -1, withscores=True)
        limiter.renew_permits()
        assert redis.zscore("covey:calls:m", permit) > expiry


def test_the_permit_of_a_dead_worker_comes_free_after_a_lease(new_limiter):
    profile = ModelProfile(concurrent_calls=1)

    def gets_a_turn():
        try:
            take_turn(new_limiter(), profile)
        except MustWait:
            return False
        return True

    with new_limiter(lease_seconds=0.1).turn("m", profile, "batch", 0, print):
        assert wait_until(gets_a_turn, 10)


def test_a_shorter_cool_down_does_not_end_a_longer_one(new_limiter):
    new_limiter().cool_down("m", 60)
    new_limiter().cool_down("m", 1)
    assert refusal(new_limiter(), ModelProfile()).seconds > 50


def test_a_cool_down_that_begins_while_a_call_waits_its_turn_stops_the_call(new_limiter):
    limiter = new_limiter()
    turn = limiter.turn("m", ModelProfile(requests_per_minute=60), "batch", 0, lambda _: limiter.cool_down("m", 60))
    with pytest.raises(MustWait) as raised:
        turn.__enter__()
    assert raised.value.reason == "cool_down"


def test_without_redis_only_a_model_with_limits_waits(new_limiter, server):
    server.connected = False
    assert take_turn(new_limiter(), ModelProfile()) == 0
    assert refusal(new_limiter(), ModelProfile(requests_per_minute=600)).reason == "rate_limit"


def test_without_redis_a_cool_down_still_holds_in_its_own_worker(new_limiter, server):
    server.connected = False
    limiter = new_limiter()
    limiter.cool_down("m", 60)
    assert refusal(limiter, ModelProfile()).reason == "cool_down"


def test_a_service_may_be_called_in_a_short_burst_and_then_each_caller_is_given_a_time(new_limiter):
    limiter, rate = new_limiter(), Rate("maps", per_minute=7.5)
    assert [limiter.service_turn(rate, 1, caller) for caller in "ab"] == [0, 0]
    waits = []
    for caller in "cdc":
        with pytest.raises(MustWait) as raised:
            limiter.service_turn(rate, 1, caller)
        waits.append(raised.value.seconds)
    assert waits == pytest.approx([4, 14, 4], abs=1)


def test_without_redis_each_call_to_a_service_waits_one_turn(new_limiter, server):
    server.connected = False
    assert new_limiter().service_turn(Rate("maps", per_minute=75), 5, "a") == 1


def calls_at_once(new_limiter, models, priority="batch", profile=None):
    """How many of eight calls, each from another worker, get their turn together."""
    with ExitStack() as stack:
        for count, model in enumerate(islice(cycle(models), 8)):
            try:
                stack.enter_context(new_limiter().turn(model, profile or ModelProfile(), priority, 0, time.sleep))
            except MustWait:
                return count
    return 8


def test_the_models_of_one_ollama_share_a_few_calls_unless_told_otherwise(new_limiter):
    assert calls_at_once(new_limiter, ["ollama:a", "ollama:b"]) == 2
    assert calls_at_once(new_limiter, ["ollama:a", "ollama:b"], "interactive") == 3
    assert calls_at_once(new_limiter, ["ollama:a"], "interactive", ModelProfile(concurrent_calls=6)) == 6


@pytest.mark.parametrize(
    ("model", "url", "expected"),
    [
        ("lm-studio:a", "http://127.0.0.1:9000/v1", 2),
        ("local:a", "http://127.0.0.1:9000/v1", 2),
        ("lab:a", "http://localhost:11434/v1", 2),
        ("lab:a", "http://127.0.0.1:9000/v1", 8),
        ("openai:a", "http://127.0.0.1:9000/v1", 8),
        ("ollama:a-cloud", "http://127.0.0.1:9000/v1", 8),
    ],
)
def test_a_local_server_is_known_by_its_name_or_port_not_by_loopback(
    new_limiter, configure, tmp_path, model, url, expected
):
    tables = [f'[endpoints.{name}]\nurl = "{url}"\n' for name in ("lm-studio", "local", "lab")]
    (tmp_path / "covey.toml").write_text("".join(tables))
    configure(OPENAI_BASE_URL=url)
    assert calls_at_once(new_limiter, [model]) == expected
