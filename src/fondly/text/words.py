"""Words as search compares them: stemmed, without case or accents, in any script."""

import threading
import unicodedata
from functools import lru_cache

import regex
import Stemmer

from fondly.languages import languages, word_list

# Korean has spaces, but its particles cling to words, so it is searched like the scripts that have none.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SPACED = rf"[[\p{{L}}\p{{N}}][\p{{M}}--\p{{Variation_Selector}}]--[{UNSPACED}]]"
_WORD = regex.compile(rf"([{UNSPACED}]+)|({_SPACED}+(?:'{_SPACED}+)*)", regex.V1)
_HAN = regex.compile(r"\p{Han}")
_HIRAGANA = regex.compile(r"\p{Hiragana}")
# Accents, and Hebrew and Arabic vowel points. Other scripts' marks are letters in their own right.
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u00ad]")
_PLAIN_LETTERS = str.maketrans({"’": "'", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_CLITIC = regex.compile(r"'(?:s|m|re|ve|ll|d)$|^(?:[cdjlmnst]|qu)'")
_LONGEST_STEMMED = 40
_STEMMER_OF_SCRIPT = {each.script: each.stemmer for each in languages() if each.stemmer}
# Folding takes the breve off й, and the stemmer knows endings by it.
_SHORT_I = regex.compile("(?<=[аеиоуыэюя])и")

STOP_WORDS = frozenset(word_list("stop_words"))
_PARTICLES = frozenset(word_list("particles"))
_IRREGULAR = dict(pair.split(":") for pair in word_list("irregular_forms"))
_per_thread = threading.local()


def fold(text: str) -> str:
    """The text without case or accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def words(text: str) -> list[str]:
    """Folded words in order. A script without spaces gives pairs of characters, and each Han character."""
    found: list[str] = []
    for run, word in _WORD.findall(fold(text)):
        if word:
            found.append(_CLITIC.sub("", word) or word if "'" in word else word)
        elif len(run) == 1:
            found.append(run)
        else:
            found.extend(run[0] if run[1:] in _PARTICLES else _HAN.findall(run))
            found.extend(run[start : start + 2] for start in range(len(run) - 1))
    return found


def stem(word: str) -> str:
    return _cached_stem(word) if len(word) <= _LONGEST_STEMMED else word


@lru_cache(maxsize=50_000)
def _cached_stem(word: str) -> str:
    script = "" if word.isascii() else unicodedata.name(word[0], "").partition(" ")[0]
    language = _STEMMER_OF_SCRIPT.get(script, "english")
    if language == "russian":
        word = _SHORT_I.sub("й", word)
    stemmers = vars(_per_thread)
    if language not in stemmers:
        stemmers[language] = Stemmer.Stemmer(language, 0)
    stemmed: str = stemmers[language].stemWord(_IRREGULAR.get(word, word))
    return stemmed or word


def term_weight(term: str) -> float:
    """Japanese writes its grammar in hiragana, so a pair with any is seldom a word of substance."""
    return 1.0 if term.isascii() else float(0.3 ** len(_HIRAGANA.findall(term)))


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def content_terms(text: str) -> list[str]:
    return [stem(word) for word in words(text) if word not in STOP_WORDS]
