"""Words that exclude each other, though an encoder finds them as alike as synonyms."""

from functools import cache

from covey_toolkit.text.stemming import stem

# Semicolons part the groups. Slashes join words that agree.
_GROUPS = """
    large/larger/largest/big/bigger/biggest small/smaller/smallest/tiny; high/higher/highest low/lower/lowest;
    long/longer/longest/tall/taller/tallest short/shorter/shortest; fast/faster/fastest slow/slower/slowest;
    heavy/heavier/heaviest lighter/lightest; old/older/oldest young/younger/youngest/newer/newest;
    hot/hotter/hottest/warm/warmer/warmest cold/colder/coldest/cool/cooler; wet/wetter/wettest dry/drier/driest;
    increase/rise/rose/risen/grow/grew/grown/raise/gain/climb/expand
    decrease/fall/fell/fallen/decline/reduce/shrink/shrank/drop/lowered/lowers;
    win/won/beat/beaten/defeat lose/lost; male female; early/earlier/before late/later/after;
    common/abundant rare/scarce; safe dangerous/unsafe; legal illegal; true false;
    day/daytime/diurnal night/nocturnal; north/northern south/southern; east/eastern west/western; maximum minimum;
    spring summer autumn winter; red orange yellow green blue purple pink brown black white grey/gray;
    more/above/over less/fewer/below/under; most least/fewest; better/best/improve worse/worst/worsen;
    strong/stronger/strongest/strengthen weak/weaker/weakest/weaken; deep/deeper/deepest shallow/shallower/shallowest;
    wide/wider/widest narrow/narrower/narrowest; cheap/cheaper/cheapest expensive/dearer; rich/richer poor/poorer;
    closer/closest/nearer/nearest farther/farthest/furthest; thick/thicker thin/thinner; inside outside;
    accept/approve reject/refuse; allow/permit ban/forbid/prohibit; succeed/success fail/failure; open close/shut;
    buy/bought sell/sold; imports/imported exports/exported; profit/surplus loss/deficit; positive negative;
    majority minority; enable disable; attract repel; absorb emit/release; add remove; start/begin/began end/stop
"""


@cache
def _directions() -> dict[str, tuple[int, int]]:
    found: dict[str, tuple[int, int]] = {}
    for group, line in enumerate(_GROUPS.split(";")):
        for side, alike in enumerate(line.split()):
            for word in alike.split("/"):
                found[word] = (group, side)
                found.setdefault(stem(word), (group, side))
    return found


def direction(word: str) -> tuple[int, int] | None:
    """The word's group and its side in that group, if it has an opposite."""
    return _directions().get(word.lower()) or _directions().get(stem(word))
