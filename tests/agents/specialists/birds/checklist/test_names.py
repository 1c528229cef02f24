"""A name is read whole, and becomes one species only if all of it says so."""

import typing
from collections import Counter

import pytest

from covey_agents.specialists.birds.checklist import Kind, get_checklist
from covey_agents.specialists.birds.checklist.spelling import key_of
from covey_agents.specialists.birds.checklist.tables import read_own_table

ONE_SPECIES = [
    ("great gray owl", "english", "Great Grey Owl"),
    ("Warbler, Blackpoll", "english", "Blackpoll Warbler"),
    ("Heron, Gt Blue", "english", "Great Blue Heron"),
    ("Passer domesticus", "scientific", "House Sparrow"),
    ("Fulica atra Linnaeus, 1758", "scientific", "Eurasian Coot"),
    ("Slavonian Grebe", "synonym", "Horned Grebe"),
    ("Gray Jay", "synonym", "Canada Jay"),
    ("Larus cachinnans michahellis", "subspecies", "Yellow-legged Gull"),
    ("Dark-eyed Junco (Oregon)", "subspecies", "Dark-eyed Junco"),
    ("Herring Gull (American)", "subspecies", "American Herring Gull"),
    ("Hooded Crow", "lumped", "Carrion Crow"),
    ("Sterna caspia", "inferred", "Caspian Tern"),
    ("Carduelis chloris", "inferred", "European Greenfinch"),
    ("AMRO", "code", "American Robin"),
    ("amerob", "code", "American Robin"),
    ("OLDS", "code", "Long-tailed Duck"),
    ("Red-tailed Hwak", "typo", "Red-tailed Hawk"),
    ("Kaka", "partial", "New Zealand Kaka"),
]
NOT_ONE_SPECIES = [
    ("Black Duck", "ambiguous", {"African Black Duck", "American Black Duck", "Pacific Black Duck"}),
    ("Mallard (Mexican)", "ambiguous", {"Mallard", "Mexican Duck"}),
    ("Rufous-sided Towhee", "split", {"Eastern Towhee", "Spotted Towhee"}),
    ("RSTO", "split", {"Eastern Towhee", "Spotted Towhee"}),
    ("Common/Arctic Tern", "slash", {"Arctic Tern", "Common Tern"}),
    ("Sterna hirundo/paradisaea", "slash", {"Arctic Tern", "Common Tern"}),
    ("Mallard or Gadwall", "slash", {"Gadwall", "Mallard"}),
    ("Snow x Ross's Goose", "hybrid", {"Ross's Goose", "Snow Goose"}),
    ("Aythya fuligula × marila", "hybrid", {"Greater Scaup", "Tufted Duck"}),
    ("Bombycilla sp.", "sp", {"Bohemian Waxwing", "Cedar Waxwing", "Japanese Waxwing"}),
    ("Muscovy Duck (Domestic type)", "domestic", {"Muscovy Duck"}),
    ("Columba livia f. domestica", "domestic", {"Rock Dove"}),
    ("not a Mallard", "denied", {"Mallard"}),
    ("Mexican Blue Jay", "near", {"Blue Jay"}),
    ("Anas acuta inventus", "near", {"Northern Pintail"}),
    ("possible Merlin", "near", {"Merlin"}),
    ("Falco cf. columbarius", "near", {"Merlin"}),
    ("Mallard-like", "near", {"Mallard"}),
]
PAIRS = [
    (["Wren", "Troglodytes troglodytes"], "scientific", {"Eurasian Wren"}),
    (["Caspian Tern", "Sterna caspia"], "english", {"Caspian Tern"}),
    (["Cattle Egret", "Ardea coromanda"], "scientific", {"Eastern Cattle Egret"}),
    (["Cattle Egret", "Ardea ibis"], "split", {"Eastern Cattle Egret", "Western Cattle Egret"}),
    (["Mallard", "Anatidae"], "english", {"Mallard"}),
    (["Mallard (Domestic type)", "Anas platyrhynchos"], "domestic", {"Mallard"}),
    (["Kea", "Pica pica"], "conflict", {"Eurasian Magpie", "Kea"}),
]


