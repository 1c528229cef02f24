import pytest

from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.image import imagenet
from covey_agents.specialists.birds.image.labels import map_labels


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


def test_every_imagenet_bird_is_on_the_checklist():
    taxa = [*imagenet.SPECIES.values(), *(taxon for _, taxa in imagenet.GROUPS.values() for taxon in taxa.split())]
    assert [taxon for taxon in taxa if not get_checklist().members(taxon)] == []
    assert sorted([*imagenet.SPECIES, *imagenet.GROUPS]) == [*range(7, 25), *range(80, 101), *range(127, 147)]
