"""Questions on the owner's documents: what they answer, what they do not, and where the answer stands."""

import pytest

from covey_store.knowledge.documents import save_document
from covey_toolkit.text.extraction import extract
from tests.site import pdf

FILES = {
    "notes/moor.md": b"# Corrie Moor\n\nThe total yearly rent of Corrie Moor is 900 pounds. It has 11 pairs of Curlew.",
    "notes/lake.txt": b"Lake Orrin covers 40 hectares. The lake was drained because its dam leaked.",
    "notes/traps.csv": b"Year,Mink caught\n2021,8\n2022,3\n",
    "notes/plan.pdf": pdf("The hide will be painted green.", "The boardwalk will be rebuilt in oak."),
    "old/plan.txt": b"The boardwalk will be rebuilt in larch.",
    "old/wood.txt": b"Hagg Wood has a rookery.",
}


@pytest.fixture
def ask(bench):
    for name, data in FILES.items():
        found = extract(data, name)
        save_document(bench.store, "local", name, found.text, title=found.title, pages=found.pages)
    return lambda text, **options: bench.run("research", text, **options)[0]


@pytest.fixture(params=["words alone", pytest.param("with the reader", marks=pytest.mark.full)])
def either_way(request, configure):
    if request.param == "with the reader":
        configure(COVEY_RESEARCH_READER_MODEL=None)


@pytest.mark.full
def test_the_reader_refuses_a_near_miss_that_has_nearly_all_the_words(ask, configure):
    question = "Who repaired the dam of Lake Orrin after it leaked?"
    assert ask(question).result.data["found"]
    configure(COVEY_RESEARCH_READER_MODEL=None)
    data = ask(question).result.data
    assert (data["found"], data["nearest"]["file"]) == (False, "notes/lake.txt")


def test_what_the_documents_say_is_quoted_with_nothing_called_ignored(ask, either_way):
    expected = {
        "What is the total yearly rent of Corrie Moor?": "900 pounds",
        "How many pairs of Curlew are there?": "11 pairs",
        "How big is Lake Orrin?": "40 hectares",
        "Why was the lake drained?": "dam leaked",
        "How many mink were caught in 2022?": "Year: 2022; Mink caught: 3",
        "Summarise lake.txt": "40 hectares",
        "What does wood.txt say?": "rookery",
    }
    results = {question: ask(question).result for question in expected}
    assert [question for question, each in results.items() if not each.data["found"] or each.data["ignored"]] == []
    assert [question for question, each in results.items() if expected[question] not in each.text] == []


def test_a_passage_that_is_only_on_the_subject_is_no_answer(ask, either_way):
    questions = [
        "Who owns Corrie Moor?",
        "What is the total yearly rent of Langley Moor?",
        "What is the total yearly rainfall of Corrie Moor?",
        "How many pairs of Lapwing are there?",
        "How many mink were caught in 2019?",
        "How big is Hagg Wood?",
        "Where is Hagg Wood?",
        "How old is Lake Orrin?",
    ]
    results = {question: ask(question).result for question in questions}
    assert [question for question, each in results.items() if each.data["found"] or each.citations] == []
    assert {each.unanswered for each in results.values()} == {"nothing found"}


def test_the_nearest_passage_is_offered_only_as_that(ask):
    result = ask("According to my notes, who owns Corrie Moor?").result
    assert result.text.startswith("That is not in your documents")
    assert "The nearest passage, which may not answer it, is in Corrie Moor, moor.md" in result.text
    assert result.data["nearest"]["file"] == "notes/moor.md"
    assert "nearest" not in ask("Who composed the Goldberg Variations?").result.data


def test_words_that_the_quotes_have_nothing_on_are_named(ask):
    result = ask("Why will the hide be painted green?").result
    assert result.data["ignored"] == ["why"]
    assert result.text.endswith("What is quoted has nothing on “why”.")


@pytest.mark.parametrize(
    ("text", "document", "sources"),
    [
        ("What will the boardwalk be rebuilt in?", None, {"plan.pdf, page 2", "plan.txt"}),
        ("What will the boardwalk be rebuilt in?", "plan.pdf", {"plan.pdf, page 2"}),
        ("What will the boardwalk be rebuilt in?", "old/plan", {"plan.txt"}),
        ("What will the boardwalk be rebuilt in?", "moor.md", set()),
        ("According to PLAN.TXT, what will the boardwalk be rebuilt in?", None, {"plan.txt"}),
    ],
)
def test_a_citation_has_its_file_and_page_and_a_question_can_keep_to_one_file(ask, text, document, sources):
    result = ask(text, context={"document": document} if document else None).result
    assert {each.source for each in result.citations} == sources


def test_a_file_that_was_never_added_is_an_error_and_not_a_search_of_the_others(ask):
    error = ask("In plans.pdf, what will the boardwalk be rebuilt in?").error
    assert error.code == "unknown_document"
    assert "Did you mean plan.pdf?" in error.message


def test_another_owners_file_cannot_be_named(ask):
    assert ask("Summarise it", context={"document": "plan.pdf"}, owner="other").error.code == "unknown_document"


def test_auto_asks_the_model_only_if_the_quotes_leave_something_out(ask, scripted):
    scripted.script(lambda _: "I cannot tell.")
    calls = []
    whole, partial = "How big is Lake Orrin?", "Why will the hide be painted green?"
    for question in (whole, partial, "Who owns Corrie Moor?", "Summarise lake.txt"):
        assert ask(question, engine="auto").result.engine == "direct"
        calls.append(scripted.count)
    assert calls == [0, 1, 2, 3]


def test_a_tables_answer_is_the_one_row_that_has_all_that_is_asked(ask, bench, either_way):
    rows = b"Pond,Year,Newt,Adults\nTop,2020,Smooth,14\nLow,2021,Smooth,6\nLow,2020,Crested,9\nTop,2020,Crested,\n"
    save_document(bench.store, "local", "newts.csv", extract(rows, "newts.csv").text)
    assert ask("How many Smooth newt adults were in Top pond in 2020?").result.text.endswith("Adults: 14 [1]")
    assert "Crested" not in ask("How many Smooth newt adults were in Top pond in 2020?").result.text
    for pond, newt in [("Low", "Smooth"), ("Top", "Crested")]:
        assert not ask(f"How many {newt} newt adults were in {pond} pond in 2020?").result.data["found"]
