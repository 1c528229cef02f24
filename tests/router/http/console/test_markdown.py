import pytest

from covey_router.http.console.markdown import parse


def walk(nodes):
    for node in nodes:
        yield node
        if isinstance(node, list):
            yield from walk(node[2:])


def text_of(markdown):
    return "".join(node for node in walk(parse(markdown)) if isinstance(node, str))


@pytest.mark.parametrize("text", ["5*6*7", "x**2 + y**2", "(a+b)*(c+d)*e", "2 * 3 * 4", "a_b_c", "<b>x</b>", "3*-2*4"])
def test_arithmetic_and_html_stay_as_written(text):
    assert text_of(text) == text


def test_emphasis_still_works():
    assert text_of("*Parus major* is **not** rare, 这是**重点**内容") == "Parus major is not rare, 这是重点内容"


@pytest.mark.parametrize(
    ("text", "numbers"),
    [("1. a\n   - x\n2. b\n   1. y\n3. c", [1, 2, 1, 3]), ("3. a\n7. b", [3, 7]), ("1. a\n1. b", [1, 2])],
)
def test_items_keep_their_numbers(text, numbers):
    assert [node[1]["value"] for node in walk(parse(text)) if isinstance(node, list) and "value" in node[1]] == numbers


@pytest.mark.parametrize(
    "text", [">" * 500 + " deep", "*a **b " * 3000 + "deep" + "** a*" * 3000, "x" * 300_000 + "deep"]
)
def test_nothing_of_an_extreme_text_is_lost(text):
    assert "deep" in text_of(text)
