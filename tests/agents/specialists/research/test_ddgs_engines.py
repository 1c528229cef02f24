"""The real ddgs library, with its engines replaced by ones that send nothing."""

import threading

import pytest
from ddgs.engines import ENGINES
from ddgs.results import TextResult

from covey_agents.specialists.research.ddgs_engines import search_engines
from covey_core.errors import ToolError


@pytest.fixture
def engines(monkeypatch):
    """`engines(name=behaviour, ...)`, where each one answers, hangs or is blocked."""
    over = threading.Event()

    def engine(label, behaviour):
        class Engine:
            name = provider = label
            priority = 1

            def __init__(self, **_):
                pass

            def search(self, query, **_):
                if behaviour == "hangs":
                    over.wait(30)
                if behaviour != "answers":
                    raise OSError("No answer.")
                return [TextResult(title=query, href=f"https://{label}.example/", body=query)]

        return Engine

    yield lambda **given: monkeypatch.setitem(
        ENGINES, "text", {name: engine(name, does) for name, does in given.items()}
    )
    over.set()


def found(seconds):
    return [each["href"] for each in search_engines("swifts", 8, seconds)]


def test_slow_and_blocked_engines_do_not_hide_one_that_answers(engines):
    engines(wikipedia="hangs", grokipedia="hangs", slow="hangs", strict="is blocked", good="answers")
    assert found(2) == ["https://good.example/"]


def test_what_has_come_in_is_kept_when_the_time_is_up(engines):
    engines(wikipedia="answers", slow="hangs")
    assert found(0.6) == ["https://wikipedia.example/"]


@pytest.mark.parametrize(("behaviour", "said"), [("hangs", "too long"), ("is blocked", "blocked")])
def test_with_no_results_it_says_why(engines, behaviour, said):
    engines(one=behaviour, other="is blocked")
    with pytest.raises(ToolError, match=said):
        found(0.5)
