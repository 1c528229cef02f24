"""From a file's bytes to passages, and from a passage to what is shown."""

import io
import json

import pypdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey_agents.specialists.research.excerpts import excerpt
from covey_agents.specialists.research.question import parse_question
from covey_core.errors import BadRequest
from covey_toolkit.text.extraction import extract
from covey_toolkit.text.passages import blocks, sentences, split_passages
from tests.site import article, pdf

NOTE = "# Café survey\n\nThe café’s owner counted twelve swifts — more than in any other summer – above the façade.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    found = extract(NOTE.replace("\n", newline).encode(encoding), "note.md")
    assert (found.title, found.text) == ("Café survey", NOTE.strip())


def test_a_saved_log_loses_its_colour_codes():
    assert extract(b"\x1b[1;32mTwelve swifts\x1b[0m", "log.txt").text == "Twelve swifts"


def test_html_loses_its_boilerplate_whatever_the_file_is_called():
    found = extract(
        article("Swifts", *[f"Swifts sleep on the wing, said report {n}." * 4 for n in range(3)]).encode(), "x"
    )
    assert found.title == "Swifts"
    assert "sleep on the wing" in found.text
    assert "Subscribe" not in found.text


def test_saved_pages_in_old_encodings_keep_their_text(shared_data):
    folder = shared_data / "html-pages" / "snippets"
    pages = json.loads((folder / "expected.json").read_text())
    texts = {
        name: " ".join(extract((folder / name).read_bytes(), name).text.replace("*", "").split()) for name in pages
    }
    kept = [wanted in texts[name] for name, page in pages.items() for wanted in page["with"]]
    assert sum(kept) >= 0.85 * len(kept)


def locked_pdf():
    writer, out = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("Hidden"))), io.BytesIO()
    writer.encrypt("sesame", algorithm="RC4-128")
    writer.write(out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("empty.txt", b" \n", "no readable text"),
        ("slides.pptx", b"PK\x03\x04\x14\x00\x00\x00" + bytes(range(256)), "not text, Markdown, HTML, PDF"),
        ("cut.pdf", pdf("Swifts")[:60], "not a readable PDF"),
        ("scan.pdf", pdf(""), "OCR"),
        ("locked.pdf", locked_pdf(), "password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_text_is_refused_with_the_cause(name, data, said):
    with pytest.raises(BadRequest, match=f"{name}.*{said}"):
        extract(data, name)


def test_sentences_do_not_end_at_initials_or_abbreviations():
    text = "Dr. J. R. Gould saw approx. 40 birds, e.g. Herons.[2] They left in 1850. Why?"
    found = [text[start:end] for start, end in sentences(text, blocks(text)[0])]
    assert found == ["Dr. J. R. Gould saw approx. 40 birds, e.g. Herons.[2]", "They left in 1850.", "Why?"]


def test_each_part_of_a_long_table_keeps_its_heading_and_header():
    rows = [f"| plot {n} | {n * 3} pairs |" for n in range(200)]
    parts = split_passages("## Counts\n\n| plot | pairs |\n|---|---|\n" + "\n".join(rows))
    assert len(parts) > 1
    assert [row for part in parts for row in part.splitlines()[4:]] == rows
    assert all(part.startswith("## Counts\n\n| plot | pairs |\n") for part in parts)


LINES = [
    "",
    "# Head",
    "- an item",
    "| a | b |",
    "|---|---|",
    "```",
    "> said",
    "Two words. " * 150,
    "x" * 3000,
    "---",
    "    in",
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=12).map("\n".join), st.integers(1, 3))
def test_passages_are_bounded_and_every_quote_is_in_the_text(text, size):
    for passage in split_passages(text):
        assert len(passage) < 10_000
        assert excerpt("", passage, size).quote in text


def test_a_table_row_is_shown_with_its_column_names():
    table = (
        "| setting | meaning |\n|---|---|\n| `PORT` | where it listens |\n| `LEASE` | how long a worker keeps a task |"
    )
    found = excerpt("how long does a worker keep a task", table, 3)
    assert found.text == "`LEASE` — how long a worker keeps a task"
    assert found.quote == "| `LEASE` | how long a worker keeps a task |"


def test_code_is_shown_whole_with_the_sentence_that_leads_to_it():
    passage = "Cats purr. To [install](setup.md) it, run\nthis:\n\n```sh\n# once\nmake all[1]\n```"
    assert excerpt("how to install", passage, 1).text == "To install it, run this:\n\n```sh\n# once\nmake all[1]\n```"


@pytest.mark.parametrize(
    ("text", "topic", "links", "private"),
    [
        ("Please look up the Suez Canal", "the Suez Canal", [], False),
        ("What do my notes say about swifts?", "swifts?", [], True),
        ("Search my files and the web for swifts", "swifts", [], False),
        ("Summarise (https://a.test/Swift_(bird)).", "", ["https://a.test/Swift_(bird)"], False),
        ("Research", "Research", [], False),
    ],
)
def test_a_request_is_parted_into_its_topic_and_where_to_look(text, topic, links, private):
    found = parse_question(text)
    assert (found.topic, found.links, found.private) == (topic, links, private)


def test_a_quote_does_not_run_on_into_a_paragraph_about_something_else():
    passage = "The ferry leaves at nine. It takes an hour.\n\nThe museum is closed on Mondays."
    assert excerpt("when does the ferry leave", passage, 3).quote == "The ferry leaves at nine. It takes an hour."


@pytest.mark.parametrize("closing", ["", "</div>" * 300])
def test_html_that_nests_too_deep_to_be_read_whole_is_refused(closing):
    page = "<html><body>" + "".join(f"<div>Note {number} of the survey." for number in range(300)) + closing
    with pytest.raises(BadRequest, match="nests its tags"):
        extract(page.encode(), "notes.html")
