import csv
import json
import subprocess
import sys

import pytest

from covey.testing import call
from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.checklist.groups import GROUPS
from covey_agents.specialists.birds.checklist.imported import read_import
from covey_agents.specialists.birds.taxonomy.selection import select
from covey_store.knowledge import attachments


def names(result):
    return [each["common_name"] for each in result.data["species"]]


@pytest.mark.parametrize(
    ("text", "bird", "kind"),
    [
        ("what's the status of the GREAT GRAY OWL?", "Great Grey Owl", "english"),
        ("I saw two snow geese", "Snow Goose", "english"),
        ("coopers hawk", "Cooper's Hawk", "english"),
        ("ruppells vulture", "Rüppell's Vulture", "english"),
        ("Is the black capped chickadee rare?", "Black-capped Chickadee", "english"),
        ("Tell me about Accipiter cooperii", "Cooper's Hawk", "synonym"),
        ("Kea (Nestor notabilis)", "Kea", "english"),
        ("the nothern cardinal please", "Northern Cardinal", "typo"),
        ("what is AMRO", "American Robin", "code"),
        ("SHOW ME THE SNOW GOOSE", "Snow Goose", "english"),
    ],
)
def test_a_bird_is_found_however_it_is_written(ask, text, bird, kind):
    result = ask(text)
    assert (names(result), result.data["match"], result.engine) == ([bird], kind, "direct")


@pytest.mark.parametrize(
    ("name", "successor"),
    [
        ("Barn Owl", "American Barn Owl"),
        ("Yellow Warbler", "American Yellow Warbler"),
        ("Herring Gull", "American Herring Gull"),
        ("Whimbrel", "Hudsonian Whimbrel"),
        ("Cattle Egret", "Eastern Cattle Egret"),
        ("Northern Goshawk", "American Goshawk"),
    ],
)
def test_a_split_name_lists_its_successors_and_picks_none(ask, name, successor):
    result = ask(name)
    assert successor in names(result)
    assert "has been split" in result.text
    assert "matched" not in result.data


def test_an_ambiguous_name_lists_candidates_and_an_unknown_one_is_not_guessed(ask):
    assert ask("robin").data["total"] > 50
    assert {"American Robin", "European Robin"} <= set(names(ask("robin"))[:3])
    for text in ("Is the Rainbow Snorkle endangered?", "show me a list", "How many species of dragon are there?"):
        assert ask(text).data["total"] == 0
    assert "Did you mean Corvidae?" in ask("List the Corvidea").text


@pytest.mark.parametrize("denial", ["are not", "aren't", "are other than"])
def test_a_denied_category_lists_the_others(ask, denial):
    found = ask(f"Which birds in Gruidae {denial} least concern?")
    assert set(names(found)) == {each.common_name for each in get_checklist().members("Gruidae") if each.iucn != "LC"}


def test_a_group_is_counted_in_the_singular_too_and_the_largest_taxon_comes_first(ask):
    assert ask("How many species of penguin are there?").data["match"] == "list"
    assert ask("Which order has the most species?").data["taxa"][0]["name"] == "Passeriformes"
    assert ask("What's the biggest bird family?").data["taxa"][0]["name"] == "Tyrannidae"


def test_it_says_what_the_checklist_cannot_tell(ask):
    assert "ask research" in ask("What do ospreys eat?").text
    assert "no page 9" in ask("flamingos, page 9").text


def test_lists_combine_taxa_groups_and_categories_in_pages(ask):
    owls = [each for each in get_checklist().members("Strigiformes") if each.iucn[:2] in ("VU", "EN", "CR")]
    assert ask("How many owls are threatened?").data["total"] == len(owls)
    assert {"CR", "CR (PE)"} == {each["iucn"] for each in ask("critically endangered owls").data["species"]}
    first, second = ask("Show me species with endangered status"), ask("endangered species, page 2")
    assert first.data["total"] == second.data["total"] > 300
    assert not set(names(first)) & set(names(second))
    assert ask("What birds are in the Cardinalidae family?").data["total"] == 52
    assert ask("Show me endangered bird families").data["taxa"][0]["name"].endswith("idae")
    assert all("Eagle" in name for name in names(ask("Which eagles are vulnerable?")))


