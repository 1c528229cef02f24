import pytest

from covey_agents.specialists.research.citations import check_citations
from covey_agents.specialists.research.evidence import Evidence

SWIFTS, TERNS = "https://a.test/Swift_(bird)", "file:///notes/terns.md"
READ = [
    Evidence(SWIFTS, "Swifts", "Swifts sleep on the wing. Report them at https://count.test/form.", 1, True),
    Evidence(TERNS, "Tern notes", "Arctic terns migrate from pole to pole.", 1, True),
]


def check(text):
    text, citations, removed = check_citations(text, "birds", READ)
    assert all(any(each.quote in read.text and each.url == read.url for read in READ) for each in citations)
    return text, [each.url for each in citations], removed


@pytest.mark.parametrize(
    "written",
    [
        f"Terns migrate [{TERNS}]. Swifts sleep aloft [{SWIFTS}].",
        f"Terns migrate ({TERNS}). Swifts sleep aloft {SWIFTS}.",
        f"Terns [migrate]({TERNS}). Swifts sleep aloft [7]({SWIFTS}#sleep).",
        "Terns migrate [2]. Swifts sleep aloft [1].",
        f"Terns migrate [1]. Swifts sleep aloft [2].\n\n[1] {TERNS}\n[2] Swifts: {SWIFTS}",
        f"Terns migrate [1]. Swifts sleep aloft [2].\n\n**Sources:**\n1. Tern notes\n2. [Swifts]({SWIFTS})",
    ],
)
def test_citations_are_renumbered_however_the_model_wrote_them(written):
    assert check(written) == ("Terns migrate [1]. Swifts sleep aloft [2].", [TERNS, SWIFTS], [])


@pytest.mark.parametrize(
    "written",
    [
        "Owls talk [https://made.test/up].",
        "Owls talk [9].",
        "Owls talk [1].\n\nSources:\n[1] Journal of Owls, 2019",
        "Owls talk [1].\n\n[1]: https://made.test/up",
    ],
)
def test_a_source_that_was_not_read_is_removed_and_flagged(written):
    text, cited, removed = check(written)
    assert (text, cited, len(removed)) == ("Owls talk.", [], 1)


def test_a_quotation_must_be_in_a_source():
    assert check('They "sleep on the wing" [1].')[1:] == ([SWIFTS], [])
    _, cited, removed = check('They "sleep under the sea" [1].')
    assert cited == []
    assert "quotation marks" in removed[0]


def test_code_and_an_address_that_a_source_names_are_left_alone():
    written = "Use `swifts[9]` or https://count.test/form [1].\n```\ncurl http://x.test/[3]\n```"
    assert check(written) == (written, [SWIFTS], [])


def test_an_image_is_removed():
    assert check("Swifts sleep [1]. ![x](https://made.test/a.png?d=notes)")[0] == "Swifts sleep [1]."


def test_an_uncited_paragraph_is_credited_only_if_it_keeps_to_a_source():
    assert check("Arctic terns migrate.\n\nOwls talk.")[:2] == ("Arctic terns migrate. [1]\n\nOwls talk.", [TERNS])
