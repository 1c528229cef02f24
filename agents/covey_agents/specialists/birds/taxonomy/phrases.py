"""The words of a question that are no names: those that ask for something, and those that only hold it together.

A phrase that asks for something counts as accounted for only once an answer has given that. So a word may stand here
although some of its uses are beyond the checklist: "most" is answered of a family's species, and not of "most common".
"""

import re
from typing import Literal

from rapidfuzz import process
from rapidfuzz.distance import OSA

from covey_agents.specialists.birds.checklist.imported import LANGUAGES
from covey_agents.specialists.birds.checklist.spelling import words_of

SUBJECT = "§"
"""Stands for each letter of a bird's or a taxon's name in the text that the phrases are looked for in."""
NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]

Ask = Literal[
    "page", "next", "any", "pick", "most threatened", "more threatened", "less threatened", "status", "code",
    "scientific name", "language", "history", "English name", "meaning", "subspecies", "photos", "recordings", "only",
    "same species", "valid", "same", "different", "relatives", "related", "compare", "share", "count", "most", "fewest",
    "more", "fewer", "range", "presence", "classification", "contains", "families", "genera", "orders", "family",
    "genus", "order", "all", "some", "earlier", "past", "beyond",
]  # fmt: skip

_AT_RISK = r"(?:threatened|endangered|vulnerable|at[ -]risk(?: of extinction)?|in danger|imperill?ed|trouble)"
_KIND = r"(?:species|members?|birds?|representative|one)"

COURTESIES = re.compile(
    r"""\b(?:
        (?:many\ )?thanks?(?:\ you)?(?:\ (?:so|very)\ much|\ a\ lot|\ in\ advance)?
      | (?:good\ (?:morning|afternoon|evening)|^morning|^evening)(?:\ all)?
      | (?:(?:no|sorry)\W+)*i\ meant?
      | (?<!the\ )(?:a\ |one\ )?(?:quick|silly|stupid|dumb|random|simple|daft|newbie|beginner|basic|last|another|more)
        \ (?:question|one|q|check|thing)
      | (?:help\ me\ |to\ )?settle\ (?:a|an|this|our)\ (?:bet|argument|debate|dispute)(?:\ for\ (?:me|us))?
      | (?:for\ |doing\ |writing\ |setting\ )?(?:a|my|our|the)\ (?:pub\ |club\ |school\ |bird\ )?
        (?:quiz|crossword|project|essay|talk|homework|spreadsheet|newsletter|report|presentation|label|slide|caption
        |article|blog|post|poster|class|lecture|database|website|assignment|exam)
      | (?:pub\ quiz|quiz|trivia|homework)(?:\ question|\ time)?
      | (?:out\ of|just)\ (?:interest|curiosity) | by\ the\ way | by\ any\ chance | if\ possible | if\ any
      | (?:can|could|would|will|do|does)\ (?:you|u|someone|anyone|somebody|anybody)(?:\ mind|\ happen\ to)?
      | my\ (?:friend|mate|husband|wife|partner|son|daughter|kids?|dad|mum|mom|brother|sister|teacher|neighbou?r
        |colleague|(?:old\ )?(?:field\ )?(?:guide|book))
      | (?:i|we)\ (?:was|were|have\ been)\ (?:just\ )?(?:wondering|told|asked) | i(?:'ve|\ have)?\ (?:heard|read)
      | sorry\ if\ (?:this|that|it)(?:'s|\ is)(?:\ an?)?\ \w+ | (?:species|family|taxonomy|status)[ -]wise
      | (?:can|could|may)\ i(?:\ please)?\ (?:have|get|ask|see(?!\ (?:in|at|near|on|around)\b))
      | i(?:'d|\ would)?\ (?:like|love|want|need)(?:\ to\ (?:know|see|have))? | let\ me\ (?:know|see|have)
      | i\ (?:always\ |keep\ |can\ never\ |never\ |can't\ )?(?:forget(?:ting)?|forgot|remember)
      | (?:i'm\ |i\ am\ )?not\ sure | (?:any|no)\ idea | sorry\ to\ (?:bother|ask)
      | (?:tell|show|give|remind|help)\ us | (?:look|pull|bring)(?:ing)?\ (?:up|for) | find\ out | double[ -]check
      | is\ it\ (?:true|right|correct) | (?:true|right)\ or\ (?:false|wrong) | yes\ or\ no | or\ (?:not|what|something)
      | (?:(?:in|of|across|around|throughout)\ )?the\ (?:whole\ |entire\ )?world(?:'s)? | on\ (?:earth|the\ planet)
      | out\ there | these\ days | right\ now | at\ (?:the\ moment|present) | as\ well | in\ (?:total|all) | all\ told
      | according\ to | (?:counts?|counted|classed|classified|listed|rated|regarded|treated|ranked)\ as
      | (?:falls?|comes?|sits?|goes|go|filed?|fits?)\ (?:under|in|into|within)(?=\W*$|\ +the\b|\ +[,?]|\ +§)
      | (?:the|these|those)\ two | (?:makes?|made)\ up | how\ about | how\ do\ you\ spell
    )(?!\w)""",
    re.X,
)

