"""The English stemmer that search and the judge's checks share."""

from functools import lru_cache

from covey_toolkit.text.accents import unaccented

_LONGEST_WORD = 100


def stem(word: str) -> str:
    """The word in lower case, without its accents and its English ending. One too long to be a word is only lowered."""
    if len(word) > _LONGEST_WORD:
        return word.lower()
    return _stem(word)


@lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    import snowballstemmer

    stemmer = snowballstemmer.stemmer("english")  # A stemmer cannot be shared between threads.
    return str(stemmer.stemWord(unaccented(word.lower())))
