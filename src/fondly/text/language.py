"""Tells which language a text is in."""

from collections.abc import Container

import py3langid

from fondly.languages import languages

_ENOUGH_CHARACTERS = 1000
# In log-probability.
_CLEAR_LEAD = 6
_FAMILIAR_HEAD_START, _EXPECTED_HEAD_START = 4, 11


def language_of(text: str, among: Container[str] | None = None) -> str:
    """Its ISO 639 code. A few words are often too few to tell."""
    ranked = py3langid.rank(text[:_ENOUGH_CHARACTERS])
    return str(next(code for code, _ in ranked if among is None or code in among))


def clear_language_of(text: str, among: Container[str]) -> str | None:
    """None where the text is too short or too mixed to tell."""
    ranked = (each for each in py3langid.rank(text[:_ENOUGH_CHARACTERS]) if each[0] in among)
    (code, best), (_, second) = next(ranked), next(ranked)
    return str(code) if best - second >= _CLEAR_LEAD else None


def likely_language_of(text: str, expected: str) -> str:
    """Any language at all. "Luna died" alone looks Italian, so it takes some evidence to overturn what is expected."""
    scores = dict(py3langid.rank(text[:_ENOUGH_CHARACTERS]))
    for code in {expected, *(each.code for each in languages())} & scores.keys():
        scores[code] += _FAMILIAR_HEAD_START + _EXPECTED_HEAD_START * (code == expected)
    return str(max(scores, key=scores.__getitem__))
