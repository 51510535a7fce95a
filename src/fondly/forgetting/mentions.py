"""Finds a name or a phrase in a text, whatever its case, accents or ending."""

from unicodedata import normalize

import regex
import Stemmer

from fondly.forgetting.meaning import Meaning, Read, likeness
from fondly.text.language import language_of
from fondly.text.words import fold, terms

_TOUCHING = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_KATAKANA, _SYLLABLE = regex.compile(r"[\p{Katakana}ー]+"), regex.compile(r"\p{Hangul}")
_SHORT_KATAKANA = 3  # A longer word keeps its meaning in a compound.
_LIKE_A_NAME = _LIKE_THE_WORD = 0.3
# The languages that decline names, and whose stemmers search doesn't use. Elsewhere Mario and Maria are two people.
_DECLINING = {"hr": "sr", "bs": "sr", "sk": "cs"} | {
    code: code for code in ("cs", "et", "eu", "fi", "hu", "hy", "lt", "pl", "sr", "ta", "tr")
}
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_PREFIXES = "[وف]?[بلك]?|ו?[בלמשכ]?"
"""Arabic and Hebrew join "and", "to" and the like to the next word."""


def holds(text: str, phrase: str) -> bool:
    if _TOUCHING.search(phrase) or not (wanted := terms(phrase)):
        return fold(phrase) in fold(text) and not _only_inside_words(text, phrase)
    said = terms(text)
    if any(said[at : at + len(wanted)] == wanted for at in range(len(said)) if said[at] == wanted[0]):
        return True
    return bool(_WORD.fullmatch(phrase)) and (_prefixed(text, phrase) or _declined(text, phrase))


def _only_inside_words(text: str, phrase: str) -> bool:
    """Where the script shows it: ケン is not in ケンカ, nor 형 in 인형. A longer Korean name may follow its surname."""
    if _KATAKANA.fullmatch(phrase) and len(phrase) <= _SHORT_KATAKANA:
        return fold(phrase) not in map(fold, _KATAKANA.findall(normalize("NFKC", text)))
    return bool(_SYLLABLE.fullmatch(phrase)) and not regex.search(rf"\b{phrase}", normalize("NFC", text))


def _prefixed(text: str, name: str) -> bool:
    return not name.isascii() and bool(regex.search(rf"\b(?:{_PREFIXES}){fold(name)}\b", fold(text)))


def _declined(text: str, name: str) -> bool:
    """As Kasia is in "dla Kasi". A word in lower case must keep more of the name, which "kasa" doesn't."""
    name = name.lower()
    alike = [
        word.lower()
        for word in _WORD.findall(text)
        if word.lower().startswith(name[: max(2, len(name) - (3 if word.istitle() else 1))])
    ]
    if not alike or (code := _DECLINING.get(language_of(text))) is None:
        return False
    # A stemmer may leave the vowel of an ending.
    own, *others = (each.rstrip("aeiouy") for each in Stemmer.Stemmer(code, 0).stemWords([name, *alike]))
    return own in others


def holds_whole(text: str, subject: Meaning, read: Read) -> bool:
    """With no spaces to go by, the encoder tells Hayashi (林) from an apple (林檎)."""
    if not (found := holds(text, subject.text)) or not (subject.probed and _TOUCHING.search(subject.text)):
        return found
    is_named = subject.is_name and read(text).probes["name"] >= _LIKE_A_NAME
    return is_named or likeness(read(text), subject)["covers"] >= _LIKE_THE_WORD


def mentions(text: str, subject: Meaning, read: Read) -> bool:
    """The same, but that Will isn't in "I will go", though Tobias is in "I saw tobias"."""
    if not holds_whole(text, subject, read):
        return False
    if not (subject.is_name and subject.text.istitle()) or fold(text) == text or subject.text in text:
        return True
    return not subject.probed or read(text).probes["name"] >= _LIKE_A_NAME
