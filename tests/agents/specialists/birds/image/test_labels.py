import pytest

from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.image import imagenet
from covey_agents.specialists.birds.image.labels import map_labels, taught_taxon
from covey_agents.specialists.birds.image.odd_labels import ODD_LABELS


@pytest.mark.parametrize(
    ("label", "rank", "scientific_name", "family"),
    [
        ("SNOW GOOSE", "species", "Anser caerulescens", "Anatidae"),
        ("001.Black_footed_Albatross", "species", "Phoebastria nigripes", "Diomedeidae"),
        ("Wood Duck (Breeding male)", "species", "Aix sponsa", "Anatidae"),
        ("tomtit of England, Parus major", "species", "Parus major", "Paridae"),
        ("VERMILION FLYCATHER", "species", "Pyrocephalus rubinus", "Tyrannidae"),
        ("MALLARD DUCK", "species", "Anas platyrhynchos", "Anatidae"),
        ("BARN OWL", "genus", "Tyto", "Tytonidae"),
        ("ALBATROSS", "family", None, "Diomedeidae"),
        ("Corvidae", "family", None, "Corvidae"),
        ("ROBIN", "order", None, None),
        ("BUSH TURKEY", "species", "Alectura lathami", "Megapodiidae"),
        ("SWAMP TURKEY", None, None, None),
        ("SNOW", None, None, None),
    ],
)
def test_a_label_gets_the_rank_that_it_deserves(label, rank, scientific_name, family):
    candidate = map_labels([label, "Kea", "Emu"])[0].as_candidate(1, frozenset())
    assert (candidate["rank"], candidate["scientific_name"], candidate["family"]) == (rank, scientific_name, family)
    assert (candidate["iucn"] is not None) == (rank == "species")


def test_a_model_of_mostly_other_things_keeps_only_its_birds():
    assert list(map_labels(["fox", "Blue Jay", "badger", "empty"])) == [1]


def test_the_default_classifiers_odd_labels_are_all_on_the_checklist():
    assert [taxon for taxa in ODD_LABELS.values() for taxon in taxa if not get_checklist().members(taxon)] == []
    taxa = map_labels(["LILAC ROLLER", "TOUCHAN", "PEACOCK"]).values()
    assert [(each.label, each.rank) for each in taxa] == [
        ("Lilac-breasted Roller", "species"),
        ("Ramphastidae", "family"),
        ("Pavo", "genus"),
    ]


@pytest.mark.parametrize(
    ("name", "label", "rank"),
    [
        ("012.Blue_Jay", "Blue Jay", "species"),
        ("turdus merula", "Common Blackbird", "species"),
        ("Mallard female", "Mallard", "species"),
        ("Arctic Tren", "Arctic Tern", "species"),
        ("AMRO", "American Robin", "species"),
        ("larus", "Larus", "genus"),
        ("Goldfinch", "Goldfinch", "family"),
        ("Mallard x Gadwall", "Mallard x Gadwall", None),
        ("not Blue Jay", "not Blue Jay", None),
        ("Blue Jay feathers", "Blue Jay feathers", None),
        ("squirrel", "squirrel", None),
    ],
)
def test_a_taught_name_is_a_species_only_if_all_of_it_says_so(name, label, rank):
    taxon = taught_taxon(name)
    assert (taxon.label, taxon.rank) == (label, rank)
    assert taught_taxon(taxon.label) == taxon


def test_every_imagenet_bird_is_on_the_checklist():
    taxa = [*imagenet.SPECIES.values(), *(taxon for _, taxa in imagenet.GROUPS.values() for taxon in taxa.split())]
    assert [taxon for taxon in taxa if not get_checklist().members(taxon)] == []
    assert sorted([*imagenet.SPECIES, *imagenet.GROUPS]) == [*range(7, 25), *range(80, 101), *range(127, 147)]
