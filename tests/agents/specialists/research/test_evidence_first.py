"""On the model engine, a model's words stand only if they keep to what was read."""

import pytest

from covey.testing import call
from covey_store.knowledge.documents import save_document

QUESTION = "How many pairs of herons nest at Alder Fen?"


@pytest.fixture
def ask(bench, scripted):
    save_document(bench.store, "local", "fen.txt", "In 2019 the wardens counted 14 pairs of herons at Alder Fen.")
    save_document(bench.store, "local", "mill.txt", "The tide mill was built by Anna Brook.")

    def asking(text, *replies):
        scripted.script(*replies)
        return bench.run("research", text)[0].result

    return asking


@pytest.mark.parametrize("answer", ["There are 14 pairs of herons at Alder Fen [1].", "The wardens counted 14 pairs."])
def test_an_answer_from_the_quotes_is_the_models_own_and_is_cited(ask, scripted, answer):
    result = ask(QUESTION, answer)
    assert (result.engine, result.warnings) == ("model", [])
    assert "14 pairs" in result.citations[0].quote
    assert result.data["found"]
    assert scripted.count == 1


@pytest.mark.parametrize(
    "answer",
    [
        "There are 41 pairs of herons at Alder Fen [1].",
        "There are 14 pairs of herons at Alder Fen [7].",
        "There are 14 pairs [https://example.org/herons].",
        "Professor Wilkins counted 14 pairs of herons at Alder Fen [1].",
        "Pairs of herons nest at Alder Fen [1].",
        "I do not know.",
    ],
)
def test_any_other_gives_way_to_the_quotes(ask, answer):
    result = ask(QUESTION, answer)
    assert result.engine == "direct"
    assert result.text.startswith("In 2019 the wardens counted 14 pairs")
    assert "the model's was not used" in result.warnings[0]


def test_an_uncited_answer_in_the_questions_words_is_cited_if_it_is_grounded(ask):
    result = ask("Which person designed and put up the tide mill?", "The person who designed it was Anna Brook.")
    assert result.engine == "model"
    assert "Anna Brook" in result.citations[0].quote


def test_with_nothing_found_an_answer_from_memory_is_not_given(ask):
    result = ask("What is the capital of Peru?", "Lima.")
    assert not result.data["found"]
    assert result.text.startswith("That is not in your documents")


def test_the_model_may_search_again_in_other_words(ask):
    searching = call("search_documents", query="tide mill built")
    result = ask("Whose work is our old grinding place?", searching, "The tide mill was built by Anna Brook.")
    assert result.engine == "model"
    assert "Anna Brook" in result.citations[0].quote


@pytest.mark.parametrize(
    ("answer", "engine"),
    [
        ("The colony had 57 nests in 2023 [1].", "direct"),
        ("The nests are in oak trees on the north bank [1].", "direct"),
        ("The heron colony at Marlow Reach had 57 nests in 2023 and 42 nests in 2024 [1].", "direct"),
        ("The colony had fifty-seven nests in 2024 [1].", "model"),
        ("The colony had 42 nests in 2023 and 57 in 2024 [1].", "model"),
        ("The heron colony at Marlow Reach had 42 nests in 2023 and 57 nests in 2024 [1].", "model"),
    ],
)
def test_only_an_answer_that_is_tied_to_its_sources_is_kept(ask, bench, answer, engine):
    note = (
        "The heron colony at Marlow Reach had 42 nests in 2023. In 2024 the colony had 57 nests. "
        "The nests are in alder trees on the north bank."
    )
    save_document(bench.store, "local", "colony.txt", note)
    result = ask("What do my notes say about the heron colony nests?", answer)
    assert (result.engine, bool(result.warnings)) == (engine, engine == "direct")
