"""Taking the accents off a text, so that words compare alike however they were typed."""

import unicodedata
from functools import lru_cache


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    # Letter by letter, since normalizing a long run of accents takes quadratic time.
    return text.translate({ord(letter): _unaccented_letter(letter) for letter in set(text)})


@lru_cache(maxsize=10_000)
def _unaccented_letter(letter: str) -> str:
    split = unicodedata.normalize("NFKD", letter)
    return "".join(each for each in split if not unicodedata.combining(each))
