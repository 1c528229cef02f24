import pytest

from covey_toolkit.text.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["No.", "It is on page No. 5 of the list."],
        ["Is it plan B?", "Yes."],
        ["It opened in 1890. [1, 2]", "$5 was the toll."],
        ['She said "go."', "'Why?' he asked."],
        ["Dr. J. Gould saw approx. 40 birds, e.g. Herons.[2]", "They left."],
        ["1. Open the gate.", "`close` shuts it."],
    ],
)
def test_text_is_split_where_its_sentences_end(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("piece", ["[.[a]", ". ", " ", ".)", "("])
def test_text_that_could_make_the_pattern_backtrack_is_kept_whole(piece):
    text = "It ends." + piece * 200_000
    assert split_sentences(text) == [text.rstrip()]
