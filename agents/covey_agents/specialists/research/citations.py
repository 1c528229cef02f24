"""Checking a model's citations against what was really read."""

import re
from collections.abc import Sequence

from covey_agents.specialists.research.evidence import Evidence
from covey_agents.specialists.research.excerpts import excerpt
from covey_agents.specialists.research.links import LINK, page_key, trimmed, web_links
from covey_core.tasks import Citation
from covey_toolkit.text.relevance import coverage, keyword_scores
from covey_toolkit.text.sentences import split_sentences

_URL = LINK.pattern
_NUMBERS = r"\^?\d{1,3}(?:\s*[,–-]\s*\d{1,3})*"
_MARK = re.compile(
    rf"""(?P<code>```.*?```|`[^`\n]*`)
    | (?P<space>[ ]*)(?:
        (?P<image>!\[[^\]\n]*\]\([^)\n]*\)|<img\b[^>]*>)
        | \[(?P<label>[^\]\n]*)\]\((?P<target>{_URL})\)
        | [\[(<](?:source:\s*)?(?P<links>{_URL}(?:\s+{_URL})*)[\])>]
        | \[(?P<numbers>{_NUMBERS})\]
        | (?P<bare>{_URL})
    )""",
    re.I | re.S | re.X,
)
_ENTRY = re.compile(rf"^[-* ]*\[\^?(\d{{1,3}})\][^\n]*?({_URL})[^\n]*\n?", re.M | re.I)
_LIST_HEAD = re.compile(r"^[#* ]*(?:sources|references|citations)[:* ]*$", re.I | re.M)
_LISTED = re.compile(r"^[-* ]*\[?(\d{1,3})[\].):]+(.*)$", re.M)
_QUOTATION = re.compile(r"[\"“]([^\"“”]+)[\"”]")
_SUPPORTED = 0.7
_LONGEST_CLAIM = 1500


def check_citations(
    text: str, question: str, read: Sequence[Evidence], *, least_share: float = _SUPPORTED
) -> tuple[str, list[Citation], list[str]]:
    """The text with its citations numbered from 1, those citations, and a note on each one that was removed.

    If the model cited nothing, a paragraph is credited to the closest source with `least_share` of its words.
    """
    checker = _Checker(question, read)
    text = checker.take_source_list(text)
    text = _MARK.sub(checker.replace, text).strip()
    if not checker.citations and not checker.removed:
        text = checker.cite_close_matches(text, least_share)
    return text, checker.citations, list(dict.fromkeys(checker.removed))


class _Checker:
    def __init__(self, question: str, read: Sequence[Evidence]) -> None:
        self.citations: list[Citation] = []
        self.removed: list[str] = []
        self._question = question
        self._sources: dict[str, list[Evidence]] = {}
        for each in read:
            self._sources.setdefault(page_key(each.url), []).append(each)
        self._mentioned = {page_key(link) for each in read for link in web_links(each.text)}
        # Without a list of its own, a model's [2] can only mean the second source that it was shown.
        self._numbered = dict(enumerate(self._sources, 1))

    def take_source_list(self, text: str) -> str:
        """Learn what the model's numbers stand for, and drop its list: the result carries the checked one."""
        listed = {int(number): trimmed(link) for number, link in _ENTRY.findall(text)}
        heads = list(_LIST_HEAD.finditer(text))
        head = heads[-1] if heads else None
        if head:
            for number, entry in _LISTED.findall(text, head.end()):
                listed[int(number)] = self._source_of(entry)
        if not listed:
            return text
        self._numbered = listed
        self.removed += [_never_read(link) for link in listed.values() if page_key(link) not in self._sources]
        if head:
            text = text[: head.start()] + _LISTED.sub("", text[head.end() :])
        return _ENTRY.sub("", text)

    def _source_of(self, entry: str) -> str:
        """The link in an entry of the model's list, or else the source whose title it has, or else its own words."""
        if link := LINK.search(entry):
            return trimmed(link[0])
        for key, passages in self._sources.items():
            if passages[0].title.lower() in entry.lower():
                return key
        return entry.strip()

    def replace(self, mark: re.Match[str]) -> str:
        """What to write in place of one match of `_MARK`."""
        if mark["code"]:
            return mark[0]
        if mark["image"]:
            return ""  # A viewer would fetch it, and its address could carry the user's data.
        claim = _claim_before(mark)
        kept = after = ""
        if mark["numbers"]:
            links = [self._numbered.get(number, f"[{number}]") for number in _numbers(mark["numbers"])]
        elif mark["links"]:
            links = [trimmed(link) for link in mark["links"].split()]
        elif mark["target"]:
            links = [mark["target"]]
            is_words = not (re.fullmatch(_NUMBERS, mark["label"]) or LINK.search(mark["label"]))
            kept = mark["space"] + mark["label"] if is_words else ""
        else:
            links = [trimmed(mark["bare"])]
            after = mark["bare"][len(links[0]) :]
            if page_key(links[0]) in self._mentioned - self._sources.keys():
                return mark[0]  # An address that a source speaks of is part of the answer.
        marks = "".join(dict.fromkeys(self._cite(link, claim + kept) for link in links))
        if not marks:
            return kept + after
        space = " " if kept else mark["space"]
        return kept + space + marks + after

    def cite_close_matches(self, text: str, least_share: float) -> str:
        paragraphs = text.split("\n\n")
        read = [each for passages in self._sources.values() for each in passages]
        if not read or "```" in text:
            return text
        for at, paragraph in enumerate(paragraphs):
            closest = max(read, key=lambda each: coverage(paragraph, each.text))
            if coverage(paragraph, closest.text) >= least_share:
                paragraphs[at] = f"{paragraph} {self._cite(closest.url, paragraph)}".rstrip()
        return "\n\n".join(paragraphs)

    def _cite(self, link: str, claim: str) -> str:
        passages = self._sources.get(page_key(link))
        if not passages:
            self.removed.append(_never_read(link))
            return ""
        quotations = [each for each in _QUOTATION.findall(claim) if len(each.split()) >= 4]
        pieces = [_words(piece) for each in quotations for piece in re.split(r"…|\.\.\.", each)]
        read = [each for source in self._sources.values() for each in source]
        # A sentence may quote one source and cite two, so only words that are in none count as made up.
        if any(all(piece not in _words(each.text) for each in read) for piece in pieces):
            self.removed.append(f"Removed a citation of {passages[0].url}: the words in quotation marks are not in it.")
            return ""
        sought = claim if claim.strip() else self._question
        best = passages[int(keyword_scores(sought, [each.text for each in passages]).argmax())]
        quote = excerpt(sought, best.text, 2).quote or best.text
        same = next((each for each in self.citations if (each.url, each.quote) == (best.url, quote)), None)
        if same is None:
            same = best.cited(len(self.citations) + 1, quote)
            self.citations.append(same)
        return f"[{same.n}]"


def _claim_before(mark: re.Match[str]) -> str:
    """The sentence that a citation mark follows, without the marks in it."""
    before = mark.string[max(mark.start() - _LONGEST_CLAIM, 0) : mark.start()]
    unmarked = _MARK.sub(lambda earlier: earlier["code"] or "", before)
    last_line = unmarked.rstrip().rpartition("\n")[2]
    sentences = split_sentences(last_line)
    return sentences[-1] if sentences else ""


def _numbers(written: str) -> list[int]:
    spans = [[int(number) for number in re.findall(r"\d+", part)] for part in written.split(",")]
    return [number for span in spans for number in range(span[0], span[-1] + 1)[:20]]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _never_read(link: str) -> str:
    return f"Removed a citation of {link.partition('?')[0][:200]}: no such source was read."