# In this order, so that "scientific name" is found before "name", and "more threatened" before "more".
_ASKS: dict[Ask, str] = {
    # Ordinary words that together ask for what no checklist has. No answer gives this.
    "beyond": r"(?:do|did|have|can|could|should|would|might|will) (?:i|we)(?! (?:call|spell|put|write|enter|use))"
    r"|(?:a )?groups? of(?=.*\bcalled)|named for|(?:threatened|endangered) (?:by(?! (?:the )?(?:iucn|birdlife))|from)",
    "page": r"page\s+\d{1,4}",
    "next": r"(?:the )?next(?: page| ones)?$|^(?:show (?:me )?)?more$|the rest$",
    "any": rf"(?:any|random|some|for)\s+(?:\d{{1,2}}\s+|(?:{'|'.join(NUMBERS)})\s+)?(?:random\s+)?(?:species|birds?)",
    "pick": rf"the (?:{'|'.join(ORDINALS)}|last|\d{{1,2}}(?:st|nd|rd|th))(?: one| bird| species| photo)?"
    r"|(?:number|photo) \d{1,2}|#\d{1,2}",
    "most threatened": rf"most (?:highly )?{_AT_RISK}(?! (?:species|birds|members))",
    "more threatened": rf"(?:in )?(?:more|greater|higher) (?:{_AT_RISK}|danger|(?:extinction )?risk(?: of extinction)?)"
    r"|worse(?: off)?|closer to extinction|higher(?= (?:threat|red list|iucn|on the red))",
    "less threatened": rf"less {_AT_RISK}|better(?: off)?|safer",
    "status": rf"how (?:{_AT_RISK}|worried)|(?:iucn|red[ -]?list(?:ing|ed)?|conservation|threat(?: level)?)(?:'s)?"
    r"|extinction risk|status(?:es)?|categor(?:y|ies)|ratings?|listing|assess(?:ed|ment)|birdlife"
    r"|how(?:'s| is| are| does)(?=.*\b(?:doing|faring|rated|listed|assessed|rate)\b)|doing|faring|rate(?=.*§)",
    "code": r"(?:(?:ebird|banding|alpha|species|aou|aos|ibp|cornell|(?:four|six|4|6)[ -]letters?) )*"
    r"(?:codes?|abbreviations?|shorthand)|(?:stands?|short) for|banding|banders?|ebird(?! (?:range|map))"
    r"|decode|use[sd]?(?=.*§)",
    "scientific name": r"(?:scientific|latin|binomial|sci|species)(?: names?)|scientific(?:ally)?|latin|binomials?",
    "language": rf"(?<=in )(?:{'|'.join(LANGUAGES)})|(?:{'|'.join(LANGUAGES)})(?= names?\b| for\b| word\b)",
    "history": r"split(?: into| up)?|lumped(?: with| into)?|merged|renamed|happened to|became of|used to (?:be|call)"
    r"|(?:old|older|former|previous|outdated)(?: \w+)? (?:names?|books?|guides?|lists?)|formerly|changed?|moved",
    "English name": r"(?:common|english|current|new|modern|official|accepted|everyday|vernacular|proper) names?"
    r"|(?:in )?(?:plain )?english|(?:called|known as)(?= *(?:$|[?.!,]|now|today|in|\s{3}))|go(?:es)? by"
    r"|(?<=you )call|(?<=we )call|(?:americans|brits|the british|birders) call",
    "meaning": r"means?|refers? to|translates?(?: to)?",
    "subspecies": r"sub[ -]?species|races?|ssp|subspp?|polytypic",
    "photos": r"images?|photos?|photographs?|pictures?|pics?|looks? like",
    "recordings": r"audio|recordings?|songs?|sounds?(?: like)?|calls?|sings?|vocali[sz]ations?|hear|listen|play",
    "only": rf"(?:only|sole|just) (?:have |has |contains? )?(?:one|a single|1) {_KIND}|(?:one|single)[ -]species"
    rf"|(?:only|sole) {_KIND}|monotypic|monospecific|(?:of|on|all to|in) its(?:elf| own)|its own|alone",
    "same species": r"(?:same|one) (?:species|bird|thing)|(?:another|other|different|alternative) name|conspecific"
    r"|same(?= as\b|\W*$)",
    "valid": r"(?:full|valid|real|good|proper|separate|distinct|true|different) (?:species|birds?)|valid",
    "same": r"same|shares?(?! of)|shared|together|in common|one(?= (?:family|genus|order))",
    "different": r"different(?= (?:famil|gen|order))|separate",
    "relatives": r"(?:(?:closest|nearest|close|near|living) )*(?:relatives?|relations?|cousins?|kin|congeners?)"
    r"|sister(?: species)?|others?(?! than)|else|besides",
    "related": r"(?:how )?(?:(?:most )?closely |closest )?related|relationship",
    "compare": r"compared?|comparison|versus|vs",
    "share": r"per ?cent(?:age)?|proportion|fraction|ratio|portion|share(?= of)",
    "count": r"how many|(?:the )?number(?: of)?|count|tally|no\. of|how (?:big|large)(?= is (?:the )?§)|size(?= of)",
    "most": r"most(?: speciose| diverse| species[ -]rich)?|biggest|largest|greatest|highest|richest|top",
    "fewest": r"fewest|smallest|least(?! concern)",
    "more": r"more|bigger|larger",
    "fewer": r"fewer|less|smaller",
    "classification": r"taxonom(?:y|ic|ically)|classif(?:y|ied|ication)|lineage|ranks?|(?:sits?|fits?)"
    r"|(?:where|how)(?=.*\b(?:sits?|fits?|belongs?|placed|classified|taxonom\w+)\b)",
    "range": r"range|where|distribution",
    "presence": r"lives?|found|occurs?|present|recorded|seen|see",
    "contains": r"includes?|including|contains?|covers?|holds?",
    "families": r"families",
    "genera": r"genera|genuses",
    "orders": r"orders",
    "family": r"family|fam",
    "genus": r"genus",
    "order": r"(?<!in )order",
    "all": r"all|every|each",
    "some": r"any",
    "past": r"was|were|ever|been",
    "earlier": r"it|its|it's|they|they're|them|their|those|these|ones|(?:that|this) (?:one|bird|species)"
    r"|(?:that|this)(?=\W*$)|^(?:and|what about|only|just)",
}
ASKS = {ask: re.compile(rf"(?<![\w'])(?:{pattern})(?![\w'])") for ask, pattern in _ASKS.items()}

