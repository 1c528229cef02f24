"""Sheets of birds, saved places and imported names, through the commands."""

import csv
import json

import pytest
from typer.testing import CliRunner

from covey.cli import create_app
from covey_core.errors import BadRequest, NotFound


@pytest.fixture
def covey(fleet, configure):
    """Runs a command in this process, which has the checklist loaded already."""
    configure(COVEY_URL=fleet.url)

    def run(*arguments):
        done = CliRunner().invoke(create_app(), arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    return run


@pytest.fixture
def results(covey, tmp_path):
    def of(sheet, *flags):
        (tmp_path / "in.csv").write_text(sheet)
        covey("batch", "run", "in.csv", "--engine", "direct", "-o", "out.csv", *flags)
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return of


def test_a_sheets_names_go_to_taxonomy_together_whatever_they_hold(results):
    sheet = "Common Name,Latin Name\nWren,Troglodytes troglodytes\nKea,Pica pica\nduck sp.,\nTell me a joke,\n"
    wren, conflict, duck, _ = rows = results(sheet)
    assert [row["specialist"] for row in rows] == ["taxonomy"] * 4
    assert [row["kind of match"] for row in rows] == ["scientific", "conflict", "sp", "none"]
    assert [row["matched name"] for row in rows] == ["Eurasian Wren", "", "", ""]
    assert (wren["order"], wren["eBird code"], wren["sequence"].isdecimal()) == ("Passeriformes", "winwre4", True)
    assert (conflict["candidates"], "conflict" in conflict["notes"]) == ("Kea; Eurasian Magpie", True)
    assert (duck["taxon"], duck["order"], duck["Red List category"]) == ("Anatidae", "Anseriformes", "")


def test_a_place_is_saved_from_a_file_settles_a_sheet_and_is_removed(covey, results, tmp_path):
    (tmp_path / "patch.csv").write_text("Species\nEuropean Robin\nTawny Owl\nStrix aluco\ngull sp.\n")
    saved = json.loads(covey("places", "add", "My Patch", "patch.csv", "--json").stdout)
    assert (saved["species"], [name.partition(" (")[0] for name in saved["left_out"]]) == (2, ["gull sp."])
    assert {"name": "My Patch", "size": 2} in json.loads(covey("places", "list", "--json").stdout)
    assert covey("places", "show", "my patch").stdout.splitlines() == ["Erithacus rubecula", "Strix aluco"]

    [robin] = results("Species\nRobin\n", "--place", "My Patch")
    assert (robin["matched name"], robin["kind of match"]) == ("European Robin", "local")

    covey("places", "remove", "My Patch")
    with pytest.raises(NotFound, match="no saved list called My Patch"):
        results("Species\nRobin\n", "--place", "My Patch")
    (tmp_path / "trees.csv").write_text("Species\nQuercus robur\n")
    with pytest.raises(BadRequest, match="names no species"):
        covey("places", "add", "Wood", "trees.csv")


def test_imported_languages_add_up_and_are_read_and_given(covey, fleet, tmp_path):
    (tmp_path / "names.csv").write_text("Taxon,German,fi\nUpupa epops,Wiedehopf,harjalintu\nRosa canina,Hundsrose,\n")
    imported = json.loads(covey("checklist", "import", "names.csv", "--language", "fi", "--json").stdout)
    assert imported == {"ranges": 0, "names": {"fi": 1}, "not_in_checklist": 0}
    assert json.loads(covey("checklist", "import", "names.csv", "--json").stdout)["not_in_checklist"] == 1

    def ask(text):
        return fleet.client.ask(text, specialist="taxonomy", engine="direct").result

    for name in ("harjalintu", "What family is the Wiedehopf in?"):
        data = ask(name).data
        assert (data["match"], data["matched"]["scientific_name"], data["ignored"]) == ("translated", "Upupa epops", [])
    assert "is Wiedehopf" in ask("What is Upupa epops called in German?").text
