"""The 59 birds among ImageNet's 1,000 classes, and the taxa that each stands for.

They are kept by position, since the labels mislead: there are two cranes, "kite" is the bird, and several scientific
names are a century old. A class that is wider than a species has an everyday name and its genera or families.
"""

from collections.abc import Sequence

SPECIES = {
    9: "Struthio camelus",
    10: "Fringilla montifringilla",
    12: "Haemorhous mexicanus",
    14: "Passerina cyanea",
    15: "Turdus migratorius",
    22: "Haliaeetus leucocephalus",
    24: "Strix nebulosa",
    80: "Lyrurus tetrix",
    82: "Bonasa umbellus",
    87: "Psittacus erithacus",
    89: "Cacatua galerita",
    98: "Mergus serrator",
    100: "Cygnus atratus",
    127: "Ciconia ciconia",
    128: "Ciconia nigra",
    131: "Egretta caerulea",
    132: "Ardea alba",
    135: "Aramus guarauna",
    137: "Fulica americana",
    139: "Arenaria interpres",
    140: "Calidris alpina",
    141: "Tringa totanus",
    145: "Aptenodytes patagonicus",
}

GROUPS = {
    7: ("chicken", "Gallus"),
    8: ("chicken", "Gallus"),
    11: ("goldfinch", "Carduelis Spinus"),  # Its photos show American goldfinches as well as the European one.
    13: ("junco", "Junco"),
    16: ("bulbul", "Pycnonotidae"),
    17: ("jay", "Aphelocoma Cyanocitta Cyanocorax Cyanolyca Garrulus Gymnorhinus Perisoreus"),
    18: ("magpie", "Cissa Cyanopica Pica Urocissa"),
    19: ("chickadee", "Poecile"),
    20: ("dipper", "Cinclus"),
    21: ("kite", "Chelictinia Elanoides Elanus Haliastur Ictinia Milvus Rostrhamus"),
    23: ("vulture", "Aegypius Cathartidae Gypaetus Gyps Necrosyrtes Neophron Sarcogyps Torgos Trigonoceps"),
    81: ("ptarmigan", "Lagopus"),
    83: ("prairie chicken", "Tympanuchus"),
    84: ("peafowl", "Pavo"),
    85: ("quail", "Coturnix Odontophoridae"),
    86: ("partridge", "Alectoris Perdix"),
    88: ("macaw", "Anodorhynchus Ara Cyanopsitta Diopsittaca Orthopsittaca Primolius"),
    90: ("lorikeet", "Psittaculidae"),
    91: ("coucal", "Centropus"),
    92: ("bee-eater", "Meropidae"),
    93: ("hornbill", "Bucerotidae"),
    94: ("hummingbird", "Trochilidae"),
    95: ("jacamar", "Galbulidae"),
    96: ("toucan", "Ramphastidae"),
    97: ("duck", "Anatidae"),
    99: ("goose", "Anser Branta"),
    129: ("spoonbill", "Platalea"),
    130: ("flamingo", "Phoenicopteridae"),
    133: ("bittern", "Botaurus"),
    134: ("crane", "Gruidae"),
    136: ("swamphen", "Porphyrio"),
    138: ("bustard", "Otididae"),
    142: ("dowitcher", "Limnodromus"),
    143: ("oystercatcher", "Haematopus"),
    144: ("pelican", "Pelecanus"),
    146: ("albatross", "Diomedeidae"),
}


def is_imagenet(labels: Sequence[str]) -> bool:
    return len(labels) == 1000 and "ostrich" in labels[9].lower() and "albatross" in labels[146].lower()
