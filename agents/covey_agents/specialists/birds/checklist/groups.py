"""Everyday groups of birds. They cannot be read off names: the Meadowlark is no lark, and the Smew is a duck."""

from collections.abc import Sequence

from covey_agents.specialists.birds.checklist.spelling import key_of, singular_keys

_RAPTORS = "Accipitriformes Cathartiformes Falconiformes Strigiformes"
_SHOREBIRDS = """Pluvianellidae Chionidae Burhinidae Pluvianidae Ibidorhynchidae Recurvirostridae Haematopodidae
    Charadriidae Pedionomidae Thinocoridae Rostratulidae Jacanidae Scolopacidae Dromadidae Glareolidae"""

# Each group's name in the singular, and the orders, families and genera that it holds.
_TAXA = {
    "albatross": "Diomedeidae",
    "alcid": "Alcidae",
    "auk": "Alcidae",
    "bee-eater": "Meropidae",
    "bird of paradise": "Paradisaeidae",
    "bird of prey": _RAPTORS,
    "bowerbird": "Ptilonorhynchidae",
    "bulbul": "Pycnonotidae",
    "bustard": "Otididae",
    "cockatoo": "Cacatuidae",
    "cormorant": "Phalacrocoracidae",
    "corvid": "Corvidae",
    "crane": "Gruidae",
    "cuckoo": "Cuculidae",
    "diver": "Gaviidae",
    "dove": "Columbidae",
    "falcon": "Falconidae",
    "finch": "Fringillidae",
    "flamingo": "Phoenicopteridae",
    "gamebird": "Galliformes",
    "grebe": "Podicipedidae",
    "gull": """Larus Chroicocephalus Leucophaeus Ichthyaetus Rissa Xema Pagophila Rhodostethia Hydrocoloeus Creagrus
        Saundersilarus""",
    "heron": "Ardeidae",
    "honeyeater": "Meliphagidae",
    "hornbill": "Bucerotidae",
    "hummingbird": "Trochilidae",
    "hummer": "Trochilidae",
    "icterid": "Icteridae",
    "kingfisher": "Alcedinidae",
    "kiwi": "Apterygidae",
    "landfowl": "Galliformes",
    "lark": "Alaudidae",
    "loon": "Gaviidae",
    "manakin": "Pipridae",
    "megapode": "Megapodiidae",
    "new world sparrow": "Passerellidae",
    "new world vulture": "Cathartidae",
    "new world warbler": "Parulidae",
    "nightjar": "Caprimulgidae",
    "nuthatch": "Sittidae",
    "old world flycatcher": "Muscicapidae",
    "old world sparrow": "Passeridae",
    "owl": "Strigiformes",
    "parrot": "Psittaciformes",
    "passerine": "Passeriformes",
    "pelican": "Pelecanidae",
    "penguin": "Spheniscidae",
    "perching bird": "Passeriformes",
    "pigeon": "Columbidae",
    "pitta": "Pittidae",
    "rail": "Rallidae",
    "raptor": _RAPTORS,
    "ratite": "Struthioniformes Rheiformes Casuariiformes Apterygiformes",
    "sandpiper": "Scolopacidae",
    "seabird": """Sphenisciformes Procellariiformes Phaethontiformes Fregatidae Sulidae Phalacrocoracidae Pelecanidae
        Stercorariidae Alcidae Laridae""",
    "shorebird": _SHOREBIRDS,
    "shrike": "Laniidae",
    "skua": "Stercorariidae",
    "songbird": "Passeriformes",
    "starling": "Sturnidae",
    "stork": "Ciconiidae",
    "sunbird": "Nectariniidae",
    "swallow": "Hirundinidae",
    "swift": "Apodidae",
    "tanager": "Thraupidae",
    "thrush": "Turdidae",
    "tinamou": "Tinamidae",
    "tit": "Paridae",
    "toucan": "Ramphastidae",
    "trogon": "Trogonidae",
    "tubenose": "Procellariiformes",
    "tyrant flycatcher": "Tyrannidae",
    "vulture": "Cathartidae Gypaetus Gypohierax Neophron Sarcogyps Trigonoceps Aegypius Torgos Necrosyrtes Gyps",
    "wader": _SHOREBIRDS,
    "waterfowl": "Anseriformes",
    "wildfowl": "Anatidae",
    "woodpecker": "Picidae",
    "wren": "Troglodytidae",
    "duck": """Dendrocygna Thalassornis Biziura Nettapus Heteronetta Nomonyx Oxyura Stictonetta Malacorhynchus Clangula
        Polysticta Somateria Camptorhynchus Histrionicus Melanitta Bucephala Mergellus Lophodytes Mergus Merganetta
        Callonetta Salvadorina Cairina Aix Sarkidiornis Radjah Tadorna Hymenolaimus Chenonetta Pteronetta Marmaronetta
        Asarcornis Rhodonessa Netta Aythya Lophonetta Speculanas Amazonetta Tachyeres Sibirionetta Spatula Mareca
        Anas""",
}
GROUPS = {name: tuple(taxa.split()) for name, taxa in _TAXA.items()}
_BY_KEY = {key_of(name): name for name in GROUPS}


def group_named(words: Sequence[str]) -> str | None:
    """The group that these folded words name, in the singular or the plural."""
    return next((_BY_KEY[key] for key in singular_keys(words) if key in _BY_KEY), None)