def test_a_category_from_birdlife_or_from_nobody_is_named_as_such(ask):
    assert "this is BirdLife's" in ask("Western Barn Owl").text
    assert "not evaluated" in ask("Vega Gull").text


def test_it_gives_subspecies_and_compares(ask):
    assert "Anser caerulescens atlanticus" in ask("subspecies of the Snow Goose").text
    assert "share the family Strigopidae" in ask("Compare the kea and the kakapo").text


def test_a_follow_up_takes_its_subject_from_the_thread_and_only_the_owners(ask):
    ask("Tell me about the kakapo", thread_id="t")
    assert names(ask("is it endangered?", thread_id="t")) == ["Kakapo"]
    assert names(ask("is it endangered?", thread_id="t", owner="other")) == []
    ask("List the penguins", thread_id="t")
    assert {each["family"] for each in ask("which of them are vulnerable?", thread_id="t").data["species"]} == {
        "Spheniscidae"
    }


def test_without_evidence_first_a_models_data_come_from_its_tools_and_not_its_prose(ask, scripted, write_agent):
    write_agent("taxonomy", code="builtin:taxonomy", tools=["get_bird_info"])
    scripted.script(call("get_bird_info", name="Kea"), "The kea is a duck.", "It is a duck.")
    assert ask("What is a kea?").data["species"][0]["family"] == "Strigopidae"
    unchecked = ask("What is a kea?")
    assert unchecked.data["total"] == 0
    assert "does not vouch" in unchecked.warnings[0]


def test_an_imported_file_adds_ranges_and_joins_those_of_subspecies(ask, bench, tmp_path):
    rows = [
        "Scientific_name;Range",
        "Nestor notabilis;South Island",
        "Anser caerulescens;",
        "Anser caerulescens a;east",
    ]
    (tmp_path / "list.csv").write_text("\n".join([*rows, "Anser caerulescens b;west"]))
    assert "covey checklist import" in ask("Where does the kea live?").text
    data = attachments.attachment_of(json.dumps(read_import(tmp_path / "list.csv").ranges).encode(), "application/json")
    bench.store.write(attachments.set_dataset, "local", "avilist", data)
    assert "Range: east; west." in ask("Where does the Snow Goose live?").text


def test_the_checklist_needs_no_pandas():
    code = "import sys; from covey_agents.specialists.birds.checklist import get_checklist"
    code += "; assert len(get_checklist().species) == 11131"
    code += "; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_group_names_real_taxa():
    assert [taxon for taxa in GROUPS.values() for taxon in taxa if not get_checklist().members(taxon)] == []
    ducks = {each.common_name for each in select(["ducks"], [])}
    assert {"Smew", "Mallard"} <= ducks
    assert "Snow Goose" not in ducks


def test_groups_agree_with_avilists_own_family_names(shared_data):
    with (shared_data / "avilist/avilist-2025.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["Taxon_rank"] == "species"]
    for group in ("owls", "hummingbirds", "penguins", "woodpeckers", "kingfishers", "albatrosses", "herons", "grebes"):
        theirs = {
            row["Scientific_name"]
            for row in rows
            if group in row["Family_English_name"].lower().replace(",", "").split()
        }
        assert {each.scientific_name for each in select([group], [])} == theirs, group
    for group, word in (
        ("raptors", "eagles"),
        ("raptors", "falcons"),
        ("waterfowl", "ducks"),
        ("shorebirds", "sandpipers"),
    ):
        theirs = {row["Scientific_name"] for row in rows if word in row["Family_English_name"].lower()}
        assert theirs
        assert theirs <= {each.scientific_name for each in select([group], [])}
    assert len(read_import(shared_data / "avilist/avilist-2025.csv").ranges) == 11_131