FILLER = frozenset(
    words_of(
        """a an the this that these those of in on at to for from by with into within among amongst under as about per
        and or but so then also too either both if whether than there theres which what whats whos is are am be being
        do does did has have had got get isnt arent doesnt i im ive id me you your u s please pls plz kindly hi hello
        hey hiya ok okay cheers ta thx sorry um hmm well oh right yeah yes folks guys tell show give list name names
        find look check confirm know remind help ask say says said wondering wonder wondered curious question need want
        think thinks reckons claims insists thought told just really actually exactly technically officially currently
        now nowadays today still again even quick quickly roughly altogether overall total globally global worldwide
        world worlds bird birds avian species kind kinds type types sort sorts member members one ones part group
        belong belongs belonging placed put assigned considered classed listed rated recognise recognises recognised
        recognize recognizes recognized accepted known exist exists full complete whole entire different distinct
        various info information details detail facts fact overview rundown summary basics lookup describe everything
        anything something some avilist checklist current up out them they it its their named called gone went correct
        should would can could between level"""
    )
)
"""Words that set no condition. One that may, such as "first", "left", "not" or "us", must never stand here."""

CHATTER = frozenset(
    words_of(
        """my our we us tonight tomorrow prep preparing doing making writing filling updating tidying sorting working
        putting together trying arguing argument debate disagree disagreement new beginner birding birder birders lister
        nerd someone somebody everyone posted mentioned came across reading keep mixing blanking blank mind brain memory
        fails bugging embarrassing basic obvious silly odd weird stuck sure never always can't cannot remember forget
        was were been all saw"""
    )
)
"""Words that set no condition either when they stand in a remark before the question, and not in the question."""

_KEY_WORDS = [
    "scientific", "endangered", "threatened", "subspecies", "conservation", "critically", "vulnerable", "relatives",
    "category", "families", "percentage", "recordings", "classification",
]  # fmt: skip
_SHORT_KEY_WORDS = ["species", "family", "extinct", "status", "related", "which", "belong", "order", "genus", "latin"]
_SWAPPED = {"mnay": "many", "waht": "what", "teh": "the", "hwo": "how", "wich": "which", "lsit": "list"}


def corrected(word: str) -> str:
    """The key word that this is a slip for. A short one may only have letters swapped, doubled or halved."""
    if len(word) < 5 or word in FILLER:
        return _SWAPPED.get(word, word)
    if near := process.extractOne(word, _KEY_WORDS, scorer=OSA.distance, score_cutoff=1):
        is_other_form = word.startswith(near[0]) or near[0].startswith(word) or word[:-1] == near[0][:-1]
        return word if is_other_form else near[0]
    for key in _SHORT_KEY_WORDS:
        if word[0] == key[0] and set(word) == set(key) and OSA.distance(word, key) == 1:
            return key
    return word