def outcome(match):
    return match.kind, {each.common_name for each in match.species}


@pytest.mark.parametrize(("name", "kind", "bird"), ONE_SPECIES)
def test_a_name_of_one_species_says_how_it_matched(name, kind, bird):
    match = get_checklist().read(name)
    assert outcome(match) == (kind, {bird})
    assert match.is_certain


@pytest.mark.parametrize(("name", "kind", "candidates"), NOT_ONE_SPECIES)
def test_any_other_has_only_candidates(name, kind, candidates):
    match = get_checklist().read(name)
    assert outcome(match) == (kind, candidates)
    assert not match.is_certain


@pytest.mark.parametrize(("names", "kind", "birds"), PAIRS)
def test_the_names_of_one_record_are_read_together_in_either_order(names, kind, birds):
    assert outcome(get_checklist().read_together(names)) == (kind, birds)
    assert outcome(get_checklist().read_together(names[::-1])) == (kind, birds)


def test_the_tables_above_have_every_kind_that_needs_no_saved_data():
    kinds = {kind for _, kind, _ in [*ONE_SPECIES, *NOT_ONE_SPECIES, *PAIRS]}
    assert set(typing.get_args(Kind)) - kinds == {"local", "translated"}


@pytest.mark.parametrize(
    ("names", "unread"), [(["male Mallard"], ("male",)), (["2 Mallard"], ("2",)), (["Mallard", "n/a"], ("n/a",))]
)
def test_words_that_had_no_part_in_a_match_are_given_back(names, unread):
    match = get_checklist().read_together(names)
    assert (*outcome(match), match.unread) == ("english", {"Mallard"}, unread)


@pytest.mark.parametrize("name", ["Quercus robur", "Prunella vulgaris", "Red Fox", "Total", "list the penguins", ""])
def test_what_is_no_birds_name_becomes_no_bird(name):
    match = get_checklist().read(name)
    assert match is None or not match.is_certain


@pytest.mark.parametrize("name", ["Corn Crake", "Corncrake", "Many-banded Aracari"])
def test_a_name_is_found_whole_in_a_sentence(name):
    [match] = get_checklist().mentions_in(f"How many races has the {name}?", ())
    assert (match.text, match.is_certain) == (name, True)


def test_a_retired_genus_is_out_of_use_and_leads_to_current_genera():
    members, rows = get_checklist().members, read_own_table("retired_genera")
    assert len({row["genus"] for row in rows}) == len(rows)
    for row in rows:
        successors = [members(genus) for genus in row["now"].split(";")]
        assert not members(row["genus"]), row
        assert all(successors), row


def test_a_regional_name_is_no_current_name_and_leads_to_its_species():
    checklist, rows = get_checklist(), read_own_table("regional_names")
    current = {key_of(each.common_name) for each in checklist.species}
    assert [name for name, count in Counter(key_of(row["name"]) for row in rows).items() if count > 1] == []
    assert [row["name"] for row in rows if key_of(row["name"]) in current] == []
    for row in rows:
        listed, match = set(row["species"].split(";")), checklist.read(row["name"])
        assert row["kind"] in (("synonym",) if len(listed) == 1 else ("split", "ambiguous")), row
        assert listed <= {each.scientific_name for each in match.species}, row
        assert not (match.is_certain and len(listed) > 1), row


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["Ringed Seal"], None),
        (["Chlidonias hybrida (Pallas, 1811)"], "scientific"),
        (["Scaup, Greater/Lesser"], "slash"),
        (["Dunlin (?)"], "near"),
        (["prob. Dunlin", "Calidris alpina"], "near"),
        (["Dunlin", "Tringa sp."], "conflict"),
    ],
)
def test_a_rhyme_a_query_or_a_doubt_in_one_cell_makes_no_sure_bird(cells, kind):
    match = get_checklist().read_together(cells)
    assert (match and match.kind) == kind
