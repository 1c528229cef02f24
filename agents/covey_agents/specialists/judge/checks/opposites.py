"""Words that exclude each other, though an encoder finds them as alike as synonyms."""

import re
from functools import cache

from covey_toolkit.text.stemming import stem

# Semicolons part the groups. Slashes join words that agree.
_GROUPS = """
    large/larger/largest/big/bigger/biggest small/smaller/smallest/tiny; high/higher/highest low/lower/lowest;
    long/longer/longest/tall/taller/tallest short/shorter/shortest;
    fast/faster/fastest/quick/quicker/quickest slow/slower/slowest;
    heavy/heavier/heaviest lighter/lightest; old/older/oldest young/younger/youngest/newer/newest;
    hot/hotter/hottest/warm/warmer/warmest cold/colder/coldest/cool/cooler; wet/wetter/wettest dry/drier/driest;
    increase/rise/rose/risen/grow/grew/grown/raise/gain/climb/expand/surge/jump/soar/boost/lengthen/rebound/swell
    decrease/fall/fell/fallen/decline/reduce/shrink/shrank/shrunk/drop/lowered/lowers/plunge/slump/dip/slip/eased/cut/
    dwindle/diminish/shorten/contracted/tumble/plummet; advance retreat/recede; upstream downstream;
    win/won/beat/beaten/defeat lose/lost; male female; early/earlier/before late/later/after;
    common/abundant rare/scarce; safe dangerous/unsafe; legal illegal; true false;
    day/daytime/diurnal night/nocturnal/dark; north/northern south/southern; east/eastern west/western; maximum minimum;
    spring summer autumn winter; red orange yellow green blue purple pink brown black white grey/gray;
    more/above/over less/fewer/below/under; most least/fewest; better/best/improve worse/worst/worsen;
    strong/stronger/strongest/strengthen weak/weaker/weakest/weaken; deep/deeper/deepest shallow/shallower/shallowest;
    wide/wider/widest/widen narrow/narrower/narrowest; cheap/cheaper/cheapest expensive/dearer; rich/richer poor/poorer;
    closer/closest/nearer/nearest farther/farthest/furthest; thick/thicker thin/thinner; inside outside;
    accept/approve/agree reject/refuse; allow/permit ban/forbid/prohibit; succeed/success fail/failure; open close/shut;
    buy/bought/acquire/purchase sell/sold; imports/imported exports/exported; profit/surplus loss/deficit;
    positive negative; majority minority; enable disable; attract repel; absorb emit/release; add remove;
    start/begin/began/begun/commence end/stop/finish/completed
"""
_OF_AMOUNT = ("large", "high", "long", "increase", "more")
"""One word of each group that tells an amount. In all of them the first side is more."""


@cache
def _directions() -> dict[str, tuple[int, int]]:
    found: dict[str, tuple[int, int]] = {}
    for group, line in enumerate(re.sub(r"/\s+", "/", _GROUPS).split(";")):
        for side, alike in enumerate(line.split()):
            for word in alike.split("/"):
                found[word] = (group, side)
                found.setdefault(stem(word), (group, side))
    return found


def direction(word: str) -> tuple[int, int] | None:
    """The word's group and its side in that group, if it has an opposite."""
    return _directions().get(word.lower()) or _directions().get(stem(word))


def is_of_amount(word: str) -> bool:
    """Whether it says more or less of anything, so that "higher" may restate "increased"."""
    way = direction(word)
    return way is not None and way[0] in {_directions()[each][0] for each in _OF_AMOUNT}
