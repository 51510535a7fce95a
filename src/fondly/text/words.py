"""Words as search compares them: stemmed, without case or accents, in any script."""

import threading
import unicodedata
from functools import lru_cache

import regex
import Stemmer

# Korean has spaces, but its particles cling to words, so it is searched like the scripts that have none.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SPACED = rf"[[\p{{L}}\p{{N}}][\p{{M}}--\p{{Variation_Selector}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|({_SPACED}+(?:'{_SPACED}+)*)", regex.V1)
_HAN = regex.compile(r"\p{Han}")
# Accents, and Hebrew and Arabic vowel points. Other scripts' marks are letters in their own right.
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u00ad]")
_PLAIN_LETTERS = str.maketrans({"’": "'", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_CLITIC = regex.compile(r"'(?:s|m|re|ve|ll|d)$|^(?:[cdjlmnst]|qu)'")
_LONGEST_STEMMED = 40
_LANGUAGE_OF_SCRIPT = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
# Folding takes the breve off й, and the stemmer knows endings by it.
_SHORT_I = regex.compile("(?<=[аеиоуыэюя])и")

_STOP_LIST = """
a about above after again against all also am an and any are aren't as at be because been before being below
between both but by can can't cannot could couldn't did didn't do does doesn't doing don't down during each
few for from further had hadn't has hasn't have haven't having he her here hers herself him himself his how i
if in into is isn't it its itself just let me more most my myself no nor not now of off on once only or other
our ours ourselves out over own same shall she should shouldn't so some such than that the their theirs them
themselves then there these they this those through to too under until up us very was wasn't we were weren't
what when where which while who whom whose why will with won't would wouldn't you your yours yourself
我 你 他 她 它 们 的 了 是 在 吗 呢 吧 啊 和 也 都 什 么 什么 我的 我们 你的
"""
STOP_WORDS = frozenset(_STOP_LIST.split())

# Past forms that a suffix stemmer can't reach. Those that are also common nouns (saw, left) stay as they are.
_IRREGULAR_LIST = """
ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drew:draw drawn:draw
driven:drive drove:drive felt:feel flew:fly flown:fly forgot:forget forgotten:forget fought:fight found:find
gave:give given:give gone:go got:get gotten:get grew:grow grown:grow heard:hear held:hold kept:keep knew:know
known:know lost:lose made:make meant:mean met:meet paid:pay ran:run rode:ride said:say sang:sing seen:see
sent:send slept:sleep sold:sell spent:spend spoke:speak spoken:speak stole:steal stolen:steal swam:swim
taken:take taught:teach thought:think threw:throw told:tell took:take went:go woke:wake won:win wore:wear
written:write wrote:write
"""
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_LIST.split())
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
            found.extend(_HAN.findall(run))
            found.extend(run[start : start + 2] for start in range(len(run) - 1))
    return found


def stem(word: str) -> str:
    return _cached_stem(word) if len(word) <= _LONGEST_STEMMED else word


@lru_cache(maxsize=50_000)
def _cached_stem(word: str) -> str:
    script = "" if word.isascii() else unicodedata.name(word[0], "").partition(" ")[0]
    language = _LANGUAGE_OF_SCRIPT.get(script, "english")
    if language == "russian":
        word = _SHORT_I.sub("й", word)
    stemmers = vars(_per_thread)
    if language not in stemmers:
        stemmers[language] = Stemmer.Stemmer(language, 0)
    stemmed: str = stemmers[language].stemWord(_IRREGULAR.get(word, word))
    return stemmed or word


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def content_terms(text: str) -> list[str]:
    return [stem(word) for word in words(text) if word not in STOP_WORDS]
