import pytest

from covey_agents.specialists.birds.checklist.imported import read_import, translated
from covey_core.errors import BadRequest
from covey_core.storable import to_json

TABLE = "Taxon,German name,Notes,fi\nPica pica,Elster,common,harakka\nSterna caspia,Raubseeschwalbe,,NA\n"
GERMAN = {"Pica pica": "Elster", "Sterna caspia": "Raubseeschwalbe"}


@pytest.fixture
def read(tmp_path):
    def reading(text, *languages):
        (tmp_path / "names.csv").write_text(text)
        return read_import(tmp_path / "names.csv", languages=languages)

    return reading


def test_columns_are_taken_by_their_language_or_as_named(read):
    assert read(TABLE).translations == {"german name": GERMAN}
    assert read(TABLE, "FI").translations == {"fi": {"Pica pica": "harakka"}}


@pytest.mark.parametrize(
    ("text", "languages", "message"),
    [
        (TABLE, ["Welsh"], "no column Welsh. It has: german name, notes, fi"),
        ("Taxon,a,b\nPica pica,1,2\n", [], "--language HEADING"),
        ("English,German\nMagpie,Elster\n", [], "no column of scientific names"),
        ("Taxon,German\n", [], "no column of scientific names|no rows|empty"),
    ],
)
def test_a_file_that_gives_nothing_says_why(read, text, languages, message):
    with pytest.raises(BadRequest, match=message):
        read(text, *languages)


def test_imported_names_are_known_and_displace_none_of_the_checklists():
    checklist, _ = translated(to_json({"german": GERMAN | {"Corvus corax": "Kea"}}).encode())
    found = {name: checklist.read(name) for name in ("elster", "Raubseeschwalbe", "Kea")}
    assert [(match.kind, match.species[0].common_name) for match in found.values()] == [
        ("translated", "Eurasian Magpie"),
        ("translated", "Caspian Tern"),
        ("english", "Kea"),
    ]
