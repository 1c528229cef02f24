import pkgutil
import subprocess
import sys
from typing import get_args

import pytest
from pydantic import ValidationError

from covey.batching.sources import open_source
from covey_agents.definition import Definition
from covey_agents.extensions import load_exporter, load_vocabulary, subject_headings
from covey_agents.specialists import registry
from covey_agents.specialists.flashcards.decks import DeckFormat
from covey_core.errors import NotFound
from covey_toolkit.tabular import BadFile, BatchLimits, ReadOptions, read_rows


def define(**fields):
    return Definition(name="one", description="One.", system_prompt="Answer.", **fields)


def test_reading_agent_files_and_routing_rules_imports_no_specialist():
    code = (
        "import sys, covey_agents.definition, covey_router.routing.rules\n"
        "print(*(name for name in sys.modules if name.startswith('covey_agents.specialists.')))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["covey_agents.specialists.registry"]


@pytest.mark.parametrize(("old_path", "name"), registry.RELEASED_PATHS.items())
def test_a_released_module_path_still_finds_its_class(old_path, name):
    assert define(code=old_path).code == name
    assert isinstance(pkgutil.resolve_name(registry.CLASSES[name]), type)


def test_a_released_vocabulary_and_role_are_accepted():
    definition = define(role="card_maker", rules={"vocabulary": "birds"})
    assert definition.role == "card_maker"
    assert load_vocabulary(definition.rules.vocabulary).is_name("Snow Goose")


@pytest.mark.parametrize(
    ("fields", "expected"), [({"role": "cardmaker"}, "'card_maker'"), ({"rules": {"vocabulary": "brids"}}, "'birds'")]
)
def test_a_misspelt_vocabulary_or_role_is_refused_with_the_choices(fields, expected):
    with pytest.raises(ValidationError, match=f"should be.*{expected}"):
        define(**fields)


@pytest.mark.parametrize("heading", ["Species", "common_name", "LATIN NAME", "Birds"])
def test_a_column_of_a_vocabularys_names_holds_the_requests(tmp_path, heading):
    sheet = tmp_path / "seen.csv"
    sheet.write_text(f"Seen in May\nSite;{heading}\nLake;Kea\n")
    with read_rows(sheet, subjects=subject_headings()) as rows:
        assert [row.text for row in rows] == ["Kea"]


def test_only_the_callers_subjects_are_known_to_the_reader(tmp_path):
    sheet = tmp_path / "seen.csv"
    sheet.write_text("City,Species\nLima,Kea\n")
    with read_rows(sheet, subjects=["city"]) as rows:
        assert [row.text for row in rows] == ["Lima"]
    with pytest.raises(BadFile, match="No column is called"), read_rows(sheet):
        pass


def test_the_command_line_accepts_a_species_sheet_without_a_roster(tmp_path):
    sheet = tmp_path / "seen.csv"
    sheet.write_text("Site,Species\nLake,Kea\n")
    with open_source(sheet, ReadOptions(), BatchLimits()) as source:
        assert source.file == sheet


def test_the_registry_lists_the_formats_in_which_decks_are_written():
    assert registry.EXPORTS["deck"].formats == get_args(DeckFormat)


def test_an_export_makes_a_named_file_from_a_results_data():
    file = load_exporter("deck")({"cards": [{"front": "Capital of Peru?", "back": "Lima"}]}, "csv")
    assert file.name == "cards.csv"
    assert b"Lima" in file.content


def test_a_result_with_nothing_to_export_is_not_found():
    with pytest.raises(NotFound, match="no cards"):
        load_exporter("deck")({"species": []}, "csv")
